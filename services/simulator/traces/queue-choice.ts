import type { QueueSpec } from "../../core/messages.generated.js";

/** The queues for a simulation: open to all, since neither traces nor the log say what groups a user is in. */
export function openQueues(specs: readonly QueueSpec[], strategy: string | undefined): QueueSpec[] {
  return specs.map((spec) => ({ ...spec, submit: null, strategy: strategy ?? spec.strategy }));
}

/** Finds the leaf with a path, or else the only leaf with its last name. Null if there is none. */
export function leafFinder(specs: readonly QueueSpec[]): (name: string) => string | null {
  const parents = new Set(specs.map(({ path }) => path.slice(0, path.lastIndexOf("."))));
  const paths = new Set<string>();
  const byName = new Map<string, string | null>();
  for (const { path } of specs) {
    if (parents.has(path)) continue;
    paths.add(path);
    byName.set(lastName(path), byName.has(lastName(path)) ? null : path);
  }
  return (name) => [name, `root.${name}`].find((path) => paths.has(path)) ?? byName.get(lastName(name)) ?? null;
}

export function lastName(path: string): string {
  return path.slice(path.lastIndexOf(".") + 1);
}
