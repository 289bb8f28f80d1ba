import type { ComponentChildren } from "preact";
import { type Address, hrefWith } from "../address.js";
import { isPassing, reasonOf } from "../api.js";
import { statement } from "../format.js";
import type { View } from "../page.js";
import { Empty, Link } from "../parts/basics.js";

export function failureView(error: Error, { path, query }: Address): View {
  const reason = reasonOf(error);
  const past = query.at !== undefined;
  const unknown = reason === "UNKNOWN_APPLICATION" || reason === "UNKNOWN_NODE";
  const title = unknown ? (past ? "Not there at this moment" : "Not found") : "This page cannot be shown";
  const text = unknown && past ? `The cluster did not know ${path[1]} then.` : statement(error.message);
  if (isPassing(error)) return notice(title, text, "Trying again…");
  return notice(title, text, past ? <a href={hrefWith({ at: null })}>Go to the present</a> : undefined);
}

export async function loadUnknown(): Promise<View> {
  return notice("Not found", "The console has no such page.");
}

export function notice(title: string, text: string, next?: ComponentChildren): View {
  const body = (
    <div key="failure" class="card" role="alert">
      <Empty title={title}>
        {text} {next ?? <Link to={[]}>Go to the overview</Link>}
      </Empty>
    </div>
  );
  return { title, body };
}
