/** The types of the HTTP API, without its schemas. The CLI, the client and the console import these, and so no zod. */
export type * from "../api/applications.js";
export type * from "../api/audit.js";
export type * from "../api/cluster.js";
export type * from "../api/containers.js";
export type * from "../api/fields.js";
export type * from "../api/masters.js";
export type { MomentQuery, PageQuery, PeriodQuery } from "../api/parameters.js";
export type * from "../api/queues.js";
export type * from "../api/tokens.js";
