/** The clusters that this person uses. Each has a private folder with its address and credentials. */
import { existsSync, mkdirSync, readdirSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { homedir } from "node:os";
import { dirname, join } from "node:path";
import { InputError } from "../../core/errors.js";
import { idProblem } from "../../core/validation/values.js";

/** Always there: the `heddle dev` of the default data folder. */
export const devContext = "dev";

export interface Credentials {
  readonly token: string;
  /** Null for a token that nothing renews. The times are by this machine's clock. */
  readonly renewal: { readonly secret: string; readonly dueAtMs: number; readonly expiresAtMs: number } | null;
}

export interface Context {
  readonly name: string;
  /** Without a final slash. */
  readonly url: string;
  /** The path of a PEM file. */
  readonly ca: string | null;
  readonly credentials: Credentials | null;
}

function configFolder(): string {
  return join(process.env.XDG_CONFIG_HOME || join(homedir(), ".config"), "heddle");
}

export function contextFolder(name: string): string {
  const problem = idProblem(name);
  if (problem) throw new InputError(`a context's name ${problem.message}`);
  return join(configFolder(), "contexts", name);
}

function fileOf(name: string): string {
  return join(contextFolder(name), "context.json");
}

export function contextNames(): string[] {
  const folder = join(configFolder(), "contexts");
  const names = existsSync(folder) ? readdirSync(folder) : [];
  return names.filter((name) => idProblem(name) === null && existsSync(fileOf(name))).sort();
}

export function readContext(name: string): Context {
  const path = fileOf(name);
  if (!existsSync(path)) {
    throw new InputError(`there is no context ${name}; there are ${[devContext, ...contextNames()].join(", ")}`);
  }
  const text = readFileSync(path, "utf8");
  try {
    return { ...JSON.parse(text), name };
  } catch {
    // The parser's message would quote a token.
    throw new InputError(`${path} is damaged. Run "heddle context remove ${name}", and add it again.`);
  }
}

/** The current one, if several have that address. */
export function contextAt(url: string): Context | undefined {
  const matches = contextNames()
    .map(readContext)
    .filter((context) => context.url === plainUrl(url));
  return matches.find(({ name }) => name === currentContextName()) ?? matches[0];
}

export function plainUrl(url: string): string {
  return url.trim().replace(/\/+$/, "");
}

export function saveContext({ name, ...saved }: Context): void {
  if (name === devContext)
    throw new InputError(`the context ${devContext} is that of "heddle dev"; choose another name`);
  replaceFile(fileOf(name), JSON.stringify(saved));
}

export function removeContext(name: string): void {
  if (!contextNames().includes(name)) throw new InputError(`there is no context ${name} to remove`);
  if (currentContextName() === name) useContext(devContext);
  rmSync(contextFolder(name), { recursive: true });
}

export function currentContextName(): string {
  const path = join(configFolder(), "current-context");
  return existsSync(path) ? readFileSync(path, "utf8").trim() : devContext;
}

export function useContext(name: string): void {
  if (name !== devContext) readContext(name);
  replaceFile(join(configFolder(), "current-context"), name);
}

/** Another command may be reading it. */
function replaceFile(path: string, line: string): void {
  mkdirSync(dirname(path), { recursive: true, mode: 0o700 });
  const partial = `${path}.${process.pid}`;
  writeFileSync(partial, `${line}\n`, { mode: 0o600, flush: true });
  renameSync(partial, path);
}
