import { readFile } from "node:fs/promises";
import type { Command } from "commander";
import { InputError } from "../../core/errors.js";
import type { KafkaBus } from "../../platform/bus/kafka/connect.js";
import {
  type BearerSettings,
  defaultConnectTimeoutMs,
  type KafkaOptions,
  type SaslSettings,
  saslMechanisms,
  type TlsSettings,
} from "../../platform/bus/kafka/options.js";
import { flag, wholeNumber } from "./options.js";
import { commaList } from "./values.js";

export interface KafkaFlags {
  readonly brokers?: string;
  readonly topicPrefix: string;
  readonly kafkaTls?: string | boolean;
  readonly kafkaCa?: string;
  readonly kafkaCert?: string;
  readonly kafkaKey?: string;
  readonly kafkaUser?: string;
  readonly kafkaPasswordFile?: string;
  readonly kafkaMechanism: SaslSettings["mechanism"];
  readonly kafkaTokenUrl?: string;
  readonly kafkaScope?: string;
  readonly kafkaTokenFile?: string;
  readonly kafkaExtensions?: string;
  readonly connectTimeoutMs: number;
  readonly sessionTimeoutMs?: number;
}

/** Adds the flags that `connectFromFlags` reads. No flag takes a password, which every user could see in `ps`. */
export function addKafkaFlags(command: Command): Command {
  const options = [
    flag("--brokers <addresses>", "Kafka's brokers, as HOST:PORT,HOST:PORT"),
    flag("--topic-prefix <prefix>", "stands before the name of each topic and group").default("heddle."),
    flag("--kafka-tls [yes|no]", "use TLS; any of the next three flags turns it on too"),
    flag("--kafka-ca <file>", "the PEM certificates to trust"),
    flag("--kafka-cert <file>", "a PEM client certificate"),
    flag("--kafka-key <file>", "the PEM key of --kafka-cert"),
    flag("--kafka-user <name>", "sign in by SASL"),
    flag("--kafka-password-file <file>", "holds the password, unless HEDDLE_KAFKA_PASSWORD does"),
    flag("--kafka-mechanism <name>", "the SASL mechanism")
      .choices(saslMechanisms)
      .argParser((text) => text.trim().toLowerCase())
      .default(saslMechanisms[0]),
    flag("--kafka-token-url <url>", "for oauthbearer: gives tokens to the client that the user and password name"),
    flag("--kafka-scope <scope>", "the scope to ask --kafka-token-url for"),
    flag("--kafka-token-file <file>", "for oauthbearer: holds a token that another program renews"),
    flag("--kafka-extensions <pairs>", "for oauthbearer: SASL extensions, as KEY=VALUE,KEY=VALUE"),
    flag("--connect-timeout-ms <ms>", "how long to wait for Kafka at the start")
      .argParser(wholeNumber(100, 86_400_000))
      .default(defaultConnectTimeoutMs),
    flag(
      "--session-timeout-ms <ms>",
      "how long a silent committer or allocator keeps its place (default: 1200 and 6000)",
    ).argParser(wholeNumber(500, 1_800_000)),
  ];
  for (const option of options) command.addOption(option.helpGroup("Kafka:"));
  return command;
}

export async function connectFromFlags(
  flags: KafkaFlags,
  service?: Pick<KafkaOptions, "log" | "role">,
): Promise<KafkaBus> {
  const options = await kafkaOptionsFromFlags(flags);
  const { connectKafka } = await import("../../platform/bus/kafka/connect.js");
  return connectKafka({ ...options, ...service });
}

export async function kafkaOptionsFromFlags(flags: KafkaFlags): Promise<KafkaOptions> {
  const brokers = (flags.brokers ?? "").split(/[\s,]+/).filter((address) => address !== "");
  if (brokers.length === 0) throw new InputError("name Kafka's brokers with --brokers HOST:PORT or HEDDLE_BROKERS");
  const { topicPrefix: prefix, connectTimeoutMs, sessionTimeoutMs } = flags;
  return {
    brokers,
    prefix,
    tls: await readTls(flags),
    sasl: await readSasl(flags),
    connectTimeoutMs,
    sessionTimeoutMs,
  };
}

async function readTls({ kafkaTls, kafkaCa, kafkaCert, kafkaKey }: KafkaFlags): Promise<TlsSettings | undefined> {
  const hasFiles = Boolean(kafkaCa || kafkaCert || kafkaKey);
  const answer = String(kafkaTls ?? "").trim() || String(hasFiles);
  if (/^(no|false|0)$/i.test(answer)) {
    if (hasFiles) throw new InputError("--kafka-tls is off, but a certificate or key for Kafka is given");
    return undefined;
  }
  if (!/^(yes|true|1)$/i.test(answer)) throw new InputError(`--kafka-tls is yes or no, not ${JSON.stringify(answer)}`);
  if (Boolean(kafkaCert) !== Boolean(kafkaKey)) throw new InputError("give --kafka-cert and --kafka-key together");
  const tls = {
    ca: await readPem("--kafka-ca", kafkaCa),
    cert: await readPem("--kafka-cert", kafkaCert),
    key: await readPem("--kafka-key", kafkaKey),
  };
  const { createSecureContext } = await import("node:tls");
  try {
    createSecureContext(tls);
  } catch (error) {
    throw new InputError(`cannot use --kafka-cert with --kafka-key: ${(error as Error).message}`);
  }
  return tls;
}

