import { Counter, Histogram } from "prom-client";
import type { Event } from "../core/messages.generated.js";
import type { State } from "../core/model/state.js";
import type { Telemetry } from "../lifecycle/service.js";
import { addClusterGauges, queueLabelsOf, type Watched } from "./cluster-metrics.js";

/** Registers the committer's metrics, and returns what turns its events into counts and log lines. */
export function observeCommitter(
  { metrics, log }: Telemetry,
  watched: () => Watched,
): (event: Event, state: State) => void {
  const registers = [metrics];
  const counter = (name: string, help: string, labelNames: string[] = []): Counter =>
    new Counter({ name: `heddle_${name}_total`, help, labelNames, registers });

  addClusterGauges(metrics, watched);
  const grants = counter("grants", "Containers granted.");
  const refusals = counter("refusals", "Parts of proposals refused, in containers.", ["part", "reason"]);
  const refusedCalls = counter("refused_calls", "Submissions, registrations and changes refused.", ["reason"]);
  const lostNodes = counter("lost_nodes", "Nodes declared lost.");
  const preemptions = counter("queue_preemptions", "Containers stopped for another queue's guarantee.", [
    "queue",
    "pool",
  ]);
  const waits = new Histogram({
    name: "heddle_wait_seconds",
    help: "For each container, from when its request's demand opened to its grant.",
    buckets: [0.01, 0.1, 1, 10, 60, 600, 3600, 86_400],
    registers,
  });

  return (event, state) => {
    switch (event.type) {
      case "ContainersGranted": {
        const request = state.applications.get(event.application)?.requests.get(event.request);
        grants.inc(event.containers.length);
        if (request === undefined) break;
        const seconds = (state.clockMs - request.waitingSinceMs) / 1000;
        for (const _ of event.containers) waits.observe(seconds);
        break;
      }
      case "ContainersStopped":
        if (event.reason !== "PREEMPTED") break;
        for (const id of event.containers) {
          const request = state.containers.get(id)?.request;
          for (const labels of request ? queueLabelsOf(request) : []) preemptions.inc(labels);
        }
        break;
      case "ProposalAnswered":
        for (const { part, reason, count } of event.refusals) refusals.inc({ part, reason }, Math.max(0, count));
        break;
      case "CallRefused":
        refusedCalls.inc({ reason: event.reason });
        break;
      case "NodeLost":
        lostNodes.inc();
        log.warn({ node: event.node, cause: event.message }, "a node is lost");
        break;
      case "ExpiryPaused":
        log.warn(
          { silent: event.silent, nodes: event.nodes },
          "so many nodes are silent that none is declared lost for now",
        );
        break;
      case "ExpiryResumed":
        log.info("silent nodes are declared lost again");
        break;
    }
  };
}
