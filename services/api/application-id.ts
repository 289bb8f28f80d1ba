/** An id that people can tell apart and type, such as `sweep-k3x9q0fz1m`. The seed is at least 13 hexadecimal digits. */
export function newApplicationId(name: string, seed: string): string {
  const words = name.toLowerCase().match(/[a-z0-9]+/g) ?? ["job"];
  const suffix = Number.parseInt(seed.slice(0, 13), 16).toString(36).padStart(10, "0").slice(-10);
  return `${words.join("-").slice(0, 32).replace(/-$/, "")}-${suffix}`;
}
