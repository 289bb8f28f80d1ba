import type { RequestView } from "../../api/types.js";
import { formatDuration } from "../../formats/units.js";

const mostRequests = 20;

/** What each request runs, where, and within which limits. Other users' commands come empty, and are left out. */
export function requestDetails(requests: readonly RequestView[]): string[] {
  const launched = requests.filter(({ spec }) => spec.launch !== null);
  const lines = launched.slice(0, mostRequests).flatMap((request) => {
    const command = request.spec.launch?.command.map(shellWord).join(" ");
    const facts = factsOf(request).filter(Boolean).join(", ");
    return command
      ? [`${request.id}: ${command}`, `${" ".repeat(request.id.length)}  ${facts}`]
      : `${request.id}: ${facts}`;
  });
  return launched.length > mostRequests
    ? [...lines, `and ${launched.length - mostRequests} more, which --yaml shows`]
    : lines;
}

function factsOf({ spec, service }: RequestView): (string | false)[] {
  const { launch, timeLimitMs, maxRunning, maxPerNode, maxPerRack, retries } = spec;
  return [
    `in ${launch?.cwd ?? "a work folder"}`,
    timeLimitMs === null ? "no timeLimit" : `timeLimit ${formatDuration(timeLimitMs)}`,
    ...Object.entries({ maxRunning, maxPerNode, maxPerRack }).map(([key, most]) => most !== null && `${key} ${most}`),
    `retries ${spec.service ? "always" : retries}`,
    `killGrace ${formatDuration(launch?.killGraceMs ?? 0)}`,
    service !== null && `${service.healthy} healthy`,
    service?.superseded === true && "superseded",
  ];
}

function shellWord(word: string): string {
  return /^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`;
}
