import type { Permit } from "../core/messages.generated.js";
import { isSignedBy, type MessageKey, signingPart } from "./key-pair.js";

type Terms = Omit<Permit, "type" | "signature">;

export function signPermit(leader: MessageKey, terms: Terms): Permit {
  return { type: "Permit", ...terms, signature: leader.sign(signedText(terms)) };
}

export function isPermitOf(leaderKey: string, permit: Permit): boolean {
  return isSignedBy(signingPart(leaderKey), signedText(permit), permit.signature);
}

function signedText({ nodeKey, application, user, userNumber, openedAtMs, untilMs }: Terms): Buffer {
  return Buffer.from(JSON.stringify([nodeKey, application, user, userNumber, openedAtMs, untilMs]));
}
