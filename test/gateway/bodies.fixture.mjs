import { limits } from "../../dist/core/limits.js";

const times = (count, line) => Array.from({ length: count }, (_, i) => line(i)).join("");
const filled = (piece) => piece.repeat(Math.floor((limits.bodyBytes - 200) / piece.length));
const job = "POST /v1/jobs";
const queues = "PUT /v1/queues?dryRun=true";
const submit = "POST /v1/applications/a/submit";
const merging = (keys, count) =>
  `x-a: &a {command: w, ${keys}}\nrequests:\n${times(count, (i) => `- {<<: *a, id: r${i}}\n`)}`;

/** Bodies that are costly to read: what each is, its route, its text, and the status and message that refuse it. */
export const costlyBodies = [
  ["a mistake in an anchor used 2,000 times", job, () => merging("memory: 1", 2_000), 400, /job:1: .* needs a unit/],
  ["commas", job, () => filled(","), 400, /more than/],
  ["a syntax error in every token", job, () => `[${",".repeat(limits.fileTokens - 9)}]`, 400, /^job:1: /],
  ["a list of letters", job, () => `[${filled("a,")}]`, 400, /tokens/],
  ["open brackets", job, () => filled("["), 400, /nested more than 64/],
  ["dashes", job, () => filled("- "), 400, /nested more than 64/],
  ["line ends", job, () => filled("\n"), 400, /tokens/],
  ["comments where a value belongs", job, () => `a: b\n${"  #\n".repeat(60_000)}`, 400, /unknown key/],
  ["one quoted value", job, () => `name: "${filled("\\n")}"`, 400, /characters/],
  ["one block of empty lines", job, () => `name: |\n  a${"\n".repeat(1_000_000)}  a`, 400, /tokens/],
  ["one long key", job, () => `{"${"k".repeat(1_000_000)}": 1}`, 400, /unknown key/],
  ["a repeated key", job, () => "a: 1\n".repeat(39_000), 400, /already set on line 1/],
  [
    "aliases of aliases",
    job,
    () => `a0: &a0 []\n${times(30, (i) => `a${i + 1}: &a${i + 1} [*a${i}, *a${i}]\n`)}`,
    400,
    /values/,
  ],
  [
    "merges of merges",
    job,
    () => `a0: &a0 {}\n${times(30, (i) => `a${i + 1}: &a${i + 1} {<<: [*a${i}, *a${i}]}\n`)}`,
    400,
    /mappings/,
  ],
  [
    "nesting by aliases",
    job,
    () => `a0: &a0 []\n${times(300, (i) => `a${i + 1}: &a${i + 1} [*a${i}]\n`)}`,
    400,
    /nested/,
  ],
  ["many aliases", job, () => `x-a: &a a\nname: [${"*a,".repeat(90_000)}]`, 400, /not a list/],
  ["a long text used often", job, () => merging(`cwd: /${"d".repeat(100_000)}`, 5_000), 400, /characters/],
  [
    "misspelt keys",
    job,
    () =>
      merging(
        times(25, (i) => `maxPerNod${i}: 1, `),
        2_500,
      ),
    400,
    /did you mean maxPerNode/,
  ],
  ["wrong values", job, () => merging(`tags: [${"~,".repeat(280)}]`, 500), 400, /and many more$/],
  ["empty requests", job, () => `requests: [${"{},".repeat(14_900)}]`, 400, /this key is missing/],
  [
    "long expressions",
    job,
    () => `requests:\n${times(250, (i) => `- {id: r${i}, command: w, where: ${"a||".repeat(1_300)}b${i}}\n`)}`,
    413,
    /limit/,
  ],
  ["too many queues", queues, () => `queues: [${times(14_000, (i) => `{name: q${i}},`)}]`, 400, /limit is 2000/],
  ["commas for queues", queues, () => filled(","), 400, /more than/],
  ["JSON of open brackets", submit, () => filled("["), 413, /values/],
  ["JSON of empty objects", submit, () => `{"requests": [${filled("{},")}{}]}`, 413, /objects/],
  [
    "JSON whose defaults are large",
    submit,
    () => `{"nonce": "n", "requests": [${'{"id":""},'.repeat(49_000)}{"id":""}]}`,
    413,
    /limit/,
  ],
  ["JSON of many keys", submit, () => `{${times(290_000, (i) => `"k${i}":1,`)}"k":1}`, 400, /unknown key/],
  ["JSON for a master", "POST /v1/applications/a/allocate", () => `{"release": [${filled("1,")}1]}`, 413, /values/],
  ["JSON for a few settings", "POST /v1/tokens/revoke", () => filled("["), 413, /32768 bytes/],
];

/** The most that the other limits let users bring. */
export const largestBodies = [
  ["4,600 requests that share an anchor", job, () => merging("cpu: 99", 4_600)],
  [
    "4,500 requests, written out",
    job,
    () =>
      `requests:\n${times(4_500, (i) => `  - id: r${i}\n    count: 2\n    cpu: 99\n    memory: 1Gi\n    command: [w, ${i}]\n`)}`,
  ],
  [
    "a script of 120 KB",
    job,
    () => `requests:\n- id: a\n  cpu: 99\n  command: |\n${"    echo one line of it\n".repeat(6_000)}`,
  ],
  [
    "2,000 queues",
    queues,
    () =>
      `queues:\n${times(2_000, (i) => `  # Team ${i}\n  - name: q${i}\n    weight: 2\n    max: 50%\n    userMax: {cpu: 64, memory: 1Ti}\n    order: fifo\n    maxTimeLimit: 1d\n    submit: [ada, "group:g${i}"]\n`)}`,
  ],
  [
    "5,000 requests as JSON",
    submit,
    () =>
      JSON.stringify(
        {
          nonce: "n",
          requests: Array.from({ length: 5_000 }, (_, i) => ({
            id: `r${i}`,
            size: { cpuMilli: 99_000 },
            launch: { command: ["w"] },
          })),
        },
        null,
        2,
      ),
  ],
];
