import type { WhyView } from "../../api/types.js";
import { oneLine } from "../terminal/output.js";

export function printWhy(view: WhyView, moment = ""): void {
  const lines = view.reasons.map(({ request, message }) => `  ${request === null ? "" : `${request}: `}${message}`);
  if (view.moreReasons > 0) lines.push(`  and ${view.moreReasons} more reasons`);
  console.log([moment + view.summary, ...lines].map(oneLine).join("\n"));
}
