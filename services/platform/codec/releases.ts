import { readdirSync } from "node:fs";
import type { Versions } from "./codec.js";
import { lazy } from "./lazy.js";
import { type Definitions, definitionsIn, readJson, resolvedSchema, schemaFolder } from "./schemas.js";

/** The schemas as a release had them: a folder of schemas/released/. */
export interface Release {
  readonly version: string;
  /** By message. */
  readonly fingerprints: Readonly<Record<string, { readonly file: string; readonly fingerprint: string }>>;
  /** Read on first use, which in a cluster of one version never comes. */
  definitions(): Definitions;
}

export const releases = lazy((): readonly Release[] =>
  readdirSync(new URL("released/", schemaFolder)).map((version) => {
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
