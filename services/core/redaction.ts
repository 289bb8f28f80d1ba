import type { ApplicationRedacted, Launch, RedactedLife } from "./messages.generated.js";

/** What stands in place of erased text. */
export const redacted = "[redacted]";

export function redactedIds({ application, runs }: ApplicationRedacted): Set<string> {
  return new Set([application, ...runs]);
}

/** Tells one of the applications that have had an id from the others. */
export function lifeKey({ application, openedAtMs }: Omit<RedactedLife, "user">): string {
  return `${application} ${openedAtMs}`;
}

/** The fields of free text. Much of it quotes a command, a folder or an address. `value` is a held call's. */
const texts: ReadonlySet<string> = new Set(["message", "failure", "detail", "image", "value"]);

/**
 * An event, a request or a snapshot's record without its launches' content and its free text. It leaves all that a
 * replay depends on. It is the same object if there is nothing to erase.
 */
export function redact<Value>(value: Value): Value {
  if (typeof value !== "object" || value === null) return value;
  let copy: Record<string, unknown> | null = null;
  for (const [key, field] of Object.entries(value)) {
    const erased = redactField(key, field);
    if (erased === field) continue;
    copy ??= (Array.isArray(value) ? [...value] : { ...value }) as Record<string, unknown>;
    copy[key] = erased;
  }
  return (copy as Value | null) ?? value;
}

function redactField(key: string, field: unknown): unknown {
  if (typeof field === "string") return texts.has(key) && field !== "" ? redacted : field;
  if (field === null || (key !== "launch" && key !== "ownLaunch")) return redact(field);
  const erased = redactLaunch(field as Launch);
  return JSON.stringify(erased) === JSON.stringify(field) ? field : erased;
}

function redactLaunch(launch: Launch): Launch {
  const { upload, ports, outputAwaited, stdin, terminal, killGraceMs, signal, cwdOptional, image, health } = launch;
  // Each field is named, so that a new one does not compile until it is known whether it may stay.
  const erased: Launch = {
    ...{ upload, ports, outputAwaited, stdin, terminal, killGraceMs, signal, cwdOptional },
    command: [redacted],
    cwd: null,
    env: [],
    secrets: [],
    artifacts: [],
    outputs: [],
    mounts: [],
    image: image && redacted,
    health: health && { ...health, path: "/", command: health.command.length === 0 ? [] : [redacted] },
  };
  return { ...launch, ...erased };
}

export function isRedacted(launch: Launch | null): boolean {
  return launch?.command[0] === redacted;
}
