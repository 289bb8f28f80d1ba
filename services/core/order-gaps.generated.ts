// Generated from schemas/ by `make generate`. Do not edit.

/** A place in a start order, and in the request that it comes from, where an older agent reads less than today's. */
export type OrderGap =
  /** The agent lacks the field, and acts as if it had this value. */
  | { readonly path: readonly string[]; readonly default: unknown }
  /** The agent lacks this symbol, or this record of a union. */
  | { readonly path: readonly string[]; readonly unknown: string };

/** By order format. A format that is not here carries every start order whole. */
export const orderGaps = new Map<string, readonly OrderGap[]>([
  ["8a01e5e292b9a9b1",[{"path":["launch","upload"],"default":[]},{"path":["launch","outputs"],"default":[]},{"path":["launch","terminal"],"default":null},{"path":["launch","image"],"default":null},{"path":["launch","mounts"],"default":[]},{"path":["launch","health"],"default":null},{"path":["launch","signal"],"default":null},{"path":["onCutOff"],"default":null}]],
]);
