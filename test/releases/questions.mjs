import { execFile } from "node:child_process";
import { promisify } from "node:util";

/** Asks the program `main` about a store, and returns its JSON. `cache` is a folder for the history file. */
export async function ask(main, question, store, cache) {
  const args = [main, ...question.split(" "), "--store", store, "--json"];
  const env = { ...process.env, XDG_CACHE_HOME: cache, TZ: "UTC" };
  const { stdout } = await promisify(execFile)(process.execPath, args, { env, maxBuffer: 2 ** 28 });
  return JSON.parse(stdout);
}

/** What is asked of a log with that many batches. */
export function questionsAbout(batches) {
  const moments = [1, 2, 3, 4, 5, 6].map((sixth) => Math.ceil((batches * sixth) / 6));
  return [
    "verify",
    `usage --by user,queue,execution --to ${batches}`,
    ...moments.map((revision) => `state --at ${revision}`),
  ];
}
