import { existsSync, readdirSync, readFileSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { readQueueFile } from "../queue-file.js";
import { formatQueueFile } from "../queue-writer.js";
import { importCapacityScheduler } from "./capacity-scheduler.js";

/** One property a line, from line 2. */
const xml = (settings) =>
  `<configuration>\n${Object.entries(settings)
    .map(([key, value]) => `<property><name>yarn.scheduler.capacity.${key}</name><value>${value}</value></property>\n`)
    .join("")}</configuration>\n`;
const two = { "root.queues": "a, b", "root.a.capacity": 20, "root.b.capacity": 80 };
const imported = (settings) => importCapacityScheduler(xml({ ...two, ...settings }), "cs.xml");
const leftOut = (result) => result.notCarried.map(({ key }) => key.replace("yarn.scheduler.capacity.", ""));

test("percentages, weights and maximums become shares of the cluster", () => {
  const { shares, notCarried } = imported({
    "root.a.maximum-capacity": -1,
    "root.b.maximum-capacity": 90,
    "root.b.queues": "x,y",
    "root.b.x.capacity": "1w",
    "root.b.x.maximum-capacity": 50,
    "root.b.y.capacity": "[memory=3w,vcores=3w]",
  });
  expect(shares.map(Object.values)).toEqual([
    ["root.a", 20, 100],
    ["root.b", 80, 90],
    ["root.b.x", 20, 45],
    ["root.b.y", 60, 90],
  ]);
  expect(notCarried).toEqual([]);
});

test("absolute sizes keep their amounts and have no percentage", () => {
  const { queues, shares } = imported({
    "root.a.capacity": "[memory=2048, vcores=3, yarn.io/gpu=1]",
    "root.a.maximum-capacity": "[memory=8Gi,vcores=6]",
    "root.b.capacity": "[memory=1024,vcores=1]",
  });
  expect(formatQueueFile(queues)).toContain("guarantee: {cpu: 3, memory: 2Gi, gpu: 1}\n    max: {cpu: 6, memory: 8Gi}");
  expect(shares[0]).toEqual({ path: "root.a", guaranteedPercent: null, maxPercent: null });
});

test("a sum that YARN would let pass is scaled to fit", () => {
  const { shares } = imported({ "root.a.capacity": 20.02 });
  expect(shares[0].guaranteedPercent + shares[1].guaranteedPercent).toBeCloseTo(100, 4);
});

test("order, preemption, lifetimes and user limits are carried", () => {
  const [a, b] = imported({
    "root.disable_preemption": true,
    "root.a.ordering-policy": "fair",
    "root.a.disable_preemption": false,
    "root.a.maximum-capacity": 50,
    "root.a.user-limit-factor": 2,
    "root.a.maximum-application-lifetime": 3600,
    "root.b.user-limit-factor": -1,
  }).queues;
  expect(a).toMatchObject({ order: "FAIR", preemptible: true, userMax: { percent: 80 }, maxTimeLimitMs: 3_600_000 });
  expect(b).toMatchObject({ order: "FIFO", preemptible: false, userMax: null, maxTimeLimitMs: null });
});

test("whoever an ancestor lets in may submit, unless the queue is stopped", () => {
  const { queues } = imported({
    "root.acl_submit_applications": "&#32;ops",
    "root.a.acl_submit_applications": "\n  ana, bo lab\n",
    "root.b.queues": "x,y",
    "root.b.y.state": "STOPPED",
  });
  expect(queues.map(({ submit }) => submit)).toEqual([
    ["group:ops", "ana", "bo", "group:lab"],
    ["group:ops"],
    null,
    [],
  ]);
});

test("the administrators of a queue, or of one above it, may submit", () => {
  const result = imported({
    "root.acl_submit_applications": "&#32;",
    "root.acl_administer_queue": "yarn",
    "root.a.acl_submit_applications": "ana",
    "root.a.acl_administer_queue": "&#32;leads",
  });
  expect(result.queues.map(({ submit }) => submit)).toEqual([["yarn", "ana", "group:leads"], ["yarn"]]);
  expect(leftOut(result)).toEqual(["root.acl_administer_queue", "root.a.acl_administer_queue"]);
});

test("node labels become pools, with their own shares, and shut out the queues without access", () => {
  const result = imported({
    "root.accessible-node-labels.gpu.capacity": 100,
    "root.a.accessible-node-labels": "&#32;",
    "root.b.accessible-node-labels": "gpu",
    "root.b.accessible-node-labels.gpu.capacity": 100,
    "root.b.maximum-capacity": 90,
    "root.b.default-node-label-expression": "gpu",
    "root.b.queues": "x,y",
    "root.b.x.capacity": "[memory=1024,vcores=1]",
    "root.b.x.accessible-node-labels.gpu.capacity": "1w",
    "root.b.x.accessible-node-labels.gpu.maximum-capacity": 50,
    "root.b.y.accessible-node-labels.gpu.capacity": "3w",
    "root.b.y.user-limit-factor": 1,
    "root.b.y.default-node-label-expression": "&#32;",
  });
  const lines = formatQueueFile(result.queues).split("\n");
  expect(lines.filter((line) => /name|pool/.test(line)).map((line) => line.trim())).toEqual([
    "- name: a",
    "pools: {gpu: {guarantee: 0%, max: 0%}}",
    "- name: b",
    "pool: gpu",
    "pools: {gpu: {guarantee: 100%, max: 100%}}",
    "- name: x",
    "pools: {default: {guarantee: {cpu: 1, memory: 1Gi}}, gpu: {guarantee: 25%, max: 50%}}",
    "- name: y",
    "pool: default",
    "pools: {gpu: {guarantee: 75%, userMax: 75%}}",
  ]);
  expect(result.notCarried).toEqual([]);
});

test("every setting that is not carried is listed", () => {
  const left = {
    "queue-mappings": "u:ana:a",
    "root.a.acl_submit_applications": "ana",
    "root.a.ordering-policy": "fifo-for-pending-apps",
    "root.gone.capacity": 5,
    "root.b.capacity": "[memory=50%,vcores=2w]",
  };
  expect(leftOut(imported(left)).sort()).toEqual(Object.keys(left).sort());
});

test("the last of a repeated key wins, and that is said", () => {
  const text = xml({ ...two, "root.a.capacity ": 10 });
  const { shares, notes } = importCapacityScheduler(text, "cs.xml");
  expect(shares[0].guaranteedPercent).toBe(10);
  expect(notes[0]).toContain("on line 3 is set again on line 5");
});

test.each([
  ["a byte-order mark and CRLF", (text) => `\uFEFF${text.replaceAll("\n", "\r\n")}`],
  ["a blank line above the declaration", (text) => `\n<?xml version="1.0"?>\n${text}`],
  [
    "comments and spaces",
    (text) => text.replaceAll("<value>", "<value>\n <!-- why --> ").replaceAll("</name>", " </name>"),
  ],
  ["CDATA", (text) => text.replace("a, b", "<![CDATA[a, b]]>")],
  [
    "attributes",
    (text) => text.replace(/<property><name>(.*)<\/name><value>(.*)<\/value>/g, '<property name="$1" value="$2">'),
  ],
])("%s changes nothing", (_, change) => {
  expect(importCapacityScheduler(change(xml(two)), "cs.xml")).toEqual(imported({}));
});

test.each([
  [xml({ ...two, "root.b.capacity": "7,5" }), 'cs.xml:4: root.b.capacity: "7,5" is not a capacity'],
  [xml({ ...two, "root.b.capacity": 90 }), "cs.xml:2: root.queues: the capacities of these queues add up to 110%"],
  [xml({ ...two, "root.b.maximum-capacity": 50 }), "cs.xml:4: root.b.capacity: is 80% of the cluster, above"],
  [xml({ ...two, "root.queues": "a,a" }), "cs.xml:2: root.queues: each name must be listed once"],
  [xml({ ...two, "root.a.capacity": `$\{share}` }), "is not set in this file"],
  [xml(two).replace("80</value>", "80"), "cs.xml:4: this is not well-formed XML"],
  [
    xml({ ...two, "root.a.accessible-node-labels": "ssd", "root.a.default-node-label-expression": "gpu" }),
    "cs.xml:6: root.a.default-node-label-expression: gpu is not among",
  ],
  [
    xml({ ...two, "root.a.accessible-node-labels.gpu.capacity": 60, "root.b.accessible-node-labels.gpu.capacity": 60 }),
    "cs.xml:6: root.b.accessible-node-labels.gpu.capacity: the capacities of these queues add up to 120%",
  ],
  [xml({}), "root.queues is not set"],
  ["<allocations/>", "expected Hadoop's <configuration>"],
  ['<configuration><xi:include href="more.xml"/></configuration>', "<xi:include> is not followed"],
])("mistake %# is named", (text, message) => {
  expect(() => importCapacityScheduler(text, "cs.xml")).toThrow(message);
});

const samples = "../shared/data/capacity-scheduler";

describe.skipIf(!existsSync(samples))(`files of real clusters (skipped without ${samples})`, () => {
  const names = existsSync(samples) ? readdirSync(samples).filter((name) => name.endsWith(".xml")) : [];
  test.each(names)("%s has its shares, and gives a queue file that reads back", (name) => {
    const { queues, shares } = importCapacityScheduler(readFileSync(`${samples}/${name}`, "utf8"), name);
    const expected = JSON.parse(readFileSync(`${samples}/${name.replace(/xml$/, "expected.json")}`, "utf8"));
    expect(shares).toMatchObject(expected.queues);
    expect(formatQueueFile(readQueueFile(formatQueueFile(queues), name))).toBe(formatQueueFile(queues));
  });
});
