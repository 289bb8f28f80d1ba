import type { VNode } from "preact";
import type { WhyView } from "../../api/types.js";
import { counted, duration } from "../format.js";
import { Badge } from "./basics.js";

const tones = new Map([
  ["FITS", "good"],
  ["NEVER_FITS", "bad"],
  ["CRASH_LOOP", "bad"],
  ["ROLL_STOPPED", "bad"],
  ["DEPENDENCY", "neutral"],
]);

/** Without `timeMs`, it does not say how long each has waited. */
export function Reasons({ why: { reasons, moreReasons }, timeMs }: { why: WhyView; timeMs?: number }): VNode {
  const lines = reasons.map(({ request, cause, message, sinceAtMs }) => (
    <li key={`${request} ${cause}`}>
      <Badge state={cause} tone={tones.get(cause) ?? "waiting"} />
      <span>
        {request !== null && <b>{request}: </b>}
        {message}
      </span>
      {timeMs !== undefined && sinceAtMs !== null && <span class="muted">for {duration(timeMs - sinceAtMs)}</span>}
    </li>
  ));
  return (
    <ul class="reasons">
      {lines}
      {moreReasons > 0 && <li class="muted">and {counted(moreReasons, "more reason")}</li>}
    </ul>
  );
}
