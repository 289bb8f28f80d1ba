import { limits } from "../limits.js";
import type { Artifact, HealthCheck, Launch, SecretVariable, Terminal, Variable } from "../messages.generated.js";
import { imageProblem, mountsProblem } from "./images.js";
import { at, listProblem, type Problem, problem, quote, repeatProblem } from "./problem.js";
import { nameOf } from "./resources.js";
import { durationProblem, idProblem, integerProblem, lengthProblem, patternProblem, urlProblem } from "./values.js";

/** The number of variables is bounded by the size of the call that carries them. */
const unlimited = Number.POSITIVE_INFINITY;

export function launchProblem(launch: Launch): Problem | null {
  return (
    at("command", launch.image !== null && launch.command.length === 0 ? null : commandProblem(launch.command)) ??
    at("image", imageProblem(launch)) ??
    at("mounts", mountsProblem(launch)) ??
    at("cwd", launch.cwd === null ? null : cwdProblem(launch.cwd)) ??
    at("env", listProblem(launch.env, unlimited, variableProblem) ?? repeatProblem(launch.env, nameOf)) ??
    at("secrets", launch.secrets.length === 0 ? null : secretsProblem(launch)) ??
    at("artifacts", listProblem(launch.artifacts, limits.artifacts, artifactProblem)) ??
    at("upload", launch.upload.length === 0 ? null : uploadProblem(launch)) ??
    at("outputs", listProblem(launch.outputs, limits.outputPatterns, outputProblem)) ??
    at("ports", listProblem(launch.ports, limits.ports, portNameProblem) ?? repeatProblem(launch.ports, portKey)) ??
    at("health", launch.health === null ? null : healthProblem(launch.health, launch.ports)) ??
    at("signal", at("beforeLimitMs", durationProblem(launch.signal?.beforeLimitMs ?? null, 1))) ??
    at("terminal", launch.terminal ? terminalProblem(launch.terminal, launch) : null) ??
    at("killGraceMs", durationProblem(launch.killGraceMs, 0))
  );
}

export function portNameProblem(name: string): Problem | null {
  const rule = "use ASCII letters, digits, _ and -, and start with a letter";
  return patternProblem(name, limits.idLength, /^[A-Za-z][A-Za-z0-9_-]*$/, rule);
}

/** Ports whose names give the same variable are the same port. */
function portKey(name: string): string {
  return `HEDDLE_PORT_${name.toUpperCase().replaceAll("-", "_")}`;
}

function healthProblem(check: HealthCheck, ports: readonly string[]): Problem | null {
  const { port, path, command } = check;
  if ((port === null) === (command.length === 0)) return problem("needs either a port or a command");
  if (port !== null && !ports.includes(port)) {
    return problem(`${quote(port)} is not among the request's ports: ${ports.join(", ") || "it has none"}`, "port");
  }
  if (port === null && path !== "/") return problem("goes with a port, not with a command", "path");
  return (
    at("path", patternProblem(path, limits.pathLength, /^\/[!-~]*$/, "start with /, and use ASCII without spaces")) ??
    at("command", port === null ? commandProblem(command) : null) ??
    at("everyMs", durationProblem(check.everyMs, limits.shortestHealthIntervalMs)) ??
    at("timeoutMs", durationProblem(check.timeoutMs, 1)) ??
    at("failures", integerProblem(check.failures, 1, limits.healthFailures)) ??
    at("startupMs", durationProblem(check.startupMs, 1))
  );
}

function commandProblem(command: readonly string[]): Problem | null {
  if (command.length === 0 || command[0] === "") return problem("must start with the program to run");
  return listProblem(command, limits.arguments, argumentProblem);
}

/** The text is never quoted, since users put credentials in arguments and variables. */
function characterProblem(text: string): Problem | null {
  if (/\p{Surrogate}/u.test(text)) return problem("has half of a surrogate pair, which UTF-8 cannot hold");
  return text.includes("\0") ? problem("has a NUL character, which no process can be given") : null;
}

