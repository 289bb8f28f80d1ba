import { resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import type { Command } from "commander";
import type { DevicePoll, DeviceSignIn, Session } from "../../api/types.js";
import { Client } from "../../client/client.js";
import { isRetriable } from "../../client/errors.js";
import { serverUrl } from "../../client/http.js";
import { InputError } from "../../core/errors.js";
import { type ClusterFlags, caFlag, contextFlag, flagsOf, urlFlag } from "../flags/cluster.js";
import { example } from "../flags/options.js";
import { oneLine, say } from "../terminal/output.js";
import { type Context, contextAt, contextNames, plainUrl, readContext, saveContext, useContext } from "./contexts.js";
import { selectedContext, serverOf } from "./locate.js";
import { credentialsOf, type Server, signInCall } from "./session.js";

export function declare(command: Command): void {
  command
    .argument("[url]", "a gateway's address (default: that of the current context)")
    .addOption(urlFlag().hideHelp())
    .addOption(contextFlag("the context to sign in to, or with an address the name to save it under"))
    .addOption(caFlag())
    .addHelpText("after", example("heddle login https://heddle.example.org", "heddle login --context staging"))
    .action((url, _flags, invoked) => login(url, flagsOf(invoked)));
}

async function login(typedUrl: string | undefined, flags: ClusterFlags): Promise<void> {
  const found = contextFor(typedUrl ?? flags.url, flags.context);
  const context = { ...found, ca: flags.ca ? resolve(flags.ca) : found.ca };
  const server = serverOf(context.url, context.ca);
  const session = await signIn(server);
  saveContext({ ...context, credentials: credentialsOf(session) });
  useContext(context.name);
  const client = new Client({ ...server, token: session.token });
  const { user, role } = await client.identity().finally(() => client.close());
  console.log(oneLine(`signed in to ${context.name} as ${user}, with the role ${role}`));
}

function contextFor(url: string | undefined, named: string | undefined): Context {
  const known = url === undefined ? selectedContext({ context: named }) : named ? undefined : contextAt(url);
  if (known !== undefined) return known;
  if (url === undefined) throw new InputError('name the cluster: "heddle login URL". A "heddle dev" needs no sign-in.');
  const name =
    named ??
    serverUrl(url)
      .host.replace(/[^\w.-]+/g, "-")
      .replace(/^-/, "");
  if (!contextNames().includes(name)) return { name, url: plainUrl(url), ca: null, credentials: null };
  const taken = readContext(name);
  if (taken.url === plainUrl(url)) return taken;
  throw new InputError(`the context ${name} is for ${taken.url}; choose another name with --context`);
}

/** The provider ends the wait when its code expires. */
async function signIn(server: Server): Promise<Session> {
  const { deviceCode, userCode, url, intervalMs } = await signInCall<DeviceSignIn>(server, "device");
  say(`open ${url} in a browser on any machine, and confirm the code ${userCode}`);
  for (let waitMs = intervalMs; ; ) {
    await sleep(waitMs);
    const poll = await signInCall<DevicePoll>(server, "device/poll", { deviceCode }).catch((error: unknown) => {
      if (!isRetriable(error)) throw error;
      say(`${error.message}; still trying`);
      return null;
    });
    if (poll?.session) return poll.session;
    waitMs += poll?.slowDownMs ?? 0;
  }
}
