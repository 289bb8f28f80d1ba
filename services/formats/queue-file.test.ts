import { expect, test } from "vitest";
import { readQueueFile } from "./queue-file.js";
import { formatQueueFile } from "./queue-writer.js";

const tidy = `queues:
  - name: web
    guarantee: 62.5%
    max: 90%
    userMax: 50%
    pool: gpu
    pools: {fast: {guarantee: 10%, max: {cpu: 2}}}
    order: fifo
    halfLife: 7d
    maxPriority: 0
    strategy: pack
    preemptible: false
    maxTimeLimit: 1d
    defaultTimeLimit: 1h30m
    maxKillGrace: 1h
    submit: [ana, group:ops]
    queues:
      - name: "2024"
        weight: 2.5
        submit: ["*"]
      - name: closed
        submit: []
  - name: lab
    guarantee: {cpu: 0.5, memory: 1.5Gi, gpu: 2, resources: {seats: 3}}
`;

test("the tree becomes a list, parents first", () => {
  const [web, year, closed, lab] = readQueueFile(tidy, "queues.yaml");
  expect(web).toEqual({
    path: "root.web",
    guarantee: { percent: 62.5, absolute: [] },
    weight: 1,
    max: { percent: 90, absolute: [] },
    userMax: { percent: 50, absolute: [] },
    order: "FIFO",
    strategy: "pack",
    preemptible: false,
    maxTimeLimitMs: 86_400_000,
    defaultTimeLimitMs: 5_400_000,
    submit: ["ana", "group:ops"],
    pool: "gpu",
    pools: [
      {
        pool: "fast",
        guarantee: { percent: 10, absolute: [] },
        max: { percent: null, absolute: [{ name: "cpu", amount: 2000 }] },
        userMax: null,
      },
    ],
    halfLifeMs: 604_800_000,
    maxPriority: 0,
    maxKillGraceMs: 3_600_000,
  });
  expect(year).toMatchObject({ path: "root.web.2024", guarantee: null, weight: 2.5, order: null, preemptible: null });
  expect(closed.submit).toEqual([]);
  expect(lab.guarantee.absolute.map(({ name, amount }) => `${name} ${amount}`)).toEqual([
    "cpu 500",
    "memory 1536",
    "gpu 2000",
    "seats 3",
  ]);
});

test("writing is the reverse of reading", () => {
  expect(formatQueueFile(readQueueFile(tidy, "queues.yaml"))).toBe(tidy);
});

test.each([
  ["guarantee: 50%", "4: queues[1].guarantee: brings the guarantees under root to 110%"],
  ["guarantee: 30%\n    max: 20%", "4: queues[1].guarantee: is 30% of the cluster, above the queue's max"],
  ["guarantee: 30", '4: queues[1].guarantee: "30" needs a percent sign'],
  ["guarantee: {cpus: 3}", "4: queues[1].guarantee.cpus: unknown key; did you mean cpu?"],
  ["guarantee: 10%\n    weight: 2", "5: queues[1].weight: a queue has a guarantee or a weight"],
  ["garantee: 30%", "4: queues[1].garantee: unknown key; did you mean guarantee?"],
  ["halflife: 7d", "4: queues[1].halflife: unknown key; did you mean halfLife?"],
  ["halfLife: a week", "4: queues[1].halfLife: "],
  ["halfLife: 0s", "4: queues[1].halfLife: "],
  ["order: fifo\n    halfLife: 7d", "5: queues[1].halfLife: would do nothing"],
  ["maxPriority: high", "4: queues[1].maxPriority: "],
  ["maxKillGrace: -1m", "4: queues[1].maxKillGrace: "],
  ["pool: two words", "4: queues[1].pool: "],
  ["pools:\n      gpu:\n        weight: 2", "6: queues[1].pools.gpu.weight: unknown key"],
  ["pools:\n      gpu:\n        max: 120%", "6: queues[1].pools.gpu.max: "],
  [
    "pools:\n      gpu: {guarantee: 50%}",
    "5: queues[1].pools.gpu: in pool gpu, brings the guarantees under root to 110%",
  ],
  ["weight: 0", "4: queues[1].weight: "],
  ["submit: [group: ops]", "4: queues[1].submit[0]: expected one value, not a mapping"],
  ["queues:\n      - name: c\n      - name: c", '6: queues[1].queues[1].name: "root.b.c" appears more than once'],
  ["queues: [{name: c.d}]", '4: queues[1].queues[0].name: "c.d" has a dot'],
  ["maxTimeLimit: 1h\n    defaultTimeLimit: 2h", "5: queues[1].defaultTimeLimit: is longer"],
])("%j is refused with its line", (lines, message) => {
  const text = `queues:\n  - {name: a, guarantee: 60%}\n  - name: b\n    ${lines}\n`;
  expect(() => readQueueFile(text, "queues.yaml")).toThrow(`queues.yaml:${message}`);
});
