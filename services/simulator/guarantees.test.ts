/** Random clusters, queue trees and streams of work, judged from the containers' rows alone. */

import { expect, test } from "vitest";
import { assertVerified } from "../verify/verify.js";
import { seededRandom } from "./random.js";
import { runScenario } from "./run-scenario.js";
import { readScenarioFile } from "./scenario-file.js";

const seeds = Number(process.env.SEEDS ?? 80);
const resources = ["cpu", "memory", "gpu"];
/** In seconds. Work arrives until the first, what ends by itself has done so by the second, and the run ends at the third. */
const [lastArrival, settled, end] = [120, 600, 900];

function randomCase(seed) {
  const random = seededRandom(seed, "guarantees");
  const pick = (values) => values[Math.floor(random() * values.length)];
  const some = (counts, make) => Array.from({ length: pick(counts) }, (_, i) => make(i));
  const nodes = some([1, 2, 3, 5], (i) => ({
    name: `n${i}`,
    rack: `r${i % 2}`,
    cpu: pick([8, 12, 16]),
    memory: pick([8, 16, 32]),
    gpu: pick(i === 0 ? [4, 8] : [0, 0, 4]),
  }));
  // Each leaf has its lineage: the queues from the top down to it, with their parts of the cluster.
  const leaves = [];
  const divide = (above) => {
    const weights = some([2, 2, 3], (i) => pick(i === 0 ? [1, 2, 5] : [0, 1, 2, 5]));
    return weights.map((weight, i) => {
      const percent = Math.floor((100 * weight) / weights.reduce((a, b) => a + b));
      const name = `${above.at(-1)?.name ?? "q"}${i}`;
      const lineage = [...above, { name, part: ((above.at(-1)?.part ?? 1) * percent) / 100 }];
      if (above.length === 0 && random() < 0.25) return { name, guarantee: `${percent}%`, queues: divide(lineage) };
      leaves.push(lineage);
      return { name, guarantee: `${percent}%` };
    });
  };
  const queues = divide([]);
  const jobs = some([6, 10, 14], (i) => ({
    name: `j${i}`,
    at: Math.floor(random() * lastArrival),
    lineage: pick(leaves),
    size: { cpu: pick([1, 1, 2, 4, 7]), memory: pick([1, 1, 2, 4, 7]), gpu: pick([0, 0, 0, 1, 1, 3]) },
    count: pick([1, 2, 3, 6]),
    gang: random() < 0.25,
    duration: pick([null, null, null, "20s"]),
  })).sort((a, b) => a.at - b.at);
  const inFile = ({ memory, ...rest }) => ({ ...rest, memory: `${memory}Gi` });
  const steps = jobs.map(({ name, at, lineage, size, count, gang, duration }) => {
    const request = { id: "r", count, ...inFile(size), ...(gang && { gang: "g" }), ...(duration && { duration }) };
    return { at: `${at}s`, submit: { name, queue: lineage.at(-1).name, requests: [request] } };
  });
  const file = { nodes: nodes.map(inFile), queues, steps, until: `${end}s`, allocators: pick([1, 1, 3]), seed };
  return { nodes, jobs: new Map(jobs.map((job) => [job.name, job])), text: JSON.stringify(file) };
}

/** The waiting containers that could start within their guarantee if one container or gang that is on loan ended. */
function unmetClaims({ nodes, jobs }, { containers, pending }) {
  const live = containers.flatMap((row) => (row.endedAt === null ? [{ ...jobs.get(row.application), ...row }] : []));
  const sum = (rows, resource) => rows.reduce((total, row) => total + (row.size ?? row)[resource], 0);
  const passes = (queue, resource, more = 0) => {
    const own = live.filter(({ lineage }) => lineage.includes(queue));
    return sum(own, resource) + more > queue.part * sum(nodes, resource) + 1e-6;
  };
  const mayTake = (job, victim, node) => {
    const lacking = (rows) => resources.filter((each) => sum(rows, each) + job.size[each] > node[each]);
    const here = live.filter((row) => row.node === node.name);
    const staying = here.filter((row) => (victim.gang ? row.name !== victim.name : row !== victim));
    const apart = (a, b) => a.lineage.filter((queue) => !b.lineage.includes(queue));
    const isOwed = (each) => apart(job, victim).every((queue) => !passes(queue, each, job.size[each]));
    const isLent = (each) => apart(victim, job).every((queue) => passes(queue, each));
    const short = lacking(here);
    if (apart(job, victim).length === 0 || lacking(staying).length > 0) return false;
    if (resources.every((each) => job.size[each] === 0 || isOwed(each))) return short.some(isLent);
    const keepsItsGpus = victim.size.gpu > 0 && !isLent("gpu");
    return short.length === 1 && isOwed(short[0]) && isLent(short[0]) && !keepsItsGpus;
  };
  return pending.flatMap(({ application }) => {
    const job = jobs.get(application);
    const nodeOf = (row) => nodes.find(({ name }) => name === row.node);
    const victim = !job.gang && live.find((row) => mayTake(job, row, nodeOf(row)));
    return victim ? [`${job.name} could take the place of ${victim.name} on ${victim.node}`] : [];
  });
}

test(`in ${seeds} random clusters guarantees are taken back, by right, and preemption ends`, async () => {
  let preempted = 0;
  for (let seed = 1; seed <= seeds; seed++) {
    const given = randomCase(seed);
    const { cluster, results, refused } = runScenario(readScenarioFile(given.text, "random.json"));
    const victims = results.containers.filter(({ endReason }) => endReason === "PREEMPTED");
    const late = victims.filter(({ endedAt }) => endedAt > settled).map(({ application }) => application);
    const found = { refused, late, unmet: unmetClaims(given, results) };
    expect.soft(found, `seed ${seed}: ${given.text}`).toEqual({ refused: [], late: [], unmet: [] });
    await assertVerified(cluster.store);
    preempted += victims.length;
  }
  expect(preempted).toBeGreaterThan(seeds);
}, 300_000);
