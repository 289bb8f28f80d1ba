import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Command } from "commander";
import { afterEach, expect, onTestFinished, test, vi } from "vitest";
import { InputError } from "../../core/errors.js";
import { checkOptions } from "../../platform/bus/kafka/options.js";
import { addKafkaFlags, kafkaOptionsFromFlags } from "./kafka.js";

afterEach(() => vi.unstubAllEnvs());

async function read(...args: string[]) {
  const flags = addKafkaFlags(new Command().exitOverride()).parse(args, { from: "user" }).opts();
  const options = await kafkaOptionsFromFlags(flags);
  checkOptions(options);
  return options;
}

async function fileOf(content: string | Buffer) {
  const folder = await mkdtemp(join(tmpdir(), "heddle-flags-"));
  onTestFinished(() => rm(folder, { recursive: true }));
  await writeFile(join(folder, "file"), content);
  return join(folder, "file");
}

test("reads variables, and a list of brokers however it is spaced", async () => {
  vi.stubEnv("HEDDLE_BROKERS", " a:1, [::1]:2 10.0.0.1:3,");
  vi.stubEnv("HEDDLE_KAFKA_USER", "ada");
  vi.stubEnv("HEDDLE_KAFKA_PASSWORD", "secret");
  vi.stubEnv("HEDDLE_KAFKA_MECHANISM", "SCRAM-SHA-256");
  expect(await read()).toMatchObject({
    brokers: ["a:1", "[::1]:2", "10.0.0.1:3"],
    prefix: "heddle.",
    tls: undefined,
    sasl: { mechanism: "scram-sha-256", username: "ada", password: "secret" },
  });
});

test.each([
  ["true", true],
  ["1", true],
  ["false", false],
  ["0", false],
  ["", false],
])("HEDDLE_KAFKA_TLS=%s means %s", async (value, on) => {
  vi.stubEnv("HEDDLE_KAFKA_TLS", value);
  expect((await read("--brokers", "a:1")).tls !== undefined).toBe(on);
});

test.each(["pass wörd", "pass wörd\n", "\ufeffpass wörd\r\n\r\n"])("reads the password file %j", async (text) => {
  const options = await read("--brokers", "a:1", "--kafka-user", "ada", "--kafka-password-file", await fileOf(text));
  expect(options.sasl.password).toBe("pass wörd");
});

test("names what is wrong with a file", async () => {
  const wide = await fileOf(Buffer.from("secret", "utf16le"));
  await expect(read("--brokers", "a:1", "--kafka-user", "ada", "--kafka-password-file", wide)).rejects.toThrow("UTF-8");
  await expect(read("--brokers", "a:1", "--kafka-ca", wide)).rejects.toThrow("not a PEM file");
  await expect(read("--brokers", "a:1", "--kafka-ca", `${wide}-not`)).rejects.toThrow(
    /--kafka-ca: cannot read .*ENOENT/,
  );
  const broken = await fileOf("-----BEGIN CERTIFICATE-----\n");
  await expect(read("--brokers", "a:1", "--kafka-cert", broken, "--kafka-key", broken)).rejects.toThrow("cannot use");
});

test.each([
  ["--topic-prefix x", "--brokers HOST:PORT"],
  ["--brokers localhost", "expected HOST:PORT"],
  ["--brokers a:99999", "expected HOST:PORT"],
  ["--brokers kafka://ada:secret@a:1", /^"…@a:1" is not/],
  ["--brokers a:1 --topic-prefix a/b", "a topic prefix is"],
  ["--brokers a:1 --kafka-user ada", "needs a password"],
  ["--brokers a:1 --kafka-mechanism gssapi", "is one of"],
  ["--brokers a:1 --kafka-tls maybe", "yes or no"],
  ["--brokers a:1 --kafka-tls no --kafka-ca x", "is off"],
  ["--brokers a:1 --kafka-cert x", "together"],
])("refuses %s", async (line, cause) => {
  const reading = read(...line.split(" "));
  await expect(reading).rejects.toThrow(InputError);
  await expect(reading).rejects.toThrow(cause);
});

test.each([
  ["--kafka-token-file f", "needs --kafka-mechanism oauthbearer"],
  ["--kafka-mechanism oauthbearer", "either --kafka-token-file, or --kafka-token-url"],
  ["--kafka-mechanism oauthbearer --kafka-token-file f --kafka-extensions pool", "expected KEY=VALUE"],
  [
    "--kafka-mechanism oauthbearer --kafka-user c --kafka-token-url http://login.invalid/token",
    "must start with https",
  ],
])("names what is wrong with %s", async (args, cause) => {
  if (args.includes("--kafka-user")) vi.stubEnv("HEDDLE_KAFKA_PASSWORD", "secret");
  await expect(read("--brokers", "a:1", ...args.split(" "))).rejects.toThrow(cause);
});
