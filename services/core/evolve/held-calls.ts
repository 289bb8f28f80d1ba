import { present } from "../errors.js";
import type { CallHeld, CallReleased } from "../messages.generated.js";
import type { State } from "../model/state.js";

export function heldCallsKey({ schemaId, team }: Pick<CallHeld, "schemaId" | "team">): string {
  return `${schemaId} ${team ?? ""}`;
}

export function holdCall(state: State, call: CallHeld): void {
  const { schemaId, team } = call;
  const held = state.heldCalls.get(heldCallsKey(call)) ?? { schemaId, team, length: 0, calls: new Map() };
  state.heldCalls.set(heldCallsKey(call), held);
  held.calls.set(call.digest, call);
  held.length += call.value.length;
}

export function releaseCall(state: State, event: CallReleased): void {
  const held = present(state.heldCalls.get(heldCallsKey(event)), "the calls that wait for a schema");
  held.length -= present(held.calls.get(event.digest), "a held call").value.length;
  held.calls.delete(event.digest);
  if (held.calls.size === 0) state.heldCalls.delete(heldCallsKey(event));
}
