import { expect, test } from "vitest";
import { readScenarioFile } from "./scenario-file.js";

const start = `nodes: [{name: n, count: 2, cpu: 1, memory: 1GB, attributes: {cuda: 12.10}}]
steps:
  - {at: 5s, submit: {name: sweep, requests: [{id: point}]}}
`;

test("a count numbers the nodes, whose sizes round down", () => {
  const { nodes } = readScenarioFile(start, "s.yaml");
  expect(nodes.map(({ name }) => name)).toEqual(["n1", "n2"]);
  expect(nodes[0].spec).toMatchObject({
    rack: "default",
    capacity: { memoryMiB: 953 },
    attributes: [{ value: "12.10" }],
  });
});

test("steps are taken by time, whatever their order in the file", () => {
  const { steps } = readScenarioFile(`${start}  - {at: 5s, kill: sweep}\n  - {at: 0, loseNode: n1}\n`, "s.yaml");
  expect(steps.map(({ action }) => action.type)).toEqual(["LoseNode", "Submit", "Admin"]);
});

test.each([
  ["{at: 6s}", "a step needs one of submit, ask"],
  ["{at: 6s, kill: sweep, loseNode: n1}", "this has kill and loseNode"],
  ["{at: 6, kill: sweep}", '"6" needs a unit'],
  ["{at: 6s, drain: n1}", "did you mean drainNode?"],
  ["{at: 6s, drainNode: n3}", 'there is no node "n3" at that time'],
  ["{at: 6s, addNode: {name: n1, cpu: 1, memory: 1Gi}}", 'there is already a node "n1"'],
  ["{at: 6s, addNode: {name: m, cpu: 1}}", "addNode.memory: this key is missing"],
  ["{at: 4s, cancel: {application: sweep, request: point}}", 'there is no application "sweep" at that time'],
  ["{at: 6s, adjust: {application: sweep, request: pont, by: 1}}", "did you mean point?"],
  ["{at: 6s, submit: {name: sweep, requests: [{id: a}]}}", '"sweep" is submitted twice'],
  ["{at: 6s, submit: {name: b, requests: [{id: a, exitCode: 1}]}}", "exitCode: needs a duration"],
  ["{at: 6s, ask: {application: sweep, requests: [{id: a, where: a b}]}}", "ask.requests[0].where: "],
  ["{at: 6s, applyQueues: [{name: a, guarantee: 120%}]}", "applyQueues[0].guarantee: "],
  ["{at: 99999d, kill: sweep}", "at most 3650d"],
])("%s is refused with its line", (step, cause) => {
  const read = () => readScenarioFile(`${start}  - ${step}\n`, "s.yaml");
  expect(read).toThrow("s.yaml:4: steps[1]");
  expect(read).toThrow(cause);
});
