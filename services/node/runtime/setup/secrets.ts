import { readFile, stat } from "node:fs/promises";
import { join } from "node:path";

const secretBytesLimit = 64 * 1024;

/** The secret `name` of a user is the file `folder/user/name`, less the line ending that an editor adds. */
export async function readSecret(folder: string | undefined, user: string, name: string): Promise<string> {
  if (folder === undefined) throw new Error(`it needs the secret ${name}, but this node was started without --secrets`);
  const value = await findSecret(folder, user, name);
  if (value === null) throw new Error(`this node has no secret named ${name} for the user ${user}`);
  return value;
}

/** Null if the user has none of that name. */
export async function findSecret(folder: string | undefined, user: string, name: string): Promise<string | null> {
  if (folder === undefined || ![user, name].every(isFileName)) return null;
  const path = join(folder, user, name);
  const status = await stat(path).catch(() => null);
  if (!status?.isFile()) return null;
  if (status.size > secretBytesLimit) throw new Error(`the secret ${name} is longer than ${secretBytesLimit} bytes`);
  const text = new TextDecoder().decode(await readFile(path));
  if (/[\0\ufffd]/.test(text)) throw new Error(`the secret ${name} is not UTF-8 text`);
  return text.replace(/\r?\n$/, "");
}

function isFileName(name: string): boolean {
  return name !== "" && name !== "." && name !== ".." && !name.includes("/");
}
