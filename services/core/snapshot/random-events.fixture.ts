import { completeRequest, completeSettings } from "../defaults.generated.js";
import { anyImage } from "../images/support.js";
import { jobOf } from "../model/application-kinds.js";
import { gangOf } from "../model/applications.js";
import { timeLimitDueMs } from "../model/containers.js";
import { scramble } from "../model/ids.js";
import { takesWork } from "../model/nodes.js";
import { declaredIdOf, isMoving, unfinishedIndexes } from "../model/versions.js";
import { plainQueueSpec, takesSubmissions } from "../queues/tree.js";

export const launch = {
  command: ["work"],
  cwd: null,
  cwdOptional: false,
  env: [],
  secrets: [],
  artifacts: [],
  upload: [],
  outputs: ["*.csv"],
  ports: [],
  image: null,
  mounts: [],
  outputAwaited: false,
  stdin: false,
  terminal: null,
  killGraceMs: 1,
  health: null,
  signal: null,
};

export function requestSpec(id, changes = {}) {
  return { ...completeRequest({ id, size: { cpuMilli: 1000, memoryMiB: 256 } }), ...changes };
}

export function nodeJoined(node, rack = "r1") {
  const capacity = { cpuMilli: 1e6, memoryMiB: 1e6, gpuMilli: 2000, named: [{ name: "seats", amount: 1e3 }] };
  const spec = {
    rack,
    host: node,
    url: null,
    images: anyImage,
    lacksGateway: false,
    pool: "default",
    capacity,
    attributes: [{ name: "ssd", value: "true" }],
  };
  return { type: "NodeJoined", node, incarnation: 1, spec, version: "1.0.0", orderFormat: "first" };
}

export function applicationOpened(application, { user = "ann", queue = "root.default", timeoutMs = null } = {}) {
  const settings = completeSettings({ name: 'é\n"', queue, tags: ["nightly"] });
  return {
    type: "ApplicationOpened",
    application,
    user,
    settings,
    nonce: "first",
    timeoutMs,
    replyFormat: "first",
    team: null,
  };
}

