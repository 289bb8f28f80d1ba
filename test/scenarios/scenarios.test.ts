/** Runs each scenario file under this folder, and checks what its x-expect says. docs/simulation.md lists the keys. */
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { parse } from "yaml";
import { parseDuration } from "../../services/formats/units.js";
import { readLog } from "../../services/platform/log/read.js";
import { runScenario } from "../../services/simulator/run-scenario.js";
import { readScenarioFile } from "../../services/simulator/scenario-file.js";
import { assertVerified } from "../../services/verify/verify.js";

const folder = import.meta.dirname;
const files = readdirSync(folder, { recursive: true })
  .filter((name) => name.endsWith(".yaml"))
  .sort();

const isLive = (container, from, seconds) =>
  container[from] !== null && container[from] <= seconds && (container.endedAt ?? Infinity) > seconds;

function tally(words) {
  const counts = {};
  for (const word of words) counts[word] = (counts[word] ?? 0) + 1;
  return counts;
}

/** All that can be expected of the requests with one id. `at` picks the moment for the keys about places. */
function factsOf(results, nodes, request, at) {
  const mine = (rows) => rows.filter((row) => row.request === request);
  const containers = mine(results.containers);
  const seconds = at === undefined ? null : parseDuration(at) / 1000;
  const placed = seconds === null ? containers : containers.filter((each) => isLive(each, "startedAt", seconds));
  const byNode = tally(placed.map(({ node }) => node));
  const byRack = tally(placed.map(({ node }) => nodes.get(node).rack));
  const falling = (counts) => Object.values(counts).sort((a, b) => b - a);
  const times = (key) => containers.flatMap((each) => each[key] ?? []);
  return {
    granted: containers.length,
    pending: mine(results.pending).reduce((sum, { count }) => sum + count, 0),
    reason: mine(results.pending)[0]?.reason,
    rejected: mine(results.rejected).map(({ count, reason }) => [count, reason]),
    ended: tally(times("endReason")),
    completed: times("endReason").filter((reason) => reason === "COMPLETED").length,
    broke: falling(containers.map(({ broke }) => broke.length)),
    running: placed.length,
    held: containers.filter((each) => isLive(each, "grantedAt", seconds)).length,
    nodes: byNode,
    racks: byRack,
    perNode: falling(byNode),
    perRack: falling(byRack),
    firstGrant: Math.min(...times("grantedAt")),
    lastGrant: Math.max(...times("grantedAt")),
    firstStart: Math.min(...times("startedAt")),
    firstEnd: Math.min(...times("endedAt")),
    lastEnd: Math.max(...times("endedAt")),
  };
}

function check(results, nodes, { request, at, ...expected }) {
  const facts = factsOf(results, nodes, request, at);
  for (const [key, value] of Object.entries(expected)) {
    const label = `${key} of ${request}${at ? ` at ${at}` : ""}`;
    if (key === "sameNodesAs") {
      expect.soft(Object.keys(facts.nodes), label).toEqual(Object.keys(factsOf(results, nodes, value, at).nodes));
    } else if (/^(first|last)/.test(key)) {
      expect.soft(facts[key], label).toBeGreaterThanOrEqual(value[0]);
      expect.soft(facts[key], label).toBeLessThanOrEqual(value[1]);
    } else if (key === "reason") expect.soft(facts.reason, label).toContain(value);
    else expect.soft(facts[key], label).toEqual(value);
  }
}

/** Holds in every scenario, and is worked out without the scheduler's own accounts. */
function checkNoOvercommit({ containers }, nodes, sizes) {
  const guaranteed = containers.filter(({ execution }) => execution === "guaranteed");
  for (const { node, grantedAt } of guaranteed) {
    const together = guaranteed.filter((each) => each.node === node && isLive(each, "grantedAt", grantedAt));
    for (const resource of ["cpuMilli", "memoryMiB", "gpuMilli"]) {
      const used = together.reduce((sum, each) => sum + sizes.get(`${each.application} ${each.request}`)[resource], 0);
      expect(used, `${resource} on ${node} at ${grantedAt}s`).toBeLessThanOrEqual(nodes.get(node).capacity[resource]);
    }
  }
}

async function loggedRequests(store) {
  const requests = [];
  for await (const { batch } of readLog(store)) {
    for (const { type, application, requests: added } of batch.events) {
      if (type === "RequestsAdded") requests.push(...added.map((request) => ({ application, ...request })));
    }
  }
  return requests;
}

describe.each([1, 4])("with %d allocators", (allocators) => {
  test.each(files)("%s", async (name) => {
    const text = readFileSync(join(folder, name), "utf8");
    const scenario = readScenarioFile(text, name);
    const { "x-expect": expectations, "x-refused": refusedJobs = [] } = parse(text);
    const actions = scenario.steps.map(({ action }) => action);
    const named = [...scenario.nodes, ...actions.flatMap((action) => action.nodes ?? [])];
    const nodes = new Map(named.map((node) => [node.name, node.spec]));

    const { cluster, results, refused } = runScenario({ ...scenario, allocators });

    // Also from the log, because the committer names a service's later versions.
    const requests = [
      ...actions.flatMap(({ application, job, requests = job?.requests ?? [] }) =>
        requests.map((request) => ({ application, ...request })),
      ),
      ...(await loggedRequests(cluster.store)),
    ];
    expect(refused.map(({ step }) => step.action.application)).toEqual(refusedJobs);
    checkNoOvercommit(results, nodes, new Map(requests.map((each) => [`${each.application} ${each.id}`, each.size])));
    expect(expectations.length).toBeGreaterThan(0);
    for (const expectation of expectations) {
      expect(requests.map(({ id }) => id)).toContain(expectation.request);
      check(results, nodes, expectation);
    }
    await assertVerified(cluster.store);
  });
});
