import { resolve } from "node:path";
import type { Command } from "commander";
import { serverUrl } from "../../client/http.js";
import { InputError } from "../../core/errors.js";
import { example } from "../flags/options.js";
import { printJson, say, table } from "../terminal/output.js";
import {
  contextNames,
  currentContextName,
  devContext,
  plainUrl,
  readContext,
  removeContext,
  saveContext,
  useContext,
} from "./contexts.js";
import { serverOf } from "./locate.js";

interface AddFlags {
  readonly url?: string;
  readonly ca?: string;
  readonly token?: string;
}

export function declare(command: Command): void {
  command.addHelpText(
    "after",
    example("heddle context add prod --url https://heddle.example.org", "heddle context use prod"),
  );
  command
    .command("add")
    .description("save a cluster's address under a name")
    .argument("<name>")
    .argument("[url]", "the same as --url")
    .option("--url <url>", "a gateway's address")
    .option("--ca <file>", "the PEM certificate to trust for an https address")
    .option(
      "--token <token>",
      "a token from an operator, or - to read it from standard input; without one, sign in later",
    )
    .action((name, url, flags) => add(name, { url, ...flags }));
  command
    .command("use")
    .description(`send later commands to that cluster; ${devContext} is this machine's "heddle dev"`)
    .argument("<name>")
    .action(use);
  command.command("list", { isDefault: true }).description("list them").option("--json", "print JSON").action(list);
  command.command("remove").description("forget one, with its token").argument("<name>").action(removeContext);
}

async function add(name: string, flags: AddFlags): Promise<void> {
  if (flags.url === undefined) throw new InputError("--url is needed");
  if (contextNames().includes(name)) throw new InputError(`there is a context ${name} already; remove it first`);
  serverUrl(serverOf(flags.url, flags.ca).url);
  const { text } = await import("node:stream/consumers");
  const token = (flags.token === "-" ? await text(process.stdin) : flags.token)?.trim();
  const credentials = token ? { token, renewal: null } : null;
  saveContext({ name, url: plainUrl(flags.url), ca: flags.ca ? resolve(flags.ca) : null, credentials });
  console.log(`added ${name}; next, run "heddle ${token ? "context use" : "login --context"} ${name}"`);
}

function use(name: string): void {
  useContext(name);
  console.log(`commands now go to ${name}`);
  const overriding = ["HEDDLE_URL", "HEDDLE_DATA", "HEDDLE_CONTEXT"].find((variable) => process.env[variable]);
  if (overriding) say(`${overriding} is set, and goes before the context`);
}

function list(flags: { readonly json?: boolean }): void {
  const current = currentContextName();
  const saved = contextNames().map(readContext);
  const contexts = [
    { name: devContext, url: null, signedIn: null, current: current === devContext },
    ...saved.map(({ name, url, credentials }) => ({
      name,
      url,
      signedIn: credentials !== null,
      current: current === name,
    })),
  ];
  const rows = contexts.map(({ name, url, signedIn, current }) => [
    current ? "*" : " ",
    name,
    url ?? 'this machine\'s "heddle dev"',
    signedIn === null ? null : signedIn ? "yes" : "no",
  ]);
  if (flags.json) printJson({ contexts });
  else console.log(table([" ", "NAME", "CLUSTER", "SIGNED IN"], rows));
}