/** Gives the events of one decision at a time, which refer to things that exist but need not fit. */
export function randomEvents(seed) {
  let counter = seed << 20;
  const below = (bound) => scramble(++counter) % bound;
  const any = (items) => {
    const list = [...items];
    return list[below(list.length)];
  };
  const maybe = (value) => (below(3) === 0 ? value : null);
  const text = () => `text ${below(1000)}`;
  const author = "op";

  function anyRequest(isJob) {
    return requestSpec(`r${counter}`, {
      role: any(["a", "b"]),
      count: 1 + below(4),
      size: {
        cpuMilli: 500,
        memoryMiB: 7,
        gpuMilli: any([0, 500]),
        named: maybe([{ name: "seats", amount: 1 }]) ?? [],
      },
      where: maybe("ssd"),
      constraint: maybe(any(["NOTIN,RACK,all/a", "CARDINALITY,NODE,not-self/b,0,3", "IN,NODE,app-tag/nightly/b"])),
      maxPerNode: maybe(9),
      gang: maybe("g"),
      execution: maybe("OPPORTUNISTIC") ?? "GUARANTEED",
      launch: isJob ? launch : maybe(launch),
      retries: below(3),
      timeLimitMs: maybe(9),
    });
  }

  function clusterEvents(state) {
    const paths = ["root.a", "root.a.x", "root.a.y", "root.default", "root.b"].filter((_, i) => i === 0 || below(2));
    const queues = paths.map((path) => ({
      ...plainQueueSpec(path),
      weight: 1 + below(3),
      order: maybe("FIFO"),
      halfLifeMs: maybe(60_000),
    }));
    const queue = any([...state.queues.values()].filter(takesSubmissions)).path;
    const opened = applicationOpened(`app${counter}`, { user: any(["ann", "bob"]), queue, timeoutMs: maybe(9) });
    const upstream = [...state.applications.keys()]
      .slice(below(4))
      .map((id) => ({ application: id, outcome: maybe("SUCCEEDED") }));
    const deferred = {
      type: "JobDeferred",
      application: opened.application,
      upstream,
      untilAtMs: maybe(9),
      groups: [text()],
    };
    return [
      { type: "QueuesApplied", author: "op", queues },
      { type: "EpochStarted", leader: "l", bus: text() },
      { type: "TokensRevoked", author: "op", tokenId: maybe(text()), user: text() },
      { type: "ClusterKeyTrusted", author: "op", key: text(), overlapMs: below(50) },
      { type: "NodeKeyAccepted", node: text(), key: text(), tokenId: text(), evicts: maybe(text()) },
      { type: "NodeRevoked", node: text(), author: "op", key: text() },
      {
        type: "AccessRecorded",
        access: { kind: "EXPORT", user: maybe("ann"), tokenId: null, address: "", detail: text(), unrecorded: 0 },
      },
      {
        type: "TeamSet",
        author: "op",
        team: { name: text(), users: [text()], groups: [], queues: ["root"] },
        bus: text(),
        from: below(50),
      },
      { type: "TeamRemoved", author: "op", name: text() },
      {
        type: "CallHeld",
        schemaId: below(3),
        team: maybe("ml"),
        digest: `digest${counter}`,
        partition: below(4),
        offset: counter,
        key: maybe(text()),
        appendedAtMs: counter,
        value: text(),
      },
      ...Array.from(state.heldCalls.values(), ({ schemaId, team, calls }) => ({
        type: "CallReleased",
        schemaId,
        team,
        digest: calls.keys().next().value,
      })).slice(0, 1),
      state.preemptions.size > 0 && { type: "PreemptionLapsed", preemption: any(state.preemptions.keys()) },
      maybe({ type: "InputsAdopted", author, bus: text() }),
      below(20) === 0 && { type: "GenerationStarted", author, nextContainer: state.nextContainer + 9 },
      { type: "AlgorithmsOffered", names: [text()] },
      { type: "QueueLimitSet", limit: below(50) },
      { type: "ExpiryPaused", silent: 1, nodes: 2 },
      { type: "AdminCallAnswered", id: `call${counter}`, reason: maybe("FORBIDDEN"), message: text() },
      { type: "IdBlocked", application: text(), author: "op", asOwner: below(2) === 0 },
      { type: "TombstonesForgotten", throughMs: state.clockMs / 2 },
      ...(state.applications.size < 5 ? [opened, opened, opened, opened.timeoutMs === null && [opened, deferred]] : []),
    ];
  }

  function nodeEvents(state) {
    const node = `n${below(6)}`;
    const joined = nodeJoined(node, `r${below(3)}`);
    const known = state.nodes.get(node);
    if (known === undefined) return [joined];
    if (known.lostSinceMs !== null) return [joined, joined, { type: "NodeForgotten", node, author: null }];
    return [
      { type: "NodeChanged", node, spec: joined.spec, version: "2.0.0", orderFormat: "second" },
      { type: "NodeLost", node, message: text() },
      { type: known.silent ? "NodeHeard" : "NodeSilent", node },
      { type: "LocalReportsSettled", node, through: below(99) },
      { type: "NodeUndrained", node, author: null },
      known.failingFor
        ? { type: "NodeReinstated", node, user: [...known.failingFor.keys()][0], author: null }
        : { type: "NodeSetAside", node, user: any(["ann", "bob"]), failures: below(9), forMs: below(99) },
      known.drain
        ? { type: "DrainExpired", node }
        : { type: "NodeDrained", node, author: "op", deadlineMs: maybe(9), message: text() },
    ];
  }

  function applicationEvents(state) {
    const chosen = any(state.applications.values());
    if (chosen === undefined) return [];
    const application = chosen.id;
    const ending = { application, author: null, outcome: "KILLED", exitCode: null, message: text() };
    if (chosen.stopping) {
      return [
        chosen.live === 0 ? { type: "ApplicationFinished", ...ending } : { type: "GraceSkipped", application, author },
      ];
    }
    const added = () => ({
      type: "RequestsAdded",
      application,
      requests: [1, 2].map(() => anyRequest(chosen.kind.type === "job")),
    });
    return [
      added(),
      added(),
      added(),
      maybe({ type: "ApplicationStopped", ...ending }),
      maybe({
        type: "AttemptStarted",
        application,
        user: "ann",
        attempt: chosen.attempt + 1,
        nonce: text(),
        noncesKept: 3,
        replyFormat: "second",
        team: "ml",
      }),
      {
        type: "CallRefused",
        application,
        user: "ann",
        sequence: chosen.sequence + 1,
        reason: "INVALID",
        refusalsKept: 3,
        message: text(),
      },
      { type: "CallAccepted", application, user: "ann", sequence: chosen.sequence + 1 },
      { type: "NoticesAcknowledged", application, through: chosen.lastNotice },
      { type: "AvoidanceChanged", application, avoid: [text()], unavoid: [] },
    ];
  }

  function requestEvents(state) {
    const chosen = any([...state.applications.values()].flatMap((a) => (a.stopping ? [] : [...a.requests.values()])));
    const node = any([...state.nodes.values()].filter(takesWork))?.name;
    if (chosen === undefined || node === undefined) return [];
    const about = { application: chosen.application.id, request: chosen.spec.id };
    if (chosen.runs?.retries.size) {
      return [{ type: "RequestRetried", ...about, indexes: [any(chosen.runs.retries.keys())] }];
    }
    if (chosen.gang?.retryDueMs) return [{ type: "GangRetried", ...about }];
    if (chosen.open === 0) return [{ type: "RequestAdjusted", ...about, by: 2, cancelled: false }];
    const gpus = chosen.size.gpuMilli > 0 ? [below(2)] : [];
    const room = [{ ...about, nodes: [node], gpus: [gpus], overtakes: false }];
    const containers = [
      { id: state.nextContainer, index: any(chosen.reopened?.values() ?? []) ?? chosen.nextIndex, node, gpus },
    ];
    const victims = [...state.nodes.get(node).containers].flatMap((c) => (c.warning || c.opportunistic ? [] : [c.id]));
    const granted = { type: "ContainersGranted", ...about, containers, broke: [], proxy: null };
    const launched = gangOf(chosen).some((member) => member.containers.size > 0);
    // A gang's members never stay without their launch.
    const grant = chosen.gang ? !launched && [granted, { type: "GangFormed", ...about, port: 99 }] : granted;
    return [
      ...Array(8).fill(grant),
      { type: "RequestAdjusted", ...about, by: -1, cancelled: below(2) === 0 },
      { type: "RequestRejected", ...about, count: 1, reason: "COULD_NOT_PLACE_ON_NODE", message: text() },
      { type: "RequestWaits", wait: { ...about, cause: "room", message: text() } },
      {
        type: "ProposalAnswered",
        allocator: "a",
        number: 1,
        refusals: [{ ...about, part: "REJECTION", count: 1, reason: "STALE" }],
      },
      { type: "RoomReserved", room },
      { type: "ReservationChanged", reservation: { ...about, room, patienceMs: 7 } },
      { type: "PreemptionWarned", preemption: state.nextOrdinal, room, victims: victims.slice(0, 2), warningMs: 9 },
    ];
  }

  function jobEvents(state) {
    const chosen = any(
      [...state.applications.values()].filter(({ kind, stopping }) => kind.type === "job" && !stopping),
    );
    if (chosen === undefined) return [];
    const { id: application, live } = chosen;
    const { deferral, heldBy } = jobOf(chosen);
    const queue = live > 0 ? chosen.queue : any([...state.queues.values()].filter(takesSubmissions));
    const step = (id, more) => requestSpec(`${id}${counter}`, { count: 3, launch, ...more });
    const first = step("first", { indexes: maybe("0,2") });
    return [
      { type: "JobHeld", application, author, held: heldBy === null },
      { type: "JobFailed", application, exitCode: maybe(3), message: text() },
      { type: "ApplicationUpdated", application, author, queue: queue.path, priority: below(9) },
      {
        type: "RequestsAdded",
        application,
        requests: [first, step("each", { afterEach: [first.id] }), step("last", { after: [first.id] })],
      },
      { type: "RequestsAdded", application, requests: [step("web", { service: true })] },
      deferral && { type: "ScheduleFired", application, dueAtMs: 9, run: maybe(text()), message: "", nextAtMs: 99 },
      // A job stops waiting for an application only by that one's end.
      deferral && ![...deferral.upstream.values()].includes(null) && { type: "JobBegan", application },
    ];
  }

  function anyJobRequest(state, suits) {
    const jobs = [...state.applications.values()].flatMap((each) => (each.stopping ? [] : (jobOf(each) ?? [])));
    const chosen = any(jobs.flatMap(({ requests }) => requests.filter((each) => each.gang === null && suits(each))));
    return [chosen, { application: chosen?.application.id, request: chosen?.spec.id }];
  }

  function changeEvents(state) {
    const [chosen, about] = anyJobRequest(state, () => true);
    if (chosen === undefined) return [];
    const { stage, spec, nextIndex, open, withheld } = chosen;
    const unreleased = any(stage?.unreleased?.values() ?? []);
    const indexes = unreleased === undefined ? null : String(unreleased);
    const waits = stage?.blocked || indexes !== null;
    const values = { priority: below(9), maxRunning: maybe(2), timeLimitMs: maybe(9), grownBy: 0 };
    const count = stage === null ? maybe(Math.max(spec.count, nextIndex + open + withheld) + 1) : null;
    return [
      { type: "RequestUpdated", ...about, author, ...values, count },
      { type: "IndexesDropped", ...about, indexes: `${below(4)}`, count: 0, reason: "KILLED", message: text() },
      waits && { type: "RequestReleased", ...about, indexes },
      waits && { type: "RequestSkipped", ...about, indexes, count: 1, message: text() },
    ];
  }

  function rollEvents(state) {
    const [chosen, about] = anyJobRequest(state, ({ spec }) => spec.service);
    if (chosen === undefined) return [];
    const { application } = about;
    const { spec, version, containers } = chosen;
    const unfinished = unfinishedIndexes(chosen);
    if (version?.superseded && containers.size + unfinished.size === 0) {
      return [{ type: "RequestsForgotten", application, requests: [spec.id] }];
    }
    const next = { ...spec, id: `web@${counter}` };
    const missing = [0, 1, 2].find((index) => index < chosen.nextIndex && !unfinished.has(index));
    const copy = containers.toArray().find(({ dismissed, stopping }) => !dismissed && stopping === null);
    const moving = containers.toArray().find(isMoving);
    const onTrial = version?.roll?.index ?? null;
    return [
      chosen.application.kind.type === "job" && [
        { type: "RequestsAdded", application, requests: [next] },
        { type: "RollStarted", application, request: next.id, service: declaredIdOf(chosen), author },
      ],
      version?.roll && missing !== undefined && { type: "ReplacementAsked", ...about, index: missing, moving: null },
      onTrial !== null && { type: "CopyReplaced", ...about, index: onTrial },
      version?.roll && { type: "RollEnded", ...about, failure: maybe(text()) },
      copy && { type: "ReplacementAsked", ...about, index: copy.index, moving: copy.id },
      ...Array(4).fill(moving && { type: "MoveAbandoned", ...about, container: moving.id, count: 1 }),
    ];
  }

  function containerEvents(state) {
    const chosen = any(state.containers);
    if (chosen === undefined) return [];
    const { id: container, gpus } = chosen;
    const reason = any(["COMPLETED", "FAILED", "PREEMPTED", "SHED"]);
    const signalledFor = timeLimitDueMs(chosen) < Infinity ? "TIME_LIMIT" : "PREEMPTED";
    const started = { type: "ContainerStarted", container, gpus, ports: [{ name: "rpc", port: below(999) }] };
    return [
      { type: "ContainerEnded", container, reason, exitCode: maybe(3), message: text(), retriable: below(4) > 0 },
      { type: "ContainerPulling", container },
      { type: "ContainerHealthy", container },
      chosen.launch !== null && { type: "ContainerSignalled", container, reason: signalledFor },
      { type: "ImagePinned", application: chosen.request.application.id, image: text(), digest: text() },
      { type: "ContainersStopped", containers: [container], reason: "KILLED", message: text() },
      { type: "PromotionAsked", container },
      { type: chosen.opportunistic ? "ContainerPromoted" : "ContainerDemoted", container, gpus },
      chosen.launch === null && { type: "ContainerLaunched", container, launch: { ...launch, cwd: text() } },
      chosen.launch !== null && chosen.startedAtMs === null && started,
    ];
  }

  const kinds = [clusterEvents, nodeEvents, applicationEvents, containerEvents, containerEvents];
  kinds.push(jobEvents, changeEvents, rollEvents, ...Array(5).fill(requestEvents));
  return (state) => [any(any(kinds)(state).filter(Boolean)) ?? { type: "ExpiryResumed" }].flat();
}
