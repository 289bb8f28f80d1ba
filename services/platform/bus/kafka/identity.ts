/** A bus's identity is its Kafka cluster's id and the ids of two input topics, with slashes between them. */
import { isReadOnce, type Topic, topics } from "../bus.js";

/** Logs of release 0.1.0 know the bus by these two, so `forwarded` cannot join them. */
export const identifyingTopics: readonly Topic[] = ["requests", "admin"];

/** The input topics that differ between two identities. `forwarded` counts as replaced when both the others are. */
export function replacedInputTopics(before: string, now: string): Topic[] {
  const [[clusterBefore, ...idsBefore], [clusterNow, ...idsNow]] = [before.split("/"), now.split("/")];
  const replaced = identifyingTopics.filter((_, at) => clusterBefore !== clusterNow || idsBefore[at] !== idsNow[at]);
  return replaced.length === identifyingTopics.length ? topics.filter(isReadOnce) : replaced;
}
