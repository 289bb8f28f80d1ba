import type { ApplicationRedacted } from "../../core/messages.generated.js";
import { redact, redacted, redactedIds } from "../../core/redaction.js";
import type { Projection } from "./projection.js";

const keys = `(SELECT key FROM applications
  WHERE id IN (SELECT value FROM json_each(:ids)) AND finishedRevision <= :revision)`;

/** Makes the rows what the redacted log gives. The file's free pages are then still to be erased, which `tidy` does. */
export function eraseApplications(projection: Projection, event: ApplicationRedacted, revision: number): void {
  const values = { ids: JSON.stringify([...redactedIds(event)]), revision };
  let changes = 0;
  const run = (sql: string, ...more: unknown[]): void => {
    changes += projection.statement(sql).run(...more).changes;
  };
  for (const [table, key] of [
    ["applications", "key"],
    ["containers", "application"],
    ["rejections", "application"],
  ]) {
    run(
      `UPDATE ${table} SET message = '${redacted}' WHERE ${key} IN ${keys} AND message NOT IN ('', '${redacted}')`,
      values,
    );
  }
  const specs = projection
    .statement(`SELECT specs.key, specs.spec, min(requests.key) AS request FROM requests JOIN specs ON specs.key = requests.spec
      WHERE application IN ${keys} GROUP BY specs.key`)
    .all(values) as { key: number; spec: string; request: number }[];
  for (const { key, spec, request } of specs) {
    const erased = JSON.stringify(redact(JSON.parse(spec)));
    if (erased === spec) continue;
    // Another application may share the spec. As for a changed request, the new one has a key that no first spec has.
    run("INSERT OR REPLACE INTO specs VALUES (?, ?)", -request, erased);
    run(`UPDATE requests SET spec = :erased WHERE spec = :key AND +application IN ${keys}`, {
      ...values,
      key,
      erased: -request,
    });
  }
  run("DELETE FROM specs WHERE NOT EXISTS (SELECT 1 FROM requests WHERE requests.spec = specs.key)");
  if (changes > 0) projection.statement("UPDATE progress SET unerased = unerased + 1").run();
}
