/** How a resource is spoken of in the reasons for a wait. */

const builtIn = new Map([
  ["cpu", { noun: "CPUs", one: "CPU", few: "too few" }],
  ["memory", { noun: "memory", one: "memory", few: "too little" }],
  ["gpu", { noun: "GPUs", one: "GPU", few: "too few" }],
]);

export function nounFor(resource: string): string {
  return builtIn.get(resource)?.noun ?? resource;
}

/** Completes "3 nodes …", as do the next two. */
export function haveNone(resource: string): string {
  return `have no ${builtIn.get(resource)?.one ?? resource}`;
}

export function haveTooLittleInAll(resource: string): string {
  return `have ${builtIn.get(resource)?.few ?? "too little"} ${nounFor(resource)} in total`;
}

export function haveTooLittleFree(resource: string): string {
  return `have ${builtIn.get(resource)?.few ?? "too little"} free ${nounFor(resource)}`;
}
