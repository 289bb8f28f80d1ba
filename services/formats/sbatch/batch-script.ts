/** Turns a Slurm batch script into a job of one request, whose containers run start.sh. */
import { readFileSync } from "node:fs";
import { basename, resolve } from "node:path";
import { completeSettings } from "../../core/defaults.generated.js";
import { InputError } from "../../core/errors.js";
import { limits } from "../../core/limits.js";
import { printable } from "../faults.js";
import { type Job, jobMistakes } from "../job-file.js";
import { toRequest } from "../request-entry.js";
import { parseBegin } from "../times.js";
import { allocationOf } from "./allocation.js";
import { Directives } from "./directives.js";
import { exportedVariables, slurmVariables, type Variables } from "./environment.js";
import type { OptionName } from "./options.js";
import { fileNameWord, parseArray, parseDependencies, parseTimeLimit } from "./values.js";

export interface Submitter {
  readonly folder: string;
  readonly host: string;
  readonly variables: Variables;
  readonly nowMs: number;
}

/** The script travels in one variable. */
const mostScriptBytes = limits.argumentBytes - "BATCH_SCRIPT=".length;

const optionByKey = new Map<unknown, OptionName>([
  ["name", "job-name"],
  ["queue", "partition"],
  ["after", "dependency"],
  ["afterAny", "dependency"],
  ["timeLimit", "time"],
  ["indexes", "array"],
  ["resources", "gres"],
  ["cwd", "chdir"],
]);

/** An `InputError` has one line for each mistake, with the file, the line and the cause. So has `notes`. */
export function readBatchScript(
  fileText: string,
  fileName: string,
  scriptArguments: readonly string[],
  submitter: Submitter,
): Job & { notes: string[] } {
  if (fileText.includes("\0")) throw new InputError(`${fileName}: this is not UTF-8 text; save it as UTF-8`);
  if (Buffer.byteLength(fileText) > mostScriptBytes) {
    throw new InputError(`${fileName}: a batch script can have at most ${mostScriptBytes} bytes`);
  }
  const script = fileText.replace(/\r\n?/g, "\n");
  const directives = new Directives(script, fileName);
  const allocation = allocationOf(directives);
  const array = directives.read("array", parseArray);
  const isGang = allocation.nodes > 1;
  if (array && isGang) directives.refuse("array", "an array of jobs on several nodes cannot be honoured");
  if (directives.text("partition")?.includes(",")) directives.refuse("partition", "name one, which is a queue here");

  const name = directives.text("job-name") ?? (fileName === "-" ? "sbatch" : basename(fileName));
  const settings = completeSettings({
    name,
    queue: directives.text("partition"),
    ...directives.read("dependency", parseDependencies),
    beginAtMs: directives.read("begin", (text) => parseBegin(beginWords(text), submitter.nowMs, true)),
  });
  const timeLimit = directives.read("time", parseTimeLimit);
  const exported = exportedVariables(directives, script, submitter.variables);
  const streams = streamVariables(directives, array !== undefined);
  directives.demandNoFaults();

  const variables: Variables = {
    ...exported,
    ...slurmVariables(directives, allocation, array),
    SLURM_JOB_NAME: name,
    SLURM_JOB_USER: submitter.variables.USER ?? submitter.variables.LOGNAME,
    SLURM_SUBMIT_DIR: submitter.folder,
    SLURM_SUBMIT_HOST: submitter.host,
    ...streams,
    BATCH_START: shellProgram("start.sh"),
    BATCH_SRUN: shellProgram("srun.sh"),
    BATCH_SCRIPT: script,
  };
  const entry = {
    id: "batch",
    ...allocation.entry,
    ...(isGang && { count: allocation.nodes, gang: "batch", maxPerNode: 1 }),
    ...(array && { indexes: array.indexes.toString(), maxRunning: array.maxRunning }),
    timeLimit,
    cwd: resolve(submitter.folder, directives.text("chdir") ?? "."),
    env: Object.entries(variables).filter((pair): pair is [string, string] => pair[1] !== undefined),
  };
  const command = ["/bin/sh", "-c", 'eval "$BATCH_START"', basename(fileName), ...scriptArguments];
  const job = { settings, requests: [toRequest(entry, command)] };

  for (const { path, message } of jobMistakes(job)) {
    const key = path[path[0] === "requests" ? 2 : 0];
    const option = optionByKey.get(key);
    if (option) directives.refuse(option, message);
    else directives.refuseAt(null, key === undefined ? message : `${key}: ${message}`);
  }
  directives.demandNoFaults();
  const notes = directives.notes.map(({ line, message }) => `${fileName}${line ? `:${line}` : ""}: ${message}`);
  return { ...job, notes: notes.map(printable) };
}

function streamVariables(directives: Directives, isArray: boolean): Variables {
  if (!/^(append|truncate)?$/.test(directives.text("open-mode") ?? "")) {
    directives.refuse("open-mode", "expected append or truncate");
  }
  return {
    BATCH_OUTPUT: fileNameWord(directives.text("output") ?? (isArray ? "slurm-%A_%a.out" : "slurm-%j.out")),
    BATCH_ERROR: directives.read("error", fileNameWord),
    BATCH_INPUT: directives.read("input", fileNameWord),
    BATCH_OPEN_MODE: directives.text("open-mode"),
  };
}

/** Slurm's ways to say a time, as `--begin` takes them. */
function beginWords(text: string): string {
  const named = { now: "in 0s", midnight: "00:00", noon: "12:00" }[text];
  return named ?? text.replace(/^now\+(\d+)$/, "in $1s").replace(/^now\+/, "in ");
}

/** Without its comments, which would be in the log once for each job. */
function shellProgram(name: string): string {
  return readFileSync(new URL(name, import.meta.url), "utf8").replace(/^ *(#(?!!).*)?\n/gm, "");
}
