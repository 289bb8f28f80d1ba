// Calls at and around the stated limits, through the production committer, allocator and agents.
import fc from "fast-check";
import { afterAll, beforeAll, expect, test } from "vitest";
import { completeRequest, completeSettings } from "../client/requests.js";
import { Leader } from "../committer/leader.js";
import { limits } from "../core/limits.js";
import { maxMessageBytes } from "../platform/bus/kafka/sender.js";
import { nodesOf } from "./cluster.fixture.js";
import { VirtualCluster } from "./virtual-cluster.js";

const text = (length, start = "x") => start.padEnd(length, "x");
const many = (count, make) => Array.from({ length: count }, (_, i) => make(i));
const tiny = { cpuMilli: 1, memoryMiB: 1 };
const request = (more = {}, launch = {}) => ({
  id: "r",
  size: tiny,
  launch: { command: ["true"], ...launch },
  ...more,
});
const launching = (launch) => ({ requests: [request({ count: 3 }, launch)] });
const artifact = (url) => ({ url, sha256: "0".repeat(64) });
const gangOf = (requests, members, more = {}) =>
  many(requests, (i) => {
    const count = Math.floor(members / requests) + (i < members % requests ? 1 : 0);
    return request({ id: text(limits.idLength, `r${i}-`), gang: "g", count, ...more });
  });

/** For each limit, a job that has `n` of what it counts. `nodes` and `host` shape the cluster. */
const jobs = {
  messageBytes: (n) => {
    // With the call's own fields, the size lies on either side of the limit.
    const third = Math.floor(n / 3) - (n > limits.messageBytes ? 0 : 200);
    return { requests: [request({ count: 40 }, { command: ["true", ...many(3, () => text(third))] })] };
  },
  argumentBytes: (n) => launching({ command: ["true", text(n)] }),
  arguments: (n) => launching({ command: ["true", ...many(n - 1, () => "")] }),
  idLength: (n) => ({ requests: [request({ id: text(n), role: text(n), count: 2_500 })] }),
  nameLength: (n) => ({ user: "€".repeat(n), requests: [request({ count: 2_500 })] }),
  urlLength: (n) => launching({ artifacts: [artifact(text(n, "http://host/"))] }),
  pathLength: (n) => launching({ cwd: text(n, "/") }),
  groups: (n) => ({ groups: many(n, (i) => text(200, `g${i}-`)), requests: [request()] }),
  expressionLength: (n) => ({ requests: [request({ where: `${text(n - 1, "rack != '")}'` })] }),
  expressionDepth: (n) => ({ requests: [request({ where: `${"(".repeat(n)}rack != 'x'${")".repeat(n)}` })] }),
  requestsPerCall: (n) => ({ requests: many(n, (i) => request({ id: `${i}` })) }),
  count: (n) => ({ requests: [request({ count: n, maxRunning: 5 })], starts: 5 }),
  gangMembers: (n) => ({ requests: gangOf(1, n) }),
  gangRequests: (n) => ({ requests: gangOf(n, n) }),
  gangHostsBytes: (n) => ({
    host: text(limits.nameLength),
    requests: gangOf(1, Math.ceil(n / (limits.nameLength + 1)) - (n > limits.gangHostsBytes ? 0 : 1)),
    // All of its orders would be 2 GB.
    starts: 20,
  }),
  tags: (n) => ({ requests: [request({ tags: many(n, (i) => text(limits.idLength, `t${i}-`)) })] }),
  preferredPlaces: (n) => ({ requests: [request({ prefer: { nodes: many(n, (i) => text(100, `p${i}-`)) } })] }),
  ports: (n) => ({ requests: [request({ count: 200 }, { ports: many(n, (i) => text(limits.idLength, `p${i}_`)) })] }),
  artifacts: (n) => launching({ artifacts: many(n, (i) => artifact(text(7_000, `http://host/${i}`))) }),
  retries: (n) => ({ requests: [request({ retries: n })] }),
  priority: (n) => ({ requests: [request({ priority: -n })] }),
  durationMs: (n) => ({ requests: [request({ timeLimitMs: n })] }),
  cpuMilli: (n) => ({ requests: [request({ size: { ...tiny, cpuMilli: n } })] }),
  memoryMiB: (n) => ({ requests: [request({ size: { ...tiny, memoryMiB: n } })] }),
  gpus: (n) => ({ requests: [request({ size: { ...tiny, gpuMilli: 1000 * n } })] }),
};

