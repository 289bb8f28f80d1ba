import { present } from "../core/errors.js";
import type { Allocate, Reply } from "../core/messages.generated.js";
import { Recorder, type Results } from "./recorder.js";
import type { Action, Scenario, Step } from "./scenario-file.js";
import { type ClusterOptions, defaultOriginMs, VirtualCluster } from "./virtual-cluster.js";

/** Where a scenario without an end stops, if something is always left to happen. */
const longestOpenRunMs = 7 * 86_400_000;

export interface RefusedStep {
  readonly step: Step;
  /** A `CallRefusal`, or CLOSED if the application had ended. */
  readonly reason: string;
  readonly message: string;
}

export interface ScenarioRun {
  readonly cluster: VirtualCluster;
  readonly results: Results;
  readonly refused: readonly RefusedStep[];
}

export function runScenario(scenario: Scenario, extras: Partial<ClusterOptions> = {}): ScenarioRun {
  const { nodes, queues, allocators, latencyMs, seed } = scenario;
  const recorder = new Recorder(extras.originMs ?? defaultOriginMs);
  const refused: RefusedStep[] = [];
  /** By the key of the reply and the sequence number, which is 0 for a submission or an admin call. */
  const unanswered = new Map<string, Step>();
  const onReply = ({ application, answers }: Reply): void => {
    for (const answer of answers) {
      // Closed names no call, and calls are answered in order.
      const key =
        "sequence" in answer
          ? `${application} ${answer.sequence}`
          : [...unanswered.keys()].find((waiting) => waiting.startsWith(`${application} `));
      const step = unanswered.get(key ?? "");
      unanswered.delete(key ?? "");
      if (step && answer.type === "Refused") refused.push({ step, reason: answer.reason, message: answer.message });
      if (step && answer.type === "Closed") {
        refused.push({ step, reason: "CLOSED", message: `${application} had already ended as ${answer.outcome}` });
      }
    }
  };
  const cluster = new VirtualCluster({
    nodes,
    queues,
    allocators,
    latencyMs,
    seed,
    ...extras,
    observer: recorder,
    onReply,
  });

  const owners = new Map<string, Owner>();
  for (const step of scenario.steps) {
    cluster.at(step.atMs, () => {
      const key = act(cluster, owners, step.action);
      if (key !== null) unanswered.set(key, step);
    });
  }
  if (scenario.untilMs === null) cluster.runUntilIdle((scenario.steps.at(-1)?.atMs ?? 0) + longestOpenRunMs);
  else cluster.runUntil(scenario.untilMs);
  return { cluster, results: recorder.results(cluster.state), refused };
}

interface Owner {
  readonly user: string;
  readonly groups: readonly string[];
  sequence: number;
}

/** Returns the key under which the answer will come, if one will. */
function act(cluster: VirtualCluster, owners: Map<string, Owner>, action: Action): string | null {
  const allocate = (
    application: string,
    changes: Pick<Partial<Allocate>, "requests" | "adjust" | "cancel">,
  ): string => {
    const owner = present(owners.get(application), "the application's owner");
    cluster.allocate(application, owner, { ...changes, sequence: ++owner.sequence });
    return `${application} ${owner.sequence}`;
  };
  switch (action.type) {
    case "Submit":
      owners.set(action.application, { user: action.user, groups: action.groups, sequence: 0 });
      cluster.submit(action.application, action, action.job);
      return `${action.application} 0`;
    case "Ask":
      return allocate(action.application, { requests: action.requests });
    case "Adjust":
      return allocate(action.application, { adjust: [{ request: action.request, by: action.by }] });
    case "Cancel":
      return allocate(action.application, { cancel: [action.request] });
    case "Change": {
      const { user, groups } = present(owners.get(action.body.application), "the application's owner");
      return `${cluster.admin("groups" in action.body ? { ...action.body, groups } : action.body, user)} 0`;
    }
    case "Admin":
      return `${cluster.admin(action.body)} 0`;
    case "AddNodes":
      for (const node of action.nodes) cluster.addNode(node);
      return null;
    case "BreakNode":
      cluster.setNodeBroken(action.node, action.broken);
      return null;
    case "LoseNode":
      cluster.disconnectNode(action.node);
      return null;
  }
}
