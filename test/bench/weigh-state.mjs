// The heap that a store's state takes in a service, nodes and all, per live container.
// Usage: node --expose-gc test/bench/weigh-state.mjs STORE [REVISION]
import { Allocator } from "../../dist/allocator/allocator.js";
import { defaultAllocatorSettings } from "../../dist/allocator/settings.js";
import { Leader } from "../../dist/committer/leader.js";
import { Replica } from "../../dist/committer/replica.js";
import { defaultCommitterSettings } from "../../dist/committer/settings.js";
import { replayState } from "../../dist/platform/log/snapshots.js";
import { openStore } from "../../dist/platform/store/open.js";

function heapBytes() {
  globalThis.gc();
  return process.memoryUsage().heapUsed;
}

const store = await openStore(process.argv[2], { create: false });
const empty = heapBytes();
const state = await replayState(store, { atMost: Number(process.argv[3] ?? Infinity) });
const follower = heapBytes();
const allocator = new Allocator({
  state,
  name: "a",
  seed: 1,
  partitionCount: 1,
  settings: defaultAllocatorSettings,
  algorithms: [],
});
const withAllocator = heapBytes();
const replica = new Replica(state, state.revision);
const options = {
  replica,
  name: "c",
  settings: defaultCommitterSettings,
  bus: null,
  partitionCount: () => 1,
  newId: () => "",
};
const leader = new Leader(options, { wallMs: 0, elapsedMs: 0 });
const withLeader = heapBytes();
await store.close();

const perContainer = (bytes) => Math.round(bytes / state.containers.size);
console.log(
  JSON.stringify({
    containers: leader.state.containers.size,
    nodes: allocator.state.nodes.size,
    follower: perContainer(follower - empty),
    allocator: perContainer(withAllocator - empty),
    committer: perContainer(follower - empty + withLeader - withAllocator),
  }),
);
