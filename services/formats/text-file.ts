import { createReadStream } from "node:fs";
import { InputError } from "../core/errors.js";

/** Of a job, queue, scenario or XML file. */
export const largestFileBytes = 16 * 1024 * 1024;

const causes = new Map([
  ["ENOENT", "no such file"],
  ["EISDIR", "this is a folder, not a file"],
  ["EACCES", "you may not read this file"],
  ["ERR_ENCODING_INVALID_ENCODED_DATA", "this is not UTF-8 text; save it as UTF-8"],
]);

/** Reads a file that a user named. `-` is standard input. */
export async function readTextFile(path: string, mostBytes = largestFileBytes): Promise<string> {
  try {
    const chunks: Buffer[] = [];
    let sizeBytes = 0;
    for await (const chunk of path === "-" ? process.stdin : createReadStream(path)) {
      sizeBytes += chunk.length;
      if (sizeBytes > mostBytes) throw new Error(`the file is larger than ${mostBytes / 2 ** 20} MiB`);
      chunks.push(chunk);
    }
    return new TextDecoder("utf-8", { fatal: true }).decode(Buffer.concat(chunks));
  } catch (error) {
    const { code, message } = error as NodeJS.ErrnoException;
    throw new InputError(`${path}: ${causes.get(code ?? "") ?? message}`);
  }
}
