import { type CommitterSettings, defaultCommitterSettings } from "../../services/committer/settings.js";
import { AllocatorHost } from "./allocator-host.js";
import { CommitterHost } from "./committer-host.js";
import { FaultyBroker } from "./faulty-broker.js";
import { FaultyStore } from "./faulty-store.js";
import { GroupCoordinator } from "./group-coordinator.js";
import type { Infrastructure } from "./infrastructure.js";
import { Machine } from "./machine.js";
import type { MasterHost } from "./master-host.js";
import { Oracle } from "./oracle.js";
import { Users } from "./users.js";
import { randomNodes } from "./workload.js";
import type { World } from "./world.js";

/** Every simulated service, machine and client of one run. */
export class FaultyCluster implements Infrastructure {
  readonly world: World;
  readonly broker: FaultyBroker;
  readonly store: FaultyStore;
  readonly oracle: Oracle;
  readonly settings: CommitterSettings;
  readonly committers: readonly CommitterHost[];
  readonly allocators: readonly AllocatorHost[];
  readonly machines: readonly Machine[];
  readonly masters: MasterHost[] = [];
  readonly groups: GroupCoordinator;
  readonly users: Users;

  constructor(world: World) {
    const { random } = world;
    const names = (kind: string): string[] => Array.from({ length: random.between(1, 3) }, (_, i) => `${kind}${i + 1}`);
    this.world = world;
    this.broker = new FaultyBroker(world);
    this.groups = new GroupCoordinator(world, this.broker);
    this.store = new FaultyStore(world);
    this.oracle = new Oracle(world);
    this.store.onAppended = (batch, writer) => this.oracle.appended(batch, writer);
    // Short, so that a run of half a minute has nodes that are lost and victims that are ended.
    this.settings = {
      ...defaultCommitterSettings,
      nodeTimeoutMs: 6_000,
      preemptionWarningMs: random.pick([200, 1_500]),
      localGrantCap: random.pick([6, 1_000]),
    };
    this.committers = names("committer").map((name) => new CommitterHost(this, name, this.settings));
    this.allocators = names("allocator").map((name) => new AllocatorHost(this, name));
    this.machines = [...randomNodes(random)].map(([name, spec]) => new Machine(this, name, spec));
    this.users = new Users(this);
  }
}
