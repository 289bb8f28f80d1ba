/** The package's public interface. What is exported here is kept working. */

export type {
  AmountsView,
  ApplicationQuery,
  ApplicationSummary,
  ApplicationView,
  ClusterView,
  ContainerChanges,
  ContainerQuery,
  ContainerView,
  HistoryEntry,
  HistoryPage,
  HistoryQuery,
  Killed,
  NodeQuery,
  NodeView,
  NotGranted,
  QueueChange,
  QueuesChanged,
  QueuesView,
  QueueUsersView,
  QueueView,
  RequestView,
  SeriesQuery,
  SeriesView,
  ShortLog,
  Submitted,
  TableName,
  TableQuery,
  TeamBindings,
  TeamsView,
  UsageQuery,
  UsageView,
  Verdict,
  WhyView,
} from "../api/types.js";
export type {
  ApplicationSettings,
  Ended,
  EndReason,
  Execution,
  ExecutionChanged,
  Finished,
  Grant,
  Granted,
  Notice,
  OpenRequest,
  Outcome,
  Reduced,
  Rejected,
  Spared,
  Started,
  Warned,
} from "../core/messages.generated.js";
export { type ChangesOptions, Client, type Job, type Log, type LogOptions, type SubmitOptions } from "./client.js";
export type { Connection } from "./connection.js";
export { ClosedError, FencedError, HeddleError } from "./errors.js";
export type { Container } from "./holdings.js";
export type { Endpoint } from "./http.js";
export { connectHttp, type HttpConnectionOptions } from "./http-connection.js";
export { connectKafka, type KafkaConnectionOptions } from "./kafka-connection.js";
export { type CallResult, Master, type MasterOptions } from "./master.js";
export type { Changes, LaunchInput, RequestInput } from "./requests.js";
