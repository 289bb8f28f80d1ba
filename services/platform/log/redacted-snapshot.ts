import { idOfTombstone } from "../../core/evolve/tombstones.js";
import { redact } from "../../core/redaction.js";
import type { Saved } from "../../core/snapshot/records.js";
import type { Store } from "../store/store.js";
import { decodeRecords, encodeRecords } from "./snapshot-file.js";

/**
 * The snapshot without what these applications have in it, or null if they have nothing there. It is changed record by
 * record, because a checkpoint cannot be made again from the log.
 */
export async function redactSnapshot(store: Store, revision: number, ids: ReadonlySet<string>): Promise<Buffer | null> {
  const records: Saved[] = [];
  const requests = new Set<number>();
  let changed = false;
  const erase = <Value>(value: Value, isTheirs: boolean): Value => {
    const erased = isTheirs ? redact(value) : value;
    changed ||= erased !== value;
    return erased;
  };
  const redactRecord = (record: Saved): Saved => {
    switch (record.type) {
      case "SavedApplication":
        return erase(record, ids.has(record.id));
      case "SavedTombstone":
        return erase(record, ids.has(idOfTombstone(record.id)));
      case "SavedNotice":
        return erase(record, ids.has(record.application));
      case "SavedRequest":
        if (ids.has(record.application)) requests.add(record.ordinal);
        return erase(record, ids.has(record.application));
      case "SavedGang":
        return erase(
          record,
          record.requests.some((ordinal) => requests.has(ordinal)),
        );
      case "SavedContainers":
        return { ...record, containers: record.containers.map((each) => erase(each, requests.has(each.request))) };
      case "SavedHeldCall":
        return erase(record, ids.has(record.call.key ?? ""));
      default:
        return record;
    }
  };
  await decodeRecords(store.readSnapshot(revision), (record) => records.push(redactRecord(record)));
  return changed ? encodeRecords(records) : null;
}
