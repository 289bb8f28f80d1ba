// Everything that Heddle takes from inside kafkajs, whose version is pinned for that reason. It uses the layer below
// the producer and the consumer: connections, TLS, SASL, and the requests that carry no messages.
import { createRequire } from "node:module";
import type { Socket } from "node:net";

const require = createRequire(import.meta.url);

/** A request, and how to read its response. */
export interface Exchange<Response> {
  readonly request: {
    readonly apiKey: number;
    readonly apiVersion: number;
    readonly apiName: string;
    encode(): { buf: Buffer; buffer: Buffer };
  };
  readonly response: {
    decode(bytes: Buffer): Response;
    parse(decoded: Response): Response;
  };
}

export interface Connection {
  connect(): Promise<unknown>;
  isConnected(): boolean;
  setVersions(versions: Record<number, ApiRange>): void;
  setSupportAuthenticationProtocol(supported: boolean): void;
  /** Signs in first, and again whenever the broker's session is about to end. */
  send<Response>(exchange: Exchange<Response>): Promise<Response>;
  readonly requestQueue: {
    readonly pending: readonly unknown[];
    /** Since 1970. A broker's quota holds the next request back until then. */
    readonly throttledUntil: number;
    scheduleCheckPendingRequests(): void;
    /** Stops its timers. */
    destroy(): void;
  };
}

export interface ConnectionOptions {
  readonly host: string;
  readonly port: number;
  readonly clientId: string;
  readonly sasl: object | null;
  readonly connectionTimeout: number;
  socketFactory(options: { onConnect: () => void }): Socket;
}

export interface ApiRange {
  readonly apiKey: number;
  readonly minVersion: number;
  readonly maxVersion: number;
}

/** Failures reach the caller as errors, so kafkajs's own lines would only repeat them. */
const silence = {
  namespace: (): unknown => silence,
  debug(): void {},
  info(): void {},
  warn(): void {},
  error(): void {},
};

const KafkaJsConnection: new (options: object) => Connection = require("kafkajs/src/network/connection.js");

export function createConnection(options: ConnectionOptions): Connection {
  // kafkajs would look for overdue requests ten times a second. The caller keeps the deadlines instead.
  const fixed = { logger: silence, requestTimeout: 0, enforceRequestTimeout: false };
  const connection = new KafkaJsConnection({ ...options, ...fixed });
  // As shipped, this re-arms a timer every millisecond for ever. It is needed only while a throttled request waits.
  const queue = connection.requestQueue;
  const schedule = queue.scheduleCheckPendingRequests.bind(queue);
  queue.scheduleCheckPendingRequests = (): void => {
    if (queue.pending.length > 0) schedule();
  };
  return connection;
}

type SaslExchange = (exchange: {
  request: { encode(): Buffer };
  response: { decode(bytes: Buffer): string; parse(text: string): string };
}) => Promise<string>;

/**
 * kafkajs's `sasl` option for OAUTHBEARER (RFC 7628). Its own takes the broker's refusal of a token for success.
 * `signIn` gets a function that sends the first message and gives the broker's answer, which is empty for a yes.
 */
export function bearerOption(signIn: (send: (message: string) => Promise<string>) => Promise<void>): object {
  const withLength = (bytes: Buffer): Buffer => {
    const length = Buffer.alloc(4);
    length.writeInt32BE(bytes.length);
    return Buffer.concat([length, bytes]);
  };
  const response = { decode: (bytes: Buffer) => bytes.toString("utf8", 4), parse: (text: string) => text };
  return {
    mechanism: "oauthbearer",
    authenticationProvider: ({ saslAuthenticate }: { saslAuthenticate: SaslExchange }) => ({
      authenticate: () =>
        signIn((text) => saslAuthenticate({ request: { encode: () => withLength(Buffer.from(text)) }, response })),
    }),
  };
}

/** An exchange whose bytes Heddle writes and reads itself. */
export function ownExchange<Response>(
  api: { readonly apiName: string; readonly apiKey: number; readonly apiVersion: number },
  body: Buffer,
  decode: (bytes: Buffer) => Response,
): Exchange<Response> {
  return {
    // With a field after the spread, V8 would make a new hidden class for every request.
    request: { encode: () => ({ buf: body, buffer: body }), ...api },
    response: { decode, parse: (decoded) => decoded },
  };
}

export const errorFromCode: (code: number) => Error = require("kafkajs/src/protocol/error.js").createErrorFromCode;

function kafkajsRequest<Request, Response>(name: string, version: number): (request: Request) => Exchange<Response> {
  return require(`kafkajs/src/protocol/requests/${name}/index.js`).protocol({ version });
}

export interface TopicResource {
  readonly type: 2;
  readonly name: string;
}

export interface SettingEntry {
  readonly name: string;
  readonly value: string;
}

interface Member {
  readonly groupId: string;
  readonly memberId: string;
}

export const requests = {
  apiVersions: kafkajsRequest<null, { apiVersions: ApiRange[] }>("apiVersions", 2),
  listOffsets: kafkajsRequest<
    { isolationLevel: 0; topics: { topic: string; partitions: { partition: number; timestamp: number }[] }[] },
    { responses: { topic: string; partitions: { partition: number; offset: string }[] }[] }
  >("listOffsets", 3),
  findCoordinator: kafkajsRequest<{ groupId: string }, { coordinator: { host: string; port: number } }>(
    "findCoordinator",
    2,
  ),
  joinGroup: kafkajsRequest<
    Member & {
      sessionTimeout: number;
      rebalanceTimeout: number;
      protocolType: string;
      groupProtocols: { name: string; metadata: Buffer }[];
    },
    { generationId: number; members: { memberId: string; memberMetadata: Buffer }[] }
  >("joinGroup", 5),
  syncGroup: kafkajsRequest<
    Member & { generationId: number; groupAssignment: { memberId: string; memberAssignment: Buffer }[] },
    { memberAssignment: Buffer }
  >("syncGroup", 3),
  heartbeat: kafkajsRequest<Member & { groupGenerationId: number; groupInstanceId: null }, unknown>("heartbeat", 3),
  leaveGroup: kafkajsRequest<Member & { groupInstanceId: null }, unknown>("leaveGroup", 3),
  describeConfigs: kafkajsRequest<
    { resources: TopicResource[] },
    { resources: { configEntries: { configName: string; configValue: string }[] }[] }
  >("describeConfigs", 2),
  createTopics: kafkajsRequest<
    {
      timeout: number;
      validateOnly: boolean;
      topics: { topic: string; numPartitions: number; replicationFactor: number; configEntries: SettingEntry[] }[];
    },
    { topicErrors: { errorCode: number; errorMessage: string | null }[] }
  >("createTopics", 3),
};
