import type { Reply } from "../../core/messages.generated.js";
import type { State } from "../../core/model/state.js";
import type { Bus, Incoming, Topic } from "../bus/bus.js";
import { codecs, DecodeError, type Format } from "../codec/codecs.js";
import { framingOf, toSingleObject } from "../codec/framings.js";
import { readTopic } from "./read-topic.js";

/** Of each partition. Whatever a lost batch sent is at the very end. */
const messagesRead = 1_000;
/** How far a broker's clock may be behind the committer's. Earlier messages may be of a history before a restore. */
const clockSkewMs = 60_000;

type OutputBus = Pick<Bus, "read" | "offsetRange" | "partitionCount">;

/**
 * A node or an application that was sent a decision later than the state's, if there is one. A batch and its output
 * go to different partitions, so a committer that dies can have delivered the output alone.
 */
export async function findUnloggedOutput(bus: OutputBus, state: State): Promise<string | null> {
  // Only the last message to each recipient counts.
  const isAhead = new Map<string, boolean>();
  const sinceMs = state.timeMs - clockSkewMs;
  await readEnds(bus, "assignments", sinceMs, (value) => {
    if (!codecs.Assignments.matches(value)) return;
    for (const { node: name, incarnation, through } of codecs.Assignments.decode(value).nodes) {
      const node = state.nodes.get(name);
      if (node?.incarnation !== incarnation || node.lostSinceMs !== null) continue;
      isAhead.set(`node ${name}`, through > node.lastOrder);
    }
  });
  await readEnds(bus, "replies", sinceMs, (value, { key }) => {
    const application = state.applications.get(`${key}`);
    if (application === undefined) return;
    const { after, notices } = decodeReply(value, application.replyFormat);
    isAhead.set(`application ${application.id}`, after + notices.length > application.lastNotice);
  });
  for (const [recipient, ahead] of isAhead) if (ahead) return recipient;
  return null;
}

/** Passes over what `take` cannot decode. */
async function readEnds(
  bus: OutputBus,
  topic: Topic,
  sinceMs: number,
  take: (value: Buffer, message: Incoming) => void,
): Promise<void> {
  for (let partition = 0; partition < bus.partitionCount(topic); partition++) {
    const { start, end } = await bus.offsetRange({ topic, partition });
    await readTopic(bus, { topic, partition, from: Math.max(start, end - messagesRead), end }, (message) => {
      const { value, appendedAtMs = Infinity } = message;
      try {
        if (value !== null && appendedAtMs >= sinceMs) take(value, message);
      } catch (error) {
        if (!(error instanceof DecodeError)) throw error;
      }
    });
  }
}

/** `format` gives the schema of a reply in Confluent's framing. */
function decodeReply(bytes: Buffer, format: Format): Reply {
  const framing = framingOf(bytes);
  if (framing === "json") return JSON.parse(bytes.toString());
  return codecs.Reply.decode(framing === "confluent" ? toSingleObject(bytes, format.split(":")[1] ?? "") : bytes);
}
