/** The types of the HTTP API, without its schemas. The CLI, the client and the console import these, and so no zod. */
export type * from "./applications.js";
export type * from "./audit.js";
export type * from "./changes.js";
export type * from "./cluster.js";
export type * from "./containers.js";
export type * from "./dead-letters.js";
export type * from "./fields.js";
export type * from "./files.js";
export type * from "./masters.js";
export type { MomentQuery, PageQuery, PeriodQuery } from "./parameters.js";
export type * from "./plan.js";
export type * from "./queues.js";
export type * from "./sessions.js";
export type * from "./sign-in.js";
export type * from "./teams.js";
export type * from "./tokens.js";