function argumentProblem(text: string): Problem | null {
  const bytes = Buffer.byteLength(text);
  if (bytes <= limits.argumentBytes) return characterProblem(text);
  return problem(`has ${bytes} bytes, and the limit is ${limits.argumentBytes}, the most that a process can be given`);
}

function cwdProblem(cwd: string): Problem | null {
  if (!cwd.startsWith("/")) return problem(`must be an absolute path, not ${quote(cwd)}`);
  return lengthProblem(cwd, limits.pathLength) ?? characterProblem(cwd);
}

/** The variables that tell every container what it is and what it was given. */
const setByNode =
  /^(CUDA_VISIBLE_DEVICES|HEDDLE_(APPLICATION|REQUEST|ROLE|CONTAINER|NODE|INDEX|COUNT|ATTEMPT|CPU|MEMORY_MIB|WORK_FOLDER|PROCESS_MARK|MASTER_(URL|TOKEN)|GANG_(SIZE|RANK|HOSTS|HOSTS_FILE|PORT)))$/;

/** Wider than a shell's rule, because programs do read variables such as spring.profiles.active. */
function variableNameProblem(name: string): Problem | null {
  if (setByNode.test(name)) return problem(`${quote(name)} is set by the node, and cannot be given another value`);
  return patternProblem(name, limits.nameLength, /^[!-<>-~]+$/, "use printable ASCII without spaces or =");
}

function variableProblem({ name, value }: Variable): Problem | null {
  return at("name", variableNameProblem(name)) ?? at("value", argumentProblem(`${name}=${value}`));
}

function secretsProblem({ env, secrets }: Launch): Problem | null {
  const plain = new Set(env.map(nameOf));
  const secretProblem = ({ name, secret }: SecretVariable): Problem | null =>
    at("name", plain.has(name) ? problem(`${quote(name)} is also set in env`) : variableNameProblem(name)) ??
    at("secret", idProblem(secret));
  return listProblem(secrets, unlimited, secretProblem) ?? repeatProblem(secrets, nameOf);
}

function artifactProblem({ url, sha256 }: Artifact): Problem | null {
  return (
    at("url", urlProblem(url)) ??
    (/^[0-9a-f]{64}$/i.test(sha256) ? null : problem("must be 64 hexadecimal digits, as sha256sum prints", "sha256"))
  );
}

function uploadProblem({ upload, cwd }: Launch): Problem | null {
  if (cwd !== null) return problem("cannot go with cwd, because the container runs in its copy of the upload");
  const rule = "must be the SHA-256 of an archive that a gateway has; only the heddle command can send a folder";
  return listProblem(upload, limits.uploadArchives, (sha256) => (/^[0-9a-f]{64}$/.test(sha256) ? null : problem(rule)));
}

function outputProblem(pattern: string): Problem | null {
  if (pattern.trim() === "") return problem("is empty");
  if (pattern.length > limits.pathLength) return lengthProblem(pattern, limits.pathLength);
  if (pattern.startsWith("/") || pattern.startsWith("~/") || pattern.split("/").includes("..")) {
    return problem(`${quote(pattern)} leads out of the folder where the container runs; write it as results/*.csv`);
  }
  if (/\{.*,/.test(pattern))
    return problem(`${quote(pattern)} has braces, which are not expanded; give each pattern by itself`);
  return characterProblem(pattern);
}

function terminalProblem({ term, rows, columns }: Terminal, { stdin, command }: Launch): Problem | null {
  if (!stdin || command.length === 0) return problem("needs stdin and a command");
  return (
    at("term", /^[\w.+-]{1,64}$/.test(term) ? null : problem("must be a terminal's type, such as xterm")) ??
    at("rows", integerProblem(rows, 1, limits.terminalSide)) ??
    at("columns", integerProblem(columns, 1, limits.terminalSide))
  );
}
