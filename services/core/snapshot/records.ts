import type { SnapshotRecord } from "../messages.generated.js";

/*
 * A snapshot is the state as a sequence of the records in schemas/snapshot.avsc. Saving and restoring copy every field
 * that they do not name, so a new field of the state is one of three things:
 *
 * - Plain data: add it to its record in the schema, under the same name and with a default. That is all.
 * - A set, a map or a reference: add it to the schema too, and convert it in save.ts and restore.ts.
 * - An index or sum that `evolve`'s functions rebuild: leave it out in save.ts.
 *
 * Until one of these is done, save.ts does not compile.
 */

export type Saved = SnapshotRecord["body"];

/** The names of the fields of `Value`, at any depth, that `Schema` has no place for. */
type Unsaved<Value, Schema> = Value extends readonly (infer Item)[]
  ? Unsaved<Item, Extract<Schema, readonly unknown[]>[number]>
  : Value extends object
    ? UnsavedFields<Value, Value extends { type: infer Tag } ? Extract<Schema, { type: Tag }> : NonNullable<Schema>>
    : never;

type UnsavedFields<Value, Schema> = {
  [Key in keyof Value]-?: Key extends keyof Schema ? Unsaved<Value[Key], Schema[Key]> : Key;
}[keyof Value];

/** Changes nothing, but compiles only if the schema has every field of the record. The encoder would drop the others. */
export function complete<Value extends Saved>(
  record: Value & ([Unsaved<Value, Saved>] extends [never] ? unknown : { addToSnapshotSchema: Unsaved<Value, Saved> }),
): Saved {
  return record;
}

/** Unlike `Object.assign`, this compiles only if each field has the type that it has in the state. */
export function restoreFields<Target extends object>(target: Target, fields: Partial<NoInfer<Target>>): Target {
  return Object.assign(target, fields);
}

/** A map is saved as a list of these. Avro's own maps take only strings as keys, and keep no order. */
interface Entry<Key, Value> {
  readonly key: Key;
  readonly value: Value;
}

export function entriesOf<Key, Value>(map: ReadonlyMap<Key, Value>): Entry<Key, Value>[] {
  return Array.from(map, ([key, value]) => ({ key, value: copyOf(value) }));
}

export function mapOf<Key, Value>(entries: readonly Entry<Key, Value>[]): Map<Key, Value> {
  return new Map(entries.map(({ key, value }) => [key, copyOf(value)]));
}

/** `evolve` changes some values in place, so records must not share them with a state. */
function copyOf<Value>(value: Value): Value {
  if (typeof value !== "object" || value === null) return value;
  return Array.isArray(value) ? (value.slice() as Value) : { ...value };
}
