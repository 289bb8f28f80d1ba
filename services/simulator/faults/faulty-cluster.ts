import { type CommitterSettings, defaultCommitterSettings } from "../../committer/settings.js";
import { AllocatorHost } from "./allocator-host.js";
import { CommitterHost } from "./committer-host.js";
import { FaultyBroker } from "./faulty-broker.js";
import { FaultyStore } from "./faulty-store.js";
import { Groups } from "./groups.js";
import { Machine } from "./machine.js";
import type { MasterHost } from "./master-host.js";
import type { Surroundings } from "./surroundings.js";
import { Users } from "./users.js";
import { Witness } from "./witness.js";
import { inventNodes } from "./workload.js";
import type { World } from "./world.js";

/** Every party of one run. */
export class FaultyCluster implements Surroundings {
  readonly world: World;
  readonly broker: FaultyBroker;
  readonly store: FaultyStore;
  readonly witness: Witness;
  readonly settings: CommitterSettings;
  readonly committers: readonly CommitterHost[];
  readonly allocators: readonly AllocatorHost[];
  readonly machines: readonly Machine[];
  readonly masters: MasterHost[] = [];
  readonly groups: Groups;
  readonly users: Users;

  constructor(world: World) {
    const { dice } = world;
    const names = (kind: string): string[] => Array.from({ length: dice.between(1, 3) }, (_, i) => `${kind}${i + 1}`);
    this.world = world;
    this.broker = new FaultyBroker(world);
    this.groups = new Groups(world, this.broker);
    this.store = new FaultyStore(world);
    this.witness = new Witness(world);
    this.store.onAppended = (batch) => this.witness.appended(batch);
    // Short, so that a run of half a minute has nodes that are lost and victims that are ended.
    this.settings = {
      ...defaultCommitterSettings,
      nodeTimeoutMs: 6_000,
      preemptionWarningMs: dice.pick([200, 1_500]),
      localGrantCap: dice.pick([6, 1_000]),
    };
    this.committers = names("committer").map((name) => new CommitterHost(this, name, this.settings));
    this.allocators = names("allocator").map((name) => new AllocatorHost(this, name));
    this.machines = [...inventNodes(dice)].map(([name, spec]) => new Machine(this, name, spec));
    this.users = new Users(this);
  }
}
