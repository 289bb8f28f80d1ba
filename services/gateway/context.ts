import type { TokenKey } from "../auth/key-file.js";
import type { Identity } from "../auth/tokens.js";
import type { AdminCall } from "../core/messages.generated.js";
import type { State } from "../core/model/state.js";
import { HttpError } from "../http/http-error.js";
import type { Telemetry } from "../lifecycle/service.js";
import type { Relay } from "../master-protocol/relay.js";
import type { Audit } from "../read-model/audit.js";
import type { AccessLog } from "./access-log.js";
import type { AgentCalls } from "./agent-calls.js";
import type { AgentLogs } from "./agent-logs.js";
import type { UserFiles } from "./files/user-files.js";
import type { LiveFigures } from "./live-figures.js";
import type { ReadBarrier } from "./read-barrier.js";

/** What routes work with. */
export interface GatewayContext extends Telemetry {
  readonly audit: Audit;
  /** The audit's own. */
  readonly state: State;
  readonly relay: Relay;
  readonly barrier: ReadBarrier;
  readonly agents: AgentCalls;
  readonly agentLogs: AgentLogs;
  readonly liveFigures: LiveFigures;
  readonly files: UserFiles;
  readonly accessLog: AccessLog;
  /** For `issueToken`. */
  readonly key: TokenKey;
  ready(): boolean;
}

/** Resolves once the call is in the log, and this gateway has read that far. */
export async function administer(context: GatewayContext, identity: Identity, call: AdminCall["body"]): Promise<void> {
  const answer = await context.relay.admin(identity.user, call);
  if (answer.type === "Refused") throw new HttpError(answer.reason, answer.message);
  await context.barrier.awaitLatest();
}

/** Looks something up about an application, which may have been submitted through another gateway a moment ago. */
export async function aboutApplication<T>(
  { barrier }: GatewayContext,
  id: string,
  find: () => Promise<T | null>,
): Promise<T> {
  await barrier.awaitOwnWrites();
  const found = (await find()) ?? (await barrier.awaitLatest().then(find));
  if (found === null) throw new HttpError("UNKNOWN_APPLICATION", `there is no application ${id}`);
  return found;
}
