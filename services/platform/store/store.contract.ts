import { createHash, randomBytes, randomUUID } from "node:crypto";
import { describe, expect, onTestFinished, test } from "vitest";
import { pageBatches, partBytes } from "./layout.js";

/** A store does not look inside a batch, so any bytes will do. */
export function anyBatch(revision, size = 40) {
  const bytes = randomBytes(size);
  return { revision, id: randomUUID(), hash: createHash("sha256").update(bytes).digest(), bytes };
}

export async function collect(iterable) {
  const items = [];
  for await (const item of iterable) items.push(item);
  return items;
}

/** Large buffers are slow to compare element by element, and to print. */
const digest = (bytes) => createHash("sha256").update(bytes).digest("hex");
const summary = (batch) => `${batch.revision} ${batch.id} ${batch.hash.toString("hex")} ${digest(batch.bytes)}`;
const snapshotOf = async (store, revision) => Buffer.concat(await collect(store.readSnapshot(revision)));

async function appendAll(store, count, size) {
  const batches = Array.from({ length: count }, (_, index) => anyBatch(index + 1, size));
  for (const batch of batches) expect(await store.append(batch)).toBe("appended");
  return batches;
}

/** `newPlace` gives a function that opens one and the same new store each time it is called. */
export function describeStore(name, newPlace) {
  async function connections(count) {
    const open = await newPlace();
    const stores = await Promise.all(Array.from({ length: count }, () => open()));
    onTestFinished(() => Promise.all(stores.map((store) => store.close())));
    return stores;
  }

  describe(`the store contract on ${name}`, () => {
    test("a new store is empty, even if several open it at once", async () => {
      for (const store of await connections(3)) {
        expect(await store.head()).toBeNull();
        expect(await collect(store.read(1))).toEqual([]);
        expect(await store.schemas()).toEqual(new Map());
        expect(await store.snapshotRevisions()).toEqual([]);
      }
    });

    test("what one connection appends, another reads from any revision", async () => {
      const [writer, reader] = await connections(2);
      const batches = await appendAll(writer, 3);
      await writer.close();
      expect(await reader.head()).toEqual(batches[2]);
      for (const from of [1, 2, 3, 4, 50]) expect(await collect(reader.read(from))).toEqual(batches.slice(from - 1));
    });

    test("an append that leaves a gap or takes a used revision is a conflict", async () => {
      const [store] = await connections(1);
      expect(await store.append(anyBatch(2))).toBe("conflict");
      const batches = await appendAll(store, 2);
      for (const revision of [1, 2, 4]) expect(await store.append(anyBatch(revision))).toBe("conflict");
      expect(await collect(store.read(1))).toEqual(batches);
    });

    test("of two writers at one revision exactly one wins, even with equal bytes", async () => {
      const writers = await connections(2);
      const winners = [];
      for (let revision = 1; revision <= 30; revision++) {
        const batch = anyBatch(revision);
        const rivals = [batch, { ...batch, id: randomUUID() }];
        const outcomes = await Promise.all(rivals.map((rival, i) => writers[(i + revision) % 2].append(rival)));
        expect(outcomes.toSorted()).toEqual(["appended", "conflict"]);
        winners.push(rivals[outcomes.indexOf("appended")]);
      }
      expect(await collect(writers[0].read(1))).toEqual(winners);
    });

    test("an append of unknown outcome can be repeated: at once, on another connection, or after others", async () => {
      const [first, second] = await connections(2);
      const batches = [anyBatch(1), anyBatch(2), anyBatch(3)];
      for (const batch of batches) {
        expect(await Promise.all([first.append(batch), second.append(batch)])).toEqual(["appended", "appended"]);
      }
      for (const batch of batches) expect(await second.append(batch)).toBe("appended");
      expect(await collect(first.read(1))).toEqual(batches);
    });

    test("a long log is read whole and in order", async () => {
      const [store] = await connections(1);
      const batches = await appendAll(store, pageBatches + 1, 8);
      expect((await collect(store.read(1))).map(summary)).toEqual(batches.map(summary));
    });

    test("a paused reader holds up no writer and has not fetched the whole log", async () => {
      const [store] = await connections(1);
      const batches = [...(await appendAll(store, 4, 512 * 1024))];
      const appendUpTo = async (count) => {
        while (batches.length < count) {
          batches.push(anyBatch(batches.length + 1, 32 * 1024));
          expect(await store.append(batches.at(-1))).toBe("appended");
        }
      };
      await appendUpTo(70);
      const seen = [];
      for await (const batch of store.read(1)) {
        // Only a reader that fetches as it goes can see what is appended after its first batch.
        if (seen.push(summary(batch)) === 1) await appendUpTo(72);
      }
      expect(seen).toEqual(batches.map(summary));
    });

    test("readers that stop early leave nothing open", async () => {
      const [store] = await connections(1);
      await appendAll(store, 3);
      for (let i = 0; i < 20; i++) await store.read(1)[Symbol.asyncIterator]().next();
      expect(await store.append(anyBatch(4))).toBe("appended");
    });

    test("the first schema kept under a fingerprint stays", async () => {
      const [first, second] = await connections(2);
      const text = `{"doc": "é'; DROP TABLE schemas; --"}`;
      await Promise.all([first.keepSchema("a", text), second.keepSchema("a", text), first.keepSchema("b", "{}")]);
      await second.keepSchema("a", "other");
      expect(Object.fromEntries(await first.schemas())).toEqual({ a: text, b: "{}" });
    });

    test("a snapshot larger than one append comes back whole", async () => {
      const [writer, reader] = await connections(2);
      const parts = [randomBytes(3), Buffer.alloc(0), randomBytes(10 * partBytes + 1), randomBytes(partBytes)];
      await writer.writeSnapshot(7, parts);
      expect(digest(await snapshotOf(reader, 7))).toBe(digest(Buffer.concat(parts)));
    });

    test("snapshots are listed newest first, replaced whole, and deleted", async () => {
      const [store] = await connections(1);
      for (const revision of [9, 100, 20])
        await store.writeSnapshot(revision, [Buffer.from("one"), Buffer.from("two")]);
      await store.writeSnapshot(20, [Buffer.from("new")]);
      expect(await store.snapshotRevisions()).toEqual([100, 20, 9]);
      expect(String(await snapshotOf(store, 20))).toBe("new");
      await store.deleteSnapshot(20);
      await store.deleteSnapshot(20);
      expect(await store.snapshotRevisions()).toEqual([100, 9]);
      await expect(snapshotOf(store, 20)).rejects.toThrow(/snapshot at revision 20/);
    });

    test("deleting the oldest batches leaves the rest, and the fence", async () => {
      const [first, second] = await connections(2);
      const batches = await appendAll(second, 6);
      for (const revision of [3, 5, 5, 2]) await first.deleteBefore(revision);
      await first.compact("space");
      expect((await collect(second.read(1))).map(summary)).toEqual(batches.slice(4).map(summary));
      for (const revision of [1, 4, 6, 8]) expect(await second.append(anyBatch(revision))).toBe("conflict");
      expect(await second.append(anyBatch(7))).toBe("appended");
      expect((await first.head()).revision).toBe(7);
    });

    test("only an empty store starts at a later revision", async () => {
      const [first, second] = await connections(2);
      expect(await second.head()).toBeNull();
      const batches = [anyBatch(40), anyBatch(41)];
      expect([await first.startAt(batches[0]), await first.startAt(batches[0])]).toEqual(["appended", "appended"]);
      expect(await second.append(batches[1])).toBe("appended");
      expect(await second.startAt(anyBatch(50))).toBe("conflict");
      expect(await second.append(anyBatch(1))).toBe("conflict");
      expect((await collect(second.read(1))).map(summary)).toEqual(batches.map(summary));
      expect(summary(await first.head())).toBe(summary(batches[1]));
    });

    test("rewritten batches keep their places and hashes, for a reader that is under way too", async () => {
      const [first, second] = await connections(2);
      const batches = await appendAll(second, 7);
      const change = ({ revision, hash }) => {
        if (revision === 3) return null;
        batches[revision - 1] = { ...anyBatch(revision), hash };
        return batches[revision - 1];
      };
      await first.rewrite([2, 3, 4], change);
      const read = [];
      for await (const batch of second.read(1)) {
        if (read.push(batch) > 1) continue;
        await first.rewrite([2, 5], change);
        await first.compact("erasure");
      }
      expect(read.map(summary)).toEqual(batches.map(summary));
      await first.deleteBefore(4);
      await first.rewrite([1, 4], change);
      batches.push(anyBatch(8));
      expect(await second.append(batches[7])).toBe("appended");
      expect((await collect(second.read(1))).map(summary)).toEqual(batches.slice(3).map(summary));
      await first.deleteBefore(7);
      expect((await collect(second.read(1))).map(summary)).toEqual(batches.slice(6).map(summary));
    });

    test("a compaction while a snapshot is being replaced leaves the old one or the new", async () => {
      const [first, second] = await connections(2);
      await first.writeSnapshot(5, [Buffer.from("old")]);
      async function* overtaken() {
        yield Buffer.from("new");
        await second.compact("erasure");
      }
      const expected = await first.writeSnapshot(5, overtaken()).then(
        () => "new",
        () => "old",
      );
      expect(String(await snapshotOf(second, 5))).toBe(expected);
    });

    test("an unfinished snapshot is not listed, and spoils no other of its revision", async () => {
      const [first, second] = await connections(2);
      async function* interrupted() {
        yield Buffer.from("half");
        expect(await second.snapshotRevisions()).toEqual([]);
        await second.writeSnapshot(5, [Buffer.from("whole")]);
        yield Buffer.from("more");
        throw new Error("the writer died");
      }
      await expect(first.writeSnapshot(5, interrupted())).rejects.toThrow("the writer died");
      expect(await first.snapshotRevisions()).toEqual([5]);
      expect(String(await snapshotOf(first, 5))).toBe("whole");
    });
  });
}
