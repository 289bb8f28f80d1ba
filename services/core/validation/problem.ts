/** What is wrong with a value, and where in it. The path has the names of the schema's fields. */
export interface Problem {
  readonly path: (string | number)[];
  readonly message: string;
}

/** As in `body.requests[2].count: must be at least 0, not -1`. */
export function describeProblem({ path, message }: Problem): string {
  const place = path.map((step, i) => (typeof step === "number" ? `[${step}]` : i === 0 ? step : `.${step}`)).join("");
  return place === "" ? message : `${place}: ${message}`;
}

export function problem(message: string, ...path: (string | number)[]): Problem {
  return { path, message };
}

/** A part's problem as a problem of the whole. Paths are built on the way out, so a valid value pays for none. */
export function at(step: string | number, inner: Problem | null): Problem | null {
  return inner === null ? null : problem(inner.message, step, ...inner.path);
}

export function listProblem<T>(items: readonly T[], limit: number, check: (item: T) => Problem | null): Problem | null {
  if (items.length > limit) return problem(`has ${items.length} entries, and the limit is ${limit}`);
  for (let index = 0; index < items.length; index++) {
    const found = check(items[index] as T);
    if (found !== null) return at(index, found);
  }
  return null;
}

/** The first item whose key an earlier one has. */
export function repeatProblem<T>(items: readonly T[], keyOf: (item: T) => string | number): Problem | null {
  if (items.length < 2) return null;
  const seen = new Set<string | number>();
  for (const [index, item] of items.entries()) {
    const key = keyOf(item);
    if (seen.has(key)) return problem(`${quote(key)} appears more than once`, index);
    seen.add(key);
  }
  return null;
}

/** A list of distinct values. */
export function setProblem<T extends string | number>(
  items: readonly T[],
  limit: number,
  check: (item: T) => Problem | null,
): Problem | null {
  return listProblem(items, limit, check) ?? repeatProblem(items, (item) => item);
}

/** A user's value for a message: short, and with invisible characters spelled out. */
export function quote(value: string | number): string {
  if (typeof value === "number") return String(value);
  return JSON.stringify(value.length > 60 ? `${value.slice(0, 60)}...` : value).replace(
    /[^\p{L}\p{M}\p{N}\p{P}\p{S} ]/gu,
    (character) => `\\u{${character.codePointAt(0)?.toString(16)}}`,
  );
}
