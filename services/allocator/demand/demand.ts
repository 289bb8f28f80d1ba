import { Agenda } from "../../core/heap.js";
import { type Container, firstOfGang, type LiveRequest, type State } from "../../core/state.js";
import { partitionOf } from "../../platform/bus/partition.js";
import { Shape } from "../node-index/node-index.js";
import { Backlog } from "./backlog.js";
import { createUnit, type Member, orderArrivals, type Unit, usesPlugIn } from "./units.js";

/** Things to sleep on, besides a shape, a tag counter, a queue, a node, an application or a request. */
export const wakeOn = {
  /** A node has joined, changed, or begun or ceased to take work. */
  nodes: {},
  /** Any container has ended. */
  freedRoom: {},
  /** A container with a hard constraint has ended. */
  guards: {},
  /** Anything has happened that could reorder the line or release held room. */
  line: {},
} as const;

/** All open demand, of every allocator. A blocked unit sleeps, and costs nothing, until something could help it. */
export class Demand {
  readonly awake = new Set<Unit>();
  /** The shapes that units sleep on. */
  readonly awaitedShapes = new Set<Shape>();
  /** A unit leaves it when it wakes. */
  readonly backlog: Backlog;
  readonly #state: State;
  readonly #partitionCount: number;
  readonly #members = new Map<LiveRequest, Member>();
  readonly #promotions = new Map<Container, Unit>();
  readonly #sleepers = new Map<object, Set<Unit>>();
  readonly #alarms = new Agenda<Unit>();
  readonly #changed = new Set<LiveRequest>();

  constructor(state: State, partitionCount: number) {
    this.#state = state;
    this.backlog = new Backlog(state);
    this.#partitionCount = partitionCount;
    for (const { waiting } of state.applications.values()) for (const request of waiting) this.requestChanged(request);
    for (const container of state.containers) if (container.promoting) this.containerChanged(container);
  }

  get nextAlarmMs(): number {
    return this.#alarms.nextMs;
  }

  memberOf(request: LiveRequest): Member | undefined {
    return this.#members.get(request);
  }

  has(unit: Unit): boolean {
    if (unit.promotion !== null) return this.#promotions.get(unit.promotion) === unit;
    return unit.members.some((member) => this.#members.get(member.request) === member);
  }

  requestChanged(request: LiveRequest): void {
    this.#changed.add(request);
  }

  containerChanged(container: Container): void {
    if (!container.promoting && this.#promotions.size === 0) return;
    const known = this.#promotions.get(container);
    const waits = container.promoting && container.stopping === null && this.#state.containers.has(container.id);
    if (waits) {
      const unit = known ?? this.#createUnit(container.request, container);
      if (known === undefined) unit.members.push({ unit, request: container.request, pending: 0, conflicts: 0 });
      this.#promotions.set(container, unit);
      this.wakeUnit(unit);
    } else if (known !== undefined) {
      this.#promotions.delete(container);
      this.#remove(known);
    }
  }

  /** Brings the units in line with the requests that have changed, and wakes those whose time has come. */
  update(nowMs: number): void {
    const arrivals: Member[] = [];
    let groups: Map<LiveRequest | string, Unit> | undefined;
    for (const request of this.#changed) {
      const member = this.#members.get(request);
      if (member !== undefined) {
        if (request.open === 0 && member.pending === 0) this.#members.delete(request);
        if (this.has(member.unit)) this.wakeUnit(member.unit);
        else this.#remove(member.unit);
      } else if (request.open > 0) {
        const group = request.gang
          ? firstOfGang(request)
          : usesPlugIn(request) && `${request.sentWith} ${request.spec.algorithm}`;
        const unit = (group && groups?.get(group)) || this.#createUnit(firstOfGang(request), null);
        if (group) groups = (groups ?? new Map()).set(group, unit);
        const arrival = { unit, request, pending: 0, conflicts: 0 };
        unit.members.push(arrival);
        unit.priority = Math.max(unit.priority, request.spec.priority);
        arrivals.push(arrival);
        this.#members.set(request, arrival);
        this.awake.add(unit);
      }
    }
    this.#changed.clear();
    orderArrivals(this.#state, arrivals);
    for (let unit = this.#alarms.take(nowMs); unit !== undefined; unit = this.#alarms.take(nowMs)) this.wakeUnit(unit);
  }

  /** A change to one of its own requests always wakes it. */
  sleep(unit: Unit, keys: readonly object[], untilMs = Infinity): void {
    this.#remove(unit);
    unit.asleepOn = keys;
    this.#alarms.set(unit, untilMs);
    for (const key of keys) {
      const sleepers = this.#sleepers.get(key);
      if (sleepers !== undefined) sleepers.add(unit);
      else this.#sleepers.set(key, new Set<Unit>().add(unit));
      if (key instanceof Shape) this.awaitedShapes.add(key);
    }
  }

  wake(key: object): void {
    if (this.#sleepers.size === 0) return;
    for (const unit of this.#sleepers.get(key) ?? []) this.wakeUnit(unit);
  }

  wakeAll(): void {
    for (const { unit } of this.#members.values()) this.wakeUnit(unit);
    for (const unit of this.#promotions.values()) this.wakeUnit(unit);
  }

  wakeUnit(unit: Unit): void {
    if (unit.asleepOn !== null) this.#remove(unit);
    this.awake.add(unit);
  }

  #createUnit(request: LiveRequest, promotion: Container | null): Unit {
    return createUnit(request, partitionOf(request.application.id, this.#partitionCount), promotion);
  }

  #remove(unit: Unit): void {
    if (this.awake.delete(unit) || unit.asleepOn === null) return;
    for (const key of unit.asleepOn) {
      const sleepers = this.#sleepers.get(key);
      if (!sleepers?.delete(unit) || sleepers.size > 0) continue;
      this.#sleepers.delete(key);
      if (key instanceof Shape) this.awaitedShapes.delete(key);
    }
    unit.asleepOn = null;
    this.#alarms.set(unit, Infinity);
    this.backlog.delete(unit);
  }
}
