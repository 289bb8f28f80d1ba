/** A state that is built event by event, for tests of the allocator's parts. Sizes are in cores. */

import { evolve } from "../core/evolve/evolve.js";
import { anyImage } from "../core/images/support.js";
import { createState } from "../core/model/state.js";
import { nodeFilterOf } from "../core/placement/scheduling-class.js";
import { plainQueueSpec } from "../core/queues/tree.js";
import { applicationOpened, requestSpec } from "../core/snapshot/random-events.fixture.js";
import { Demand } from "./demand/demand.js";
import { NodeIndex } from "./node-index/node-index.js";
import { spread } from "./strategies/strategies.js";

export const percent = (value) => ({ percent: value, absolute: [] });

const cores = (count) => ({ cpuMilli: count * 1_000, memoryMiB: 0, gpuMilli: 0, named: [] });

export class Cluster {
  state = createState();
  demand = new Demand(this.state, 1);
  nodeIndex = new NodeIndex(this.state, () => this.demand.candidatesInUse);

  /** `nodes` gives each node's cores, and `queues` the settings by path below root. */
  constructor(nodes, queues = { default: {} }) {
    for (const [name, count] of Object.entries(nodes)) this.join(name, count);
    const specs = Object.entries(queues).map(([path, more]) => ({ ...plainQueueSpec(`root.${path}`), ...more }));
    this.apply({ type: "QueuesApplied", author: "operator", queues: specs });
  }

  apply(event) {
    const touch = ({ node }) => this.nodeIndex.touch(node);
    evolve(this.state, event, { granted: touch, ended: touch });
    if (event.node) this.nodeIndex.touch(this.state.nodes.get(event.node));
  }

  join(node, count, attributes = []) {
    const spec = {
      rack: "r1",
      host: node,
      url: null,
      images: anyImage,
      lacksGateway: false,
      pool: "default",
      capacity: cores(count),
      attributes,
    };
    this.apply({ type: "NodeJoined", node, incarnation: 1, spec });
  }

  /** Opens a master's application. */
  open(id, { user = "ann", queue = "default", priority = 0 } = {}) {
    const event = applicationOpened(id, { user, queue: `root.${queue}`, timeoutMs: 60_000 });
    this.apply({ ...event, settings: { ...event.settings, priority } });
  }

  /** Adds a request a second after the last, and returns its unit. The application is opened if need be. */
  ask(application, id, { size = 1, user, queue, ...more } = {}) {
    if (!this.state.applications.has(application)) this.open(application, { user, queue });
    this.state.clockMs += 1_000;
    this.apply({ type: "RequestsAdded", application, requests: [requestSpec(id, { size: cores(size), ...more })] });
    const request = this.state.applications.get(application).requests.get(id);
    this.demand.requestChanged(request);
    this.demand.update(0);
    return this.demand.memberOf(request).unit;
  }

  /** Grants one container on each of the nodes, a second apart, and returns their ids. */
  grant({ application, request }, ...nodes) {
    return nodes.map((node) => {
      this.state.clockMs += 1_000;
      const id = this.state.nextContainer;
      const containers = [{ id, index: request.nextIndex, node, gpus: [] }];
      const about = { application: application.id, request: request.spec.id };
      this.apply({ type: "ContainersGranted", ...about, containers, broke: [] });
      return id;
    });
  }

  /** Asks for one container on each of the nodes, and grants them. */
  run(application, nodes, more = {}) {
    return this.grant(this.ask(application, `r${this.state.nextOrdinal}`, { count: nodes.length, ...more }), ...nodes);
  }

  release(...containers) {
    this.apply({ type: "ContainersStopped", containers, reason: "RELEASED", message: "" });
  }

  candidatesOf({ request }, more = {}) {
    const shape = { size: request.size, filter: nodeFilterOf(request), racks: null, strategy: spread, seed: 0 };
    return this.nodeIndex.find({ ...shape, needs: "room", ...more });
  }

  /** As a pass does with a unit that finds no room. */
  block(...units) {
    for (const unit of units) {
      this.demand.sleep(unit, []);
      this.demand.backlog.add(unit, this.candidatesOf(unit));
    }
  }
}

export const idOf = (unit) => unit?.request.spec.id;
