import { Readable } from "node:stream";
import * as z from "zod";
import {
  historyPage,
  historyQuery,
  seriesQuery,
  seriesView,
  tableNames,
  tableQuery,
  usageQuery,
  usageView,
  verdict,
} from "../../api/audit.js";
import { bytes } from "../../api/fields.js";
import { longestWaitMs } from "../../api/limits.js";
import { choice, optional, periodQuery, text, wholeNumber } from "../../api/parameters.js";
import { InputError } from "../../core/errors.js";
import { hangUp, type Routes } from "../../http/routes.js";
import { usageCsv } from "../../read-model/accounting/hours.js";
import { exportFormats, exportLog } from "../../read-model/export.js";
import { verify } from "../../verify/verify.js";
import type { GatewayContext } from "../context.js";

const historyPollQuery = historyQuery.extend({
  waitMs: optional(wholeNumber(), "With a cursor at the end of the log: wait this long for a batch, at most 60 s."),
});

const verifyQuery = z.object({ expect: optional(text, "A head recorded earlier, as REVISION:HASH.") });

const exportQuery = periodQuery.extend({
  format: optional(choice(exportFormats), "An Avro container file, or by default JSON Lines."),
});

const csvType = "text/csv; charset=utf-8";

export function addAuditRoutes(routes: Routes, { audit, barrier, accessLog }: GatewayContext): void {
  routes.get(
    "/v1/history",
    {
      config: { role: "viewer" },
      schema: {
        operationId: "getHistory",
        summary: "Events, oldest first",
        querystring: historyPollQuery,
        response: { 200: historyPage },
      },
    },
    async (request, reply) => {
      const { waitMs = 0, ...query } = request.query;
      await barrier.awaitOwnWrites();
      const page = await audit.history(request.identity, query);
      if (page.items.length > 0 || page.more) return page;
      const moved = await audit.reached(page.revision + 1, Math.min(waitMs, longestWaitMs), hangUp(reply));
      return moved ? audit.history(request.identity, { ...query, cursor: page.cursor }) : page;
    },
  );

  routes.get(
    "/v1/usage",
    {
      config: { role: "viewer" },
      schema: {
        operationId: "getUsage",
        summary: "CPU, memory and GPU hours in a period",
        querystring: usageQuery,
        response: { 200: usageView },
      },
    },
    (request) => barrier.awaitOwnWrites().then(() => audit.usage(request.query)),
  );

  routes.get(
    "/v1/usage.csv",
    {
      config: { role: "viewer" },
      schema: {
        operationId: "getUsageCsv",
        summary: "The same hours, for a spreadsheet",
        querystring: usageQuery,
        produces: ["text/csv"],
        response: { 200: bytes },
      },
    },
    async ({ query }, reply) => {
      await barrier.awaitOwnWrites();
      const csv = usageCsv(await audit.usage(query), query.measured);
      return reply.type(csvType).header("content-disposition", 'attachment; filename="usage.csv"').send(csv);
    },
  );

  routes.get(
    "/v1/export/:table",
    {
      config: { role: "viewer" },
      schema: {
        operationId: "exportTable",
        summary: "One row for each container or application of a period, with its hours",
        params: z.object({ table: choice(tableNames) }),
        querystring: tableQuery,
        produces: ["text/csv", "application/jsonl"],
        response: { 200: bytes },
      },
    },
    async ({ params: { table }, query }, reply) => {
      await barrier.awaitOwnWrites();
      const chunks = await audit.exportTable(table, query);
      return reply
        .type(query.format === "csv" ? csvType : "application/jsonl")
        .header("content-disposition", `attachment; filename="${table}.${query.format ?? "jsonl"}"`)
        .send(Readable.from(chunks, { objectMode: false }));
    },
  );

  routes.get(
    "/v1/series",
    {
      config: { role: "viewer" },
      schema: {
        operationId: "getSeries",
        summary: "Use, waiting work and grants over time",
        querystring: seriesQuery,
        response: { 200: seriesView },
      },
    },
    (request) => barrier.awaitOwnWrites().then(() => audit.series(request.query)),
  );

  // One at a time, because each holds a picture of the whole cluster.
  let verifying: Promise<unknown> = Promise.resolve();
  routes.get(
    "/v1/verify",
    {
      config: { role: "viewer" },
      schema: {
        operationId: "verifyLog",
        summary: "Check the whole log. A log that fails is answered with status 200 too",
        querystring: verifyQuery,
        response: { 200: verdict },
      },
    },
    (request, reply) => {
      const options = { ...request.query, signal: hangUp(reply) };
      const checked = verifying.then(() => verify(audit.store, options));
      verifying = checked.catch(() => {});
      // A caller who has hung up is not a failure of the server's.
      return checked.catch((error) =>
        Promise.reject(options.signal.aborted ? new InputError("the caller hung up") : error),
      );
    },
  );

  routes.get(
    "/v1/export",
    {
      config: { role: "operator" },
      schema: {
        operationId: "exportLog",
        summary: "The log's batches, with everyone's commands and variables",
        querystring: exportQuery,
        produces: ["application/octet-stream"],
        response: { 200: bytes },
      },
    },
    async (request, reply) => {
      const { format = "jsonl", ...period } = request.query;
      await barrier.awaitLatest();
      const revisions = await audit.revisionsOf(period);
      await accessLog.require("EXPORT", request, request.identity, `revisions ${revisions.first} to ${revisions.last}`);
      const chunks = exportLog(audit.store, format, revisions);
      return reply.type("application/octet-stream").send(Readable.from(chunks, { objectMode: false }));
    },
  );
}
