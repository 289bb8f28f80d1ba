import { setImmediate } from "node:timers/promises";
import type { Logger } from "pino";
import type { LocalStart } from "../../core/messages.generated.js";
import { HttpError } from "../../http/http-error.js";
import type { MasterService } from "../../master-protocol/master-service.js";
import type { Bus, Outgoing } from "../../platform/bus/bus.js";
import { partitionOf } from "../../platform/bus/partition.js";
import { codecs } from "../../platform/codec/codecs.js";
import type { Decision, LocalScheduler } from "./local-scheduler.js";

const startsMessageBytes = 512 * 1024;

export interface LocalInterceptorOptions {
  readonly scheduler: LocalScheduler;
  readonly bus: Pick<Bus, "send" | "partitionCount">;
  readonly log: Logger;
  /** Called once for each decision, when the bus has its call. */
  onDecision(decision: Decision): void;
}

/** Grants what it can of each Allocate, passes the call on with those grants, and then orders their start. */
export function withLocalScheduling(next: MasterService, options: LocalInterceptorOptions): MasterService {
  const { scheduler, bus, log } = options;
  const carriedOut = new WeakSet<Decision>();
  return {
    register: (caller, call) => next.register(caller, call),
    finish: (caller, call) => next.finish(caller, call),
    notices: (caller, poll, signal) => next.notices(caller, poll, signal),

    async allocate(caller, call, waitMs) {
      const decision = scheduler.decide(caller, call, performance.now());
      const { localGrants, granted, notGranted, starts } = decision;
      if (granted.length + notGranted.length === 0) return next.allocate(caller, call, waitMs);

      const result = await next.allocate(caller, { ...call, localGrants }, 0).catch((error: unknown) => {
        if (error instanceof HttpError && error.reason === "TOO_LARGE") return null;
        throw error;
      });
      if (result === null) {
        scheduler.retract(caller.application, call.sequence);
        return next.allocate(caller, call, waitMs);
      }
      if (result.type === "Refused" || result.type === "Closed") return result;

      if (!carriedOut.has(decision)) {
        carriedOut.add(decision);
        options.onDecision(decision);
        // The master's answer goes out first. If this fails, the committer's own orders start the containers.
        setImmediate()
          .then(() => bus.send(startMessages(starts, bus.partitionCount("starts"))))
          .catch((error: unknown) => {
            carriedOut.delete(decision);
            log.warn({ err: error }, "could not order the start of locally granted containers");
          });
      }
      return { ...result, localGrants: granted, notGranted };
    },
  };
}

function startMessages(starts: readonly LocalStart[], partitions: number): Outgoing[] {
  const byPartition = new Map<number, LocalStart[]>();
  for (const start of starts) {
    const partition = partitionOf(start.node, partitions);
    const list = byPartition.get(partition) ?? [];
    byPartition.set(partition, list);
    list.push(start);
  }
  const messages = (partition: number, localStarts: readonly LocalStart[]): Outgoing[] => {
    const value = codecs.Assignments.encode({ nodes: [], localStarts });
    if (value.length <= startsMessageBytes || localStarts.length === 1) {
      return [{ topic: "starts", key: localStarts[0]?.order.application ?? null, partition, value }];
    }
    const half = localStarts.length >> 1;
    return [...messages(partition, localStarts.slice(0, half)), ...messages(partition, localStarts.slice(half))];
  };
  return [...byPartition].flatMap(([partition, list]) => messages(partition, list));
}
