import { Readable } from "node:stream";
import * as z from "zod";
import { exportFormats, exportLog } from "../../audit/export.js";
import { verify } from "../../audit/verify/verify.js";
import type { Event } from "../../core/messages.generated.js";
import type { HistoryPage, SeriesView, UsageView, Verdict } from "../../core/views.js";
import { hangUp } from "../../platform/relay/http-server.js";
import type { GatewayContext } from "../context.js";
import { readQuery } from "../query.js";
import type { Routes } from "../route.js";
import { momentFields, named } from "../shapes.js";

const longestWaitMs = 60_000;

const periodParameters = {
  from: {
    type: "string",
    about: 'A revision, a timestamp, or the like of "10m ago". By default the start of the log.',
  },
  to: { type: "string", about: "Likewise. By default now." },
} as const;

const historyParameters = {
  application: { type: "string", about: "Only events that touched this application." },
  user: { type: "string", about: "Only what this user did, and what touched this user's applications." },
  node: { type: "string", about: "Only events that touched this node." },
  queue: { type: "string", about: "Only events that touched applications in or below this queue." },
  type: { type: "string", about: "Event types, joined by commas, or all. By default all but bookkeeping." },
  ...periodParameters,
  cursor: { type: "string", about: "The `cursor` of the answer before." },
  last: { type: "integer", about: "Without a cursor: only the latest events, at most 10,000." },
  limit: { type: "integer", about: "The length of a page: 1,000 by default, and at most 10,000." },
  waitMs: { type: "integer", about: "With a cursor at the end of the log: wait this long for a batch, at most 60 s." },
} as const;

const usageParameters = {
  ...periodParameters,
  by: { type: "string", about: "Any of user, queue and execution, joined by commas. By default user,queue." },
} as const;

const seriesParameters = {
  ...periodParameters,
  points: { type: "integer", about: "From 2 to 2,000, and 120 by default." },
} as const;

const verifyParameters = { expect: { type: "string", about: "A head recorded earlier, as REVISION:HASH." } } as const;

const exportParameters = {
  ...periodParameters,
  format: { type: exportFormats, about: "An Avro container file, or by default JSON Lines." },
} as const;

const [text, whole, number] = [z.string(), z.int(), z.number()];
const amounts = z.object({ cpuMilli: number, memoryMiB: number, gpuMilli: number });

const entry = z.object({
  ...momentFields,
  position: whole,
  author: text.nullable(),
  applications: z.array(text),
  nodes: z.array(text),
  text,
  event: z.looseObject({ type: text }).describe("One of the events of events.avsc.") as unknown as z.ZodType<Event>,
});
const historyShape = named<HistoryPage>(
  "History",
  z.object({ ...momentFields, items: z.array(entry), cursor: text, more: z.boolean() }),
);

const usageRow = z.object({
  user: text.optional(),
  queue: text.optional(),
  execution: text.optional(),
  cpuHours: number,
  memoryGiBHours: number,
  gpuHours: number,
});
const usageKey = z.enum(["user", "queue", "execution"]);
const usageShape = named<UsageView>(
  "Usage",
  z.object({ fromAtMs: whole, toAtMs: whole, by: z.array(usageKey), rows: z.array(usageRow) }),
);

const moment = z.object(momentFields);
const point = moment.extend({ capacity: amounts, used: amounts, containers: whole, open: whole, grants: whole });
const seriesShape = named<SeriesView>(
  "Series",
  z.object({ first: moment.nullable(), last: moment.nullable(), points: z.array(point) }),
);

const verdictShape = named<Verdict>(
  "Verdict",
  z.object({
    ok: z.boolean(),
    batches: whole,
    events: whole,
    grants: whole,
    head: z.object({ revision: whole, hash: text }),
    problem: z.object({ revision: whole, rule: text, message: text }).nullable(),
  }),
);

export function addAuditRoutes(routes: Routes, { audit, freshness }: GatewayContext): void {
  const reading = { method: "GET", role: "viewer" } as const;

  routes.add(
    {
      ...reading,
      path: "/v1/history",
      name: "getHistory",
      summary: "Events, oldest first",
      query: historyParameters,
      responses: { 200: historyShape },
    },
    async (request, identity, reply) => {
      const { waitMs = 0, ...query } = readQuery(request, historyParameters);
      await freshness.ensure();
      const page = await audit.history(identity, query);
      if (page.items.length > 0 || page.more) return page;
      const moved = await audit.reached(page.revision + 1, Math.min(waitMs, longestWaitMs), hangUp(reply));
      return moved ? audit.history(identity, { ...query, cursor: page.cursor }) : page;
    },
  );

  routes.add(
    {
      ...reading,
      path: "/v1/usage",
      name: "getUsage",
      summary: "CPU, memory and GPU hours in a period",
      query: usageParameters,
      responses: { 200: usageShape },
    },
    (request) => freshness.ensure().then(() => audit.usage(readQuery(request, usageParameters))),
  );

  routes.add(
    {
      ...reading,
      path: "/v1/series",
      name: "getSeries",
      summary: "Use, waiting work and grants over time",
      query: seriesParameters,
      responses: { 200: seriesShape },
    },
    (request) => freshness.ensure().then(() => audit.series(readQuery(request, seriesParameters))),
  );

  // One at a time, because each holds a picture of the whole cluster.
  let verifying: Promise<unknown> = Promise.resolve();
  routes.add(
    {
      ...reading,
      path: "/v1/verify",
      name: "verifyLog",
      summary: "Check the whole log. A log that fails is answered with status 200 too",
      query: verifyParameters,
      responses: { 200: verdictShape },
    },
    (request, _identity, reply) => {
      const options = { ...readQuery(request, verifyParameters), signal: hangUp(reply) };
      const verdict = verifying.then(() => verify(audit.store, options));
      verifying = verdict.catch(() => {});
      return verdict.catch((error) => (options.signal.aborted ? null : Promise.reject(error)));
    },
  );

  routes.add(
    {
      ...reading,
      role: "operator",
      path: "/v1/export",
      name: "exportLog",
      summary: "The log's batches, with everyone's commands and variables",
      query: exportParameters,
      responses: { 200: "bytes" },
    },
    async (request, _identity, reply) => {
      const { format = "jsonl", ...period } = readQuery(request, exportParameters);
      await freshness.ensureLatest();
      const chunks = exportLog(audit.store, format, await audit.revisionsOf(period));
      return reply.type("application/octet-stream").send(Readable.from(chunks, { objectMode: false }));
    },
  );
}
