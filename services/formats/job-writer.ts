import { isDeepStrictEqual } from "node:util";
import { stringify } from "yaml";
import { completeLaunch, completeRequest, completeSettings } from "../core/defaults.generated.js";
import type { ApplicationSettings, Request } from "../core/messages.generated.js";
import { formatDuration, formatMemory } from "./units.js";

type Entry = Record<string, unknown>;

/** The job file that `readJobFile` turns back into this job. What is at its default is left out. */
export function formatJobFile(settings: ApplicationSettings, requests: readonly Request[]): string {
  const plain = { ...settingsEntry(completeSettings({})), queue: "root.default" };
  const file = { ...differences(settingsEntry(settings), plain), requests: requests.map(requestKeys) };
  return stringify(file, { aliasDuplicateObjects: false, lineWidth: 0, blockQuote: false, defaultStringType: "PLAIN" });
}

/** By their keys in a job file, with the values that it would have. Those at their default are left out. */
export function requestKeys(request: Request): Entry {
  const plain = completeRequest({ id: "", launch: { command: [] } });
  return differences(requestEntry(request), requestEntry(plain));
}

function settingsEntry({ beginAtMs, overlap, rerunOf, runOf, ...same }: ApplicationSettings): Entry {
  const begin = beginAtMs > Date.now() ? new Date(beginAtMs).toISOString() : null;
  return { ...same, begin, overlap: overlap.toLowerCase() };
}

/** As in `toRequest`, a field with the name and type of a key needs no line here. */
function requestEntry(request: Request): Entry {
  const { id, role, count, size, launch, prefer, execution, service, retries, timeLimitMs, ...same } = request;
  const {
    command,
    env,
    secrets,
    health,
    signal,
    killGraceMs,
    outputAwaited,
    stdin,
    terminal,
    upload,
    mounts,
    ...sameInLaunch
  } = launch ?? completeLaunch({ command: [] });
  return {
    id,
    role: role === id ? null : role,
    count,
    cpu: size.cpuMilli / 1000,
    memory: formatMemory(size.memoryMiB),
    gpu: size.gpuMilli / 1000,
    resources: new Map(size.named.map(({ name, amount }) => [name, amount])),
    command,
    ...sameInLaunch,
    upload: upload.map((archive) => `sha256:${archive}`),
    mounts: mounts.map(({ source, target, readOnly }) => `${source}:${target}${readOnly ? ":ro" : ""}`),
    env: new Map(env.map(({ name, value }) => [name, value])),
    secrets: new Map(secrets.map(({ name, secret }) => [name, secret])),
    ...same,
    prefer: prefer && differences({ ...prefer, relax: prefer.relax.toLowerCase() }, { nodes: [], racks: [] }),
    execution: execution.toLowerCase(),
    onCutOff: same.onCutOff?.toLowerCase() ?? null,
    onNodeLost: same.onNodeLost.toLowerCase(),
    retries: service ? "always" : retries,
    health:
      health &&
      differences(
        {
          port: health.port,
          path: health.path,
          command: health.command,
          every: duration(health.everyMs),
          timeout: duration(health.timeoutMs),
          failures: health.failures,
          startup: duration(health.startupMs),
        },
        { port: null, path: "/", command: [], startup: null },
      ),
    signal:
      signal && differences({ name: signal.name, beforeLimit: duration(signal.beforeLimitMs) }, { beforeLimit: null }),
    timeLimit: duration(timeLimitMs),
    killGrace: duration(killGraceMs),
  };
}

function duration(ms: number | null): string | null {
  return ms === null ? null : formatDuration(ms);
}

function differences(entry: Entry, plain: Entry): Entry {
  return Object.fromEntries(Object.entries(entry).filter(([key, value]) => !isDeepStrictEqual(value, plain[key])));
}
