import { type Address, hrefWith } from "../address.js";
import { reasonOf } from "../api.js";
import { sentence } from "../format.js";
import type { View } from "../page.js";
import { empty, link } from "../parts/basics.js";
import { type Child, h } from "../tree.js";

export function failureView(error: Error, { path, query }: Address): View {
  const reason = reasonOf(error);
  const past = query.at !== undefined;
  const unknown = reason === "UNKNOWN_APPLICATION" || reason === "UNKNOWN_NODE";
  const title = unknown ? (past ? "Not there at this moment" : "Not found") : "This page cannot be shown";
  const text = unknown && past ? `The cluster did not know ${path[1]} then.` : `${sentence(error.message)}.`;
  if (reason === "UNREACHABLE" || reason === "UNAVAILABLE") return notice(title, text, "Trying again…");
  return notice(title, text, past ? h("a", { href: hrefWith({ at: null }) }, "Go to the present") : home());
}

export async function loadUnknown(): Promise<View> {
  return notice("Not found", "The console has no such page.", home());
}

function home(): Child {
  return link([], "Go to the overview");
}

function notice(title: string, text: string, next: Child): View {
  return { title, draw: () => h("div.card", { key: "failure", role: "alert" }, empty(title, `${text} `, next)) };
}
