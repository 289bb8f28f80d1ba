import { get } from "node:http";
import type { AttachedProcess } from "../runtime/shim/shim.js";

/*
 * One try of a container's health check. Each resolves to null if it passes, or else to what went wrong. Every user can
 * read that, so it never quotes what the container said.
 */

export function checkPort(host: string, port: number, path: string, abort: AbortSignal): Promise<string | null> {
  return new Promise((resolve) => {
    const request = get({ host, port, path, agent: false, signal: abort }, (response) => {
      const { statusCode = 0 } = response;
      response.destroy();
      resolve(statusCode < 400 ? null : `it answered with status ${statusCode}`);
    });
    request.on("error", ({ code }: NodeJS.ErrnoException) => resolve(`it gave no answer (${code})`));
    request.on("close", () => resolve("it gave no answer"));
  });
}

export async function checkCommand(entering: Promise<AttachedProcess>, abort: AbortSignal): Promise<string | null> {
  const { stdin, stdout, stderr, exitCode, signal } = await entering;
  const kill = (): void => signal("SIGKILL");
  stdin.end();
  stdout.resume();
  stderr.resume();
  if (abort.aborted) kill();
  abort.addEventListener("abort", kill);
  const status = await exitCode;
  for (const stream of [stdin, stdout, stderr]) stream.destroy();
  return status === 0 ? null : `its command ended with status ${status}`;
}