async function readSasl(flags: KafkaFlags): Promise<SaslSettings | undefined> {
  const { kafkaMechanism } = flags;
  if (!saslMechanisms.includes(kafkaMechanism)) {
    throw new InputError(`--kafka-mechanism is one of ${saslMechanisms.join(", ")}`);
  }
  const account = await readAccount(flags);
  if (kafkaMechanism === "oauthbearer") {
    return { mechanism: kafkaMechanism, token: await tokenSource(flags, account), extensions: readExtensions(flags) };
  }
  if (flags.kafkaTokenUrl || flags.kafkaTokenFile || flags.kafkaScope || flags.kafkaExtensions) {
    throw new InputError("a token, scope or extension for Kafka needs --kafka-mechanism oauthbearer");
  }
  return account && { mechanism: kafkaMechanism, ...account };
}

interface Account {
  readonly username: string;
  readonly password: string;
}

async function tokenSource(flags: KafkaFlags, account: Account | undefined): Promise<BearerSettings["token"]> {
  const { kafkaTokenUrl, kafkaTokenFile, kafkaScope: scope } = flags;
  if (kafkaTokenFile && !kafkaTokenUrl && !account) {
    return async () => {
      const token = (await readText("--kafka-token-file", kafkaTokenFile)).trim();
      if (/^[\w.~+/=-]+$/.test(token)) return token;
      throw new InputError(`--kafka-token-file: ${kafkaTokenFile} must hold one token and nothing else`);
    };
  }
  if (kafkaTokenFile || !kafkaTokenUrl || !account) {
    throw new InputError(
      "oauthbearer needs either --kafka-token-file, or --kafka-token-url with the client's id as --kafka-user and its secret as the password",
    );
  }
  const tokenUrl = URL.parse(kafkaTokenUrl);
  const isLocal = tokenUrl?.protocol === "http:" && ["localhost", "127.0.0.1", "[::1]"].includes(tokenUrl.hostname);
  if (tokenUrl === null || !(tokenUrl.protocol === "https:" || isLocal) || tokenUrl.username || tokenUrl.password) {
    throw new InputError("--kafka-token-url must start with https://, and hold no user or password");
  }
  const { clientCredentialsTokens } = await import("../../platform/bus/kafka/oauth.js");
  return clientCredentialsTokens({ tokenUrl, clientId: account.username, clientSecret: account.password, scope });
}

function readExtensions({ kafkaExtensions }: KafkaFlags): Record<string, string> {
  return Object.fromEntries(
    commaList(kafkaExtensions).map((pair) => {
      const [, key, value] = /^([a-z]+)\s*=\s*([!-~]+)$/i.exec(pair) ?? [];
      if (key !== undefined && value !== undefined && key !== "auth") return [key, value];
      throw new InputError(`--kafka-extensions: expected KEY=VALUE, not ${JSON.stringify(pair)}`);
    }),
  );
}

async function readAccount({ kafkaUser, kafkaPasswordFile }: KafkaFlags): Promise<Account | undefined> {
  const password = kafkaPasswordFile
    ? (await readText("--kafka-password-file", kafkaPasswordFile)).replace(/[\r\n]+$/, "")
    : process.env.HEDDLE_KAFKA_PASSWORD;
  if (!kafkaUser) {
    if (password) throw new InputError("a password for Kafka is given, but no --kafka-user");
    return undefined;
  }
  if (!password)
    throw new InputError("--kafka-user needs a password, in --kafka-password-file or HEDDLE_KAFKA_PASSWORD");
  if (/[\0\r\n]/.test(password)) throw new InputError("the password for Kafka must be one line of UTF-8 text");
  return { username: kafkaUser, password };
}

async function readPem(flagName: string, path: string | undefined): Promise<string | undefined> {
  if (!path) return undefined;
  const text = await readText(flagName, path);
  if (!text.includes("-----BEGIN ")) throw new InputError(`${flagName}: ${path} is not a PEM file in UTF-8 or ASCII`);
  return text;
}

async function readText(flagName: string, path: string): Promise<string> {
  const bytes = await readFile(path).catch((error: NodeJS.ErrnoException) => {
    throw new InputError(`${flagName}: cannot read ${path} (${error.code})`);
  });
  return new TextDecoder().decode(bytes);
}
