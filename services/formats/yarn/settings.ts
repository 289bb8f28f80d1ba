import { InputError } from "../../core/errors.js";
import type { Fault } from "../faults.js";
import type { Property } from "./properties.js";

export const keyPrefix = "yarn.scheduler.capacity.";

export interface NotCarried extends Property {
  readonly reason: string;
}

/** The first that matches a key says why it was left. */
const reasons: readonly [RegExp, string][] = [
  [/accessible-node-labels\..*capacity$/, "the queue does not exist, or may not use this label"],
  [/mapping/, "a job names its queue and priority itself"],
  [/acl_administer|acl_application_max_priority/, "owners and operators administer; who may submit is in submit"],
  [/am-resource-percent/, "masters have no limit of their own"],
  [/maximum-applications|max-parallel-apps/, "queues limit resources, not the number of applications"],
  [/minimum-user-limit-percent|user-settings/, "order: fair shares a queue evenly among its users"],
  [/resource-calculator/, "shares are always dominant-resource shares"],
  [/locality|per-node-heartbeat/, "placement does not wait for heartbeats, and locality delays are times"],
  [/intra-queue-preemption/, "there is no preemption inside a queue"],
  [/priority$/, "priorities belong to applications and requests"],
  [/auto-create|auto-queue-creation|leaf-queue-template/, "queues are not created on demand"],
];

/** A file's properties. It remembers which were read, so that none can be dropped without a word. */
export class Settings {
  readonly faults: Fault[] = [];
  readonly #all: readonly Property[];
  /** The last of each key, as in Hadoop. */
  readonly #byKey: Map<string, Property>;
  readonly #carried = new Set<Property>();
  readonly #declined = new Map<Property, string>();

  constructor(properties: readonly Property[]) {
    this.#all = properties;
    this.#byKey = new Map(properties.map((property) => [property.key, property]));
  }

  /** Null if it is not set, or if it is wrong, which `faults` then says. Hadoop takes an empty value as not set. */
  take<T>(path: string, name: string, read: (value: string) => T): T | null {
    const property = this.#find(path, name);
    if (!property) return null;
    this.#carried.add(property);
    if (property.value === "") return null;
    try {
      return read(property.value.replace(/\$\{([^}]*)\}/g, (_, variable) => this.#variable(variable)));
    } catch (error) {
      if (!(error instanceof InputError)) throw error;
      this.fault(path, name, error.message);
      return null;
    }
  }

  has(path: string, name: string): boolean {
    return Boolean(this.#find(path, name)?.value);
  }

  /** The pattern's first group, from each key that it matches. */
  matches(pattern: RegExp): string[] {
    return this.#all.flatMap(({ key }) => pattern.exec(key)?.[1] ?? []);
  }

  /** For a setting that was taken and turns out to have no counterpart. */
  decline(path: string, name: string, reason: string): void {
    const property = this.#find(path, name);
    if (property) this.#declined.set(property, reason);
  }

  fault(path: string, name: string, message: string): void {
    this.faults.push({ line: this.#find(path, name)?.line ?? null, message: `${path}.${name}: ${message}` });
  }

  /** Those of a queue that exists are told apart from those of a queue that no list names. */
  notCarried(paths: ReadonlySet<string>): NotCarried[] {
    return this.#all.flatMap((property) => {
      const last = this.#byKey.get(property.key);
      if (last !== property) return [];
      const reason =
        this.#declined.get(property) ?? (this.#carried.has(property) ? null : whyLeft(property.key, paths));
      return reason === null ? [] : [{ ...property, reason }];
    });
  }

  /** Keys that are set twice with different values. */
  overridden(): string[] {
    return this.#all.flatMap(({ key, value, line }) => {
      const last = this.#byKey.get(key);
      return last && last.value !== value
        ? [`${key} on line ${line} is set again on line ${last.line}, which wins.`]
        : [];
    });
  }

  #find(path: string, name: string): Property | undefined {
    return this.#byKey.get(`${keyPrefix}${path}.${name}`);
  }

  #variable(name: string): string {
    const property = this.#byKey.get(name);
    if (!property) throw new InputError(`\${${name}} is not set in this file; write its value instead`);
    return property.value;
  }
}

function whyLeft(key: string, paths: ReadonlySet<string>): string {
  const known = reasons.find(([pattern]) => pattern.test(key));
  if (known) return known[1];
  if (!key.startsWith(keyPrefix)) return "not a setting of the CapacityScheduler";
  const owner = /^(root\..+)\.(capacity|maximum-capacity|queues|state)$/.exec(key.slice(keyPrefix.length))?.[1];
  return owner && !paths.has(owner) ? `no list of queues names ${owner}` : "it has no counterpart";
}
