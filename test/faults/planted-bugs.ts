import { sleep } from "../../services/lifecycle/clock.js";
import type { AgentLoopOptions } from "../../services/node/agent/agent-loop.js";
import type { ProcessUpdate } from "../../services/node/agent/inputs-and-effects.js";
import type { Incoming } from "../../services/platform/bus/bus.js";
import { codecs } from "../../services/platform/codec/codecs.js";
import type { Ports } from "./infrastructure.js";
import type { Process } from "./process.js";

export type MachinePorts = Pick<AgentLoopOptions, "journal" | "runtime" | "onPinned">;

/**
 * A mistake that a loop could make, planted by wrapping what the production code is given so that it has that effect.
 */
export interface PlantedBug {
  /** The invariant that must catch it. */
  readonly breaks: string;
  ports?(sound: Ports, process: Process): Partial<Ports>;
  machine?(sound: MachinePorts, process: Process, report: (news: ProcessUpdate) => void): Partial<MachinePorts>;
}

const onlyWhatIsLogged = "nothing leaves that is not in the log";

export const plantedBugs: Record<string, PlantedBug> = {
  "missing fence": {
    breaks: onlyWhatIsLogged,
    ports: ({ store }) => ({ store: { ...store, append: (batch) => store.append(batch).then(() => "appended") } }),
  },
  "publish before append": {
    breaks: onlyWhatIsLogged,
    ports({ store }) {
      let written: Promise<unknown> = Promise.resolve();
      const append: typeof store.append = async (batch) => {
        const write = (): Promise<unknown> => store.append(batch).catch(write);
        written = written.then(write);
        return "appended";
      };
      return { store: { ...store, append } };
    },
  },
  "unknown append taken as done": {
    breaks: onlyWhatIsLogged,
    ports: ({ store }) => ({ store: { ...store, append: (batch) => store.append(batch).catch(() => "appended") } }),
  },
  "failed send taken as done": {
    breaks: "what is marked as published has been sent",
    ports: ({ bus }) => ({ bus: { ...bus, send: (messages) => bus.send(messages).catch(() => {}) } }),
  },
  "input read from its end": {
    breaks: "all work finishes once the faults heal",
    ports: ({ bus }) => ({
      bus: {
        ...bus,
        read: (sources, handler) =>
          bus.read(
            sources.map((source) => ({ ...source, from: "end" })),
            handler,
          ),
      },
    }),
  },
  "heartbeats shed after the first seconds": {
    breaks: "only a silent node expires",
    ports({ bus, clock }) {
      let sheds = false;
      clock.after(5_000, () => {
        sheds = true;
      });
      const isKept = ({ topic, value }: Incoming): boolean =>
        !sheds || topic !== "heartbeats" || (value !== null && codecs.Marker.matches(value));
      return { bus: { ...bus, read: (sources, handler) => bus.read(sources, (read) => handler(read.filter(isKept))) } };
    },
  },
  "silence taken on trust": {
    breaks: "a sound leader is never replaced",
    ports({ bus }) {
      let hear: Parameters<typeof bus.read>[1] = () => {};
      const read: typeof bus.read = (sources, handler) => {
        if (sources[0]?.topic === "events") hear = handler;
        return bus.read(sources, handler);
      };
      const send: typeof bus.send = async (messages) => {
        const [first] = messages;
        if (first?.type !== "Announcement" || codecs.Announcement.decode(first.value).probe === null)
          return bus.send(messages);
        await hear([{ ...first, partition: 0, offset: 0, key: null }]);
      };
      return { bus: { ...bus, read, send } };
    },
  },
  "replaced leader no more patient than before": {
    breaks: "committers do not take turns",
    ports({ bus, clock }) {
      let [hasLed, follows] = [false, false];
      const read: typeof bus.read = (sources, handler) => {
        follows = sources[0]?.topic === "events";
        hasLed ||= sources.some(({ topic }) => topic === "proposals");
        return bus.read(sources, handler);
      };
      const after: typeof clock.after = (delayMs, action) => clock.after(delayMs / (hasLed && follows ? 5 : 1), action);
      return { bus: { ...bus, read }, clock: { ...clock, after } };
    },
  },
  "spawn before record": {
    breaks: "no process starts twice",
    machine: ({ journal }) => ({ journal: { record: (entries) => queueMicrotask(() => journal.record(entries)) } }),
  },
  "stop order ignored": {
    breaks: "room is freed only after its process has ended",
    machine: ({ runtime }, process, report) => ({
      runtime: {
        ...runtime,
        stop: (container) =>
          process.after(1, () => report({ type: "ended", container, reason: "KILLED", exitCode: 143, message: "" })),
      },
    }),
  },
  "pause ignored": {
    breaks: "two copies of a job never run at once",
    machine: ({ runtime }) => ({ runtime: { ...runtime, setPaused: () => {} } }),
  },
  "snapshot loses a field": {
    breaks: "every follower equals a replay",
    ports: ({ loadState }) => ({
      loadState(atMost) {
        const state = loadState(atMost);
        state.tombstones.clear();
        return state;
      },
    }),
  },
  "wall clock drives timers": {
    breaks: "the cluster's clock never runs ahead",
    ports: ({ clock }) => ({ clock: { ...clock, elapsedMs: clock.wallMs } }),
  },
  "allocator misses a wake-up": {
    breaks: "nothing waits that could be placed",
    ports({ bus, clock }, { name }) {
      const read: typeof bus.read = (sources, handler) =>
        bus.read(sources, (messages) => sleep(clock, 3_000).then(() => handler(messages)));
      return name.startsWith("allocator") ? { bus: { ...bus, read } } : {};
    },
  },
};
