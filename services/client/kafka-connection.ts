import type { KafkaOptions } from "../platform/bus/kafka/options.js";
import type { BusConnectionOptions } from "./bus-connection.js";
import type { Connection } from "./connection.js";

export interface KafkaConnectionOptions extends BusConnectionOptions {
  /** `host:port` of some of the brokers. */
  readonly brokers: readonly string[];
  /** Of the cluster's topics, by default `heddle.`, or of a team's, such as `heddle.teams.ml.`. */
  readonly prefix?: string;
  /** PEM text. */
  readonly tls?: { readonly ca?: string; readonly cert?: string; readonly key?: string };
  readonly sasl?:
    | {
        readonly mechanism: "scram-sha-512" | "scram-sha-256" | "plain";
        readonly username: string;
        readonly password: string;
      }
    | {
        readonly mechanism: "oauthbearer";
        /** Called for each sign-in. */
        token(): Promise<string>;
        readonly extensions?: Readonly<Record<string, string>>;
      };
}

/** Talks to the cluster's topics directly. Kafka and Avro are loaded only by those who call this. */
export async function connectKafka(options: KafkaConnectionOptions): Promise<Connection> {
  const { brokers, prefix = "heddle.", tls, sasl } = options;
  const [kafka, { connectBus }] = await Promise.all([
    import("../platform/bus/kafka/connect.js"),
    import("./bus-connection.js"),
  ]);
  const bus = await kafka.connectKafka({ brokers, prefix, tls, sasl, forMasters: true } satisfies KafkaOptions);
  const connection = connectBus(bus, options);
  return { link: connection.link, close: () => connection.close().then(() => bus.close()) };
}
