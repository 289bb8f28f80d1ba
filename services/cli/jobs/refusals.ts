import type { Client } from "../../client/client.js";
import type { CallRefused } from "../../core/messages.generated.js";
import { roughDuration } from "../terminal/output.js";

export interface RefusalView extends Pick<CallRefused, "user" | "reason" | "message"> {
  readonly timeMs: number;
}

const mostShown = 5;

/** The latest refused submissions and registrations under this id, newest first. One sent to Kafka shows nowhere else. */
export async function refusalsOf(client: Client, application: string): Promise<RefusalView[]> {
  const { items } = await client.history({ application, type: "CallRefused", last: mostShown });
  return items.toReversed().flatMap(({ timeMs, event }) => {
    if (event.type !== "CallRefused" || event.sequence !== null) return [];
    return { timeMs, user: event.user, reason: event.reason, message: event.message };
  });
}

export function describeRefusal({ timeMs, user, reason, message }: RefusalView): string {
  const sent = `sent${user && ` by ${user}`} ${roughDuration(Date.now() - timeMs)} ago`;
  return `${reason}${message && `: ${message}`} (${sent})`;
}
