/**
 * All open requests, of every allocator, as units. A unit is awake until a pass has tried it. A blocked one then
 * sleeps, and costs nothing, until something happens that could help it.
 */

import { TimerQueue } from "../../core/collections/heap.js";
import { type Application, firstOfGang, type LiveRequest } from "../../core/model/applications.js";
import type { Container } from "../../core/model/containers.js";
import type { State } from "../../core/model/state.js";
import { partitionOf } from "../../platform/bus/partition.js";
import { CandidateSet, type NodeIndex } from "../node-index/node-index.js";
import { Backlog } from "./backlog.js";
import { createUnit, type Member, orderArrivals, type Unit, usesPlugIn } from "./units.js";
import type { WakeKey } from "./wake-keys.js";

export class Demand {
  readonly awake = new Set<Unit>();
  /** A unit leaves it when it wakes. */
  readonly backlog: Backlog;
  readonly #state: State;
  readonly #partitionCount: number;
  readonly #partitions = new WeakMap<Application, number>();
  readonly #members = new Map<LiveRequest, Member>();
  readonly #promotions = new Map<Container, Unit>();
  readonly #sleepers = new Map<WakeKey, Set<Unit>>();
  /** The candidate sets that units sleep on, each with the `gains` that the latest search of it had seen. */
  readonly #awaitedCandidates = new Map<CandidateSet, number>();
  readonly #alarms = new TimerQueue<Unit>();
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

  get hasSleepers(): boolean {
    return this.#sleepers.size > 0;
  }

  /** The index must keep these, however long nobody asks for them. */
  get candidatesInUse(): CandidateSet[] {
    return [
      ...this.#awaitedCandidates.keys(),
      ...[...this.backlog.buckets].flatMap(({ candidates }) => candidates ?? []),
    ];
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

  /** Its priority may have changed, by which the backlog orders its unit. */
  requestUpdated(request: LiveRequest): void {
    const unit = this.#members.get(request)?.unit;
    if (unit === undefined) return;
    this.wakeUnit(unit);
    unit.priority = Math.max(...unit.members.map((member) => member.request.spec.priority));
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

  /**
   * Makes, wakes or drops the units of the requests that have changed, and returns those members. It also wakes the
   * units whose alarm is due.
   */
  update(nowMs: number): Member[] {
    const changed: Member[] = [];
    const arrivals: Member[] = [];
    let groups: Map<LiveRequest | string, Unit> | undefined;
    for (const request of this.#changed) {
      const member = this.#members.get(request);
      if (member !== undefined) {
        changed.push(member);
        if (request.open === 0 && member.pending === 0) this.#members.delete(request);
        if (this.has(member.unit)) this.wakeUnit(member.unit);
        else this.#remove(member.unit);
      } else if (request.open > 0) {
        const group = request.gang
          ? firstOfGang(request)
          : usesPlugIn(request) && `${request.sentWith} ${request.spec.algorithm} ${request.pool.name}`;
        const unit = (group && groups?.get(group)) || this.#createUnit(firstOfGang(request), null);
        if (group) groups = (groups ?? new Map()).set(group, unit);
        const arrival = { unit, request, pending: 0, conflicts: 0 };
        unit.members.push(arrival);
        unit.priority = Math.max(unit.priority, request.spec.priority);
        arrivals.push(arrival);
        changed.push(arrival);
        this.#members.set(request, arrival);
        this.awake.add(unit);
      }
    }
    this.#changed.clear();
    orderArrivals(this.#state, arrivals);
    for (let unit = this.#alarms.take(nowMs); unit !== undefined; unit = this.#alarms.take(nowMs)) this.wakeUnit(unit);
    return changed;
  }

  /** Until one of the keys is raised, or the time comes. A change to one of its own requests always wakes it. */
  sleep(unit: Unit, keys: readonly WakeKey[], untilMs = Infinity): void {
    this.#remove(unit);
    unit.asleepOn = keys;
    this.#alarms.set(unit, untilMs);
    for (const key of keys) {
      const sleepers = this.#sleepers.get(key);
      if (sleepers !== undefined) sleepers.add(unit);
      else this.#sleepers.set(key, new Set<Unit>().add(unit));
      if (key instanceof CandidateSet) this.#awaitedCandidates.set(key, key.gains);
    }
  }

  wake(key: WakeKey): void {
    if (this.#sleepers.size === 0) return;
    for (const unit of this.#sleepers.get(key) ?? []) this.wakeUnit(unit);
  }

  /** Wakes the units whose candidate set has gained a node since they fell asleep. */
  wakeForNewRoom(nodeIndex: NodeIndex): void {
    for (const [candidates, seenGains] of this.#awaitedCandidates) {
      if (nodeIndex.refresh(candidates).gains > seenGains) this.wake(candidates);
    }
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
    const { application } = request;
    if (!this.#partitions.has(application))
      this.#partitions.set(application, partitionOf(application.id, this.#partitionCount));
    return createUnit(request, this.#partitions.get(application) as number, promotion);
  }

  #remove(unit: Unit): void {
    if (this.awake.delete(unit) || unit.asleepOn === null) return;
    for (const key of unit.asleepOn) {
      const sleepers = this.#sleepers.get(key);
      if (!sleepers?.delete(unit) || sleepers.size > 0) continue;
      this.#sleepers.delete(key);
      if (key instanceof CandidateSet) this.#awaitedCandidates.delete(key);
    }
    unit.asleepOn = null;
    this.#alarms.set(unit, Infinity);
    this.backlog.delete(unit);
  }
}