// Every message that a leader sends must fit Kafka, and none may be a dead letter. Batches are messages too.
const { takeOutput } = Leader.prototype;
beforeAll(() => {
  Leader.prototype.takeOutput = function () {
    const output = takeOutput.call(this);
    let bytes = 0;
    for (const { topic, key, value } of output?.messages ?? []) {
      if (topic === "dead-letters") throw new Error(`a dead letter: ${value}`);
      if (Buffer.byteLength(key ?? "") + value.length > maxMessageBytes) throw new Error(`${value.length} bytes`);
      bytes += value.length;
    }
    if (bytes > 16 * 1024 * 1024) throw new Error(`${bytes} bytes at once`);
    return output;
  };
});
afterAll(() => {
  Leader.prototype.takeOutput = takeOutput;
});

/** Returns the message with which the job was refused, or null once its containers have started. */
function outcomeOf({ requests, user = "ann", groups = [], host = "h", nodes = 2, starts = null }) {
  const capacity = { cpuMilli: limits.cpuMilli, memoryMiB: limits.memoryMiB, gpuMilli: 1000 * limits.gpus, named: [] };
  let [refusal, started] = [null, 0];
  const cluster = new VirtualCluster({
    nodes: nodesOf(nodes, 1).map(({ name, spec }) => ({
      name: text(limits.idLength, name),
      spec: { ...spec, host, capacity },
    })),
    onReply: ({ answers, notices }) => {
      for (const { type, message } of [...answers, ...notices]) {
        if (type === "Refused" || type === "Rejected") refusal = message;
        if (type === "Started") started++;
      }
    },
  });
  const job = { settings: completeSettings({}), requests: requests.map(completeRequest) };
  cluster.submit(text(limits.idLength), { user, groups }, job);
  const wanted = starts ?? job.requests.reduce((sum, { count }) => sum + count, 0);
  while (refusal === null && started < wanted) {
    if (cluster.nowMs > 60_000) throw new Error(`it was accepted, but only ${started} of ${wanted} started`);
    cluster.runUntil(cluster.nowMs + 5);
  }
  return refusal;
}

test.each(Object.keys(jobs))("a job near the limit %s is carried out, or refused with the limit", (name) => {
  const limit = limits[name];
  const property = fc.property(fc.integer({ min: limit - 3, max: limit + 3 }), (n) => {
    expect(outcomeOf(jobs[name](n))).toEqual(n <= limit ? null : expect.stringContaining(`${limit}`));
  });
  fc.assert(property, { seed: 1, numRuns: 3, examples: [[limit], [limit + 1]], endOnFailure: true });
});

test("a job that is near two limits at once is carried out, or refused with a limit", () => {
  // A launch from one job, in the requests of another.
  const launches = fc.constantFrom("messageBytes", "argumentBytes", "arguments", "artifacts", "ports");
  const shapes = fc.constantFrom(
    "idLength",
    "nameLength",
    "groups",
    "gangMembers",
    "gangHostsBytes",
    "preferredPlaces",
  );
  const property = fc.property(launches, shapes, (first, second) => {
    const [{ launch }] = jobs[first](limits[first]).requests;
    const job = jobs[second](limits[second]);
    const requests = job.requests.map((each) => ({ ...each, launch }));
    const refusal = outcomeOf({ ...job, requests, starts: Math.min(requests[0].count ?? 1, 10) });
    if (refusal !== null) expect(refusal).toContain(`${limits.messageBytes}`);
  });
  fc.assert(property, { seed: 1, numRuns: 8, examples: [["messageBytes", "gangHostsBytes"]], endOnFailure: true });
});

test("the largest gang, with the longest names and the most devices, fits in a proposal and a batch", () => {
  const size = { ...tiny, gpuMilli: 1000 * limits.gpus };
  const requests = gangOf(limits.gangRequests, limits.gangMembers, { size });
  expect(outcomeOf({ requests, nodes: limits.gangMembers, starts: 100 })).toBeNull();
});
