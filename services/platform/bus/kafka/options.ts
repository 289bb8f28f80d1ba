import type { Logger } from "pino";
import { InputError } from "../../../core/errors.js";

export const saslMechanisms = ["scram-sha-512", "scram-sha-256", "plain", "oauthbearer"] as const;

/** PEM text. Without `ca`, Node's own authorities are trusted. */
export interface TlsSettings {
  readonly ca?: string;
  readonly cert?: string;
  readonly key?: string;
}

export type SaslSettings = PasswordSettings | BearerSettings;

export interface PasswordSettings {
  readonly mechanism: Exclude<(typeof saslMechanisms)[number], "oauthbearer">;
  readonly username: string;
  readonly password: string;
}

export interface BearerSettings {
  readonly mechanism: "oauthbearer";
  /** Called for each sign-in, also when a connection's session is about to end. */
  token(): Promise<string>;
  readonly extensions?: Readonly<Record<string, string>>;
}

export interface KafkaOptions {
  /** `host:port` of some of the brokers. */
  readonly brokers: readonly string[];
  /** Stands before the name of each topic and group. */
  readonly prefix: string;
  /** Selects this team's topics in place of the cluster's own. */
  readonly team?: string;
  /** Only a master's topics need exist, so the prefix may be a team's. */
  readonly forMasters?: boolean;
  readonly tls?: TlsSettings;
  readonly sasl?: SaslSettings;
  /** Stands in the client id, by which the brokers can give each kind of service its own quota. */
  readonly role?: string;
  readonly log?: Pick<Logger, "warn">;
  /** How long to try at the start. An outage after that is waited out however long it lasts. */
  readonly connectTimeoutMs?: number;
  /** How long a silent allocator keeps its place in the group. */
  readonly sessionTimeoutMs?: number | undefined;
}

/** The group's name, after the prefix. */
export const allocatorsGroup = "allocators";

export const defaultConnectTimeoutMs = 30_000;
/** The least that a stock broker allows. */
export const defaultSessionTimeoutMs = 6_000;

const maxPrefixLength = 200;

export function checkOptions({ brokers, prefix }: KafkaOptions): void {
  if (brokers.length === 0) throw new InputError("no Kafka broker is named: expected HOST:PORT");
  for (const address of brokers) {
    const port = Number(/^(?:[\w.-]+|\[[\da-f:.]+\]):(\d+)$/i.exec(address)?.[1]);
    if (port >= 1 && port <= 65_535) continue;
    // What stands before an @ may be a password.
    const shown = JSON.stringify(address.replace(/.*@/s, "…@"));
    throw new InputError(`${shown} is not a broker's address: expected HOST:PORT, such as localhost:9092`);
  }
  checkPrefix(prefix);
}

export function checkPrefix(prefix: string): void {
  if (!/^[\w.-]*$/.test(prefix) || prefix.length > maxPrefixLength) {
    throw new InputError(
      `a topic prefix is up to ${maxPrefixLength} ASCII letters, digits, dots, dashes and underscores`,
    );
  }
}
