import { readdirSync } from "node:fs";
import type { Format, Versions } from "./codec.js";
import { lazy } from "./lazy.js";
import {
  type Definitions,
  definitionsIn,
  type MessageName,
  readJson,
  resolvedSchema,
  schemaFolder,
} from "./schemas.js";

/** The schemas as a release had them: a folder of schemas/released/. */
export interface Release {
  readonly version: string;
  /** By message. */
  readonly fingerprints: Readonly<Record<string, { readonly file: string; readonly fingerprint: string }>>;
  /** Read on first use, which in a cluster of one version never comes. */
  definitions(): Definitions;
}

/** Puts 0.9.0 before 0.10.0. */
function byNumbers(a: string, b: string): number {
  const [left, right] = [a.split("."), b.split(".")];
  return left.map((part, i) => Number(part) - Number(right[i])).find((difference) => difference !== 0) ?? 0;
}

/** Oldest first. */
export const releases = lazy((): readonly Release[] =>
  readdirSync(new URL("released/", schemaFolder))
    .sort(byNumbers)
    .map((version) => {
      const folder = new URL(`released/${version}/`, schemaFolder);
      const fingerprints = readJson<Release["fingerprints"]>(folder, "fingerprints.json");
      const definitions = lazy(() =>
        definitionsIn(Object.values(fingerprints).map(({ file }) => readJson(folder, file))),
      );
      return { version, fingerprints, definitions };
    }),
);

export function releasedSchemas(message: string): Versions {
  return new Map(
    releases().flatMap(({ fingerprints, definitions }) => {
      const fingerprint = fingerprints[message]?.fingerprint;
      return fingerprint === undefined ? [] : [[fingerprint, () => resolvedSchema(message, definitions())] as const];
    }),
  );
}

/**
 * The format in which the sender of a message reads the answers: that of the release whose schema it wrote in. Where
 * several releases, or today's schemas, share that one, they share the answer's too: `make generate` sees to it.
 */
export function answerFormats(sent: MessageName, answer: MessageName): ReadonlyMap<Format, Format> {
  return new Map(
    releases().flatMap(({ fingerprints: { [sent]: question, [answer]: reply } }) =>
      question && reply ? [[question.fingerprint, reply.fingerprint] as const] : [],
    ),
  );
}

/** Of two formats of one message, the one that both readers can use: a release reads those of all before it. */
export function olderFormat(message: MessageName, a: Format, b: Format): Format {
  if (a === b) return a;
  const released = releases().map(({ fingerprints }) => fingerprints[message]?.fingerprint);
  return released.find((format) => format === a || format === b) ?? a;
}
