import { execFile } from "node:child_process";
import { fileURLToPath } from "node:url";
import kafkajs from "kafkajs";
import { onTestFinished } from "vitest";
import { connectKafka, type KafkaOptions } from "../../services/platform/bus/kafka/connect.js";

export async function openBus(options: KafkaOptions) {
  const bus = await connectKafka(options);
  onTestFinished(() => bus.close());
  return bus;
}

/** kafkajs's own admin client or producer: someone else who uses the brokers. */
export async function foreignClient(kind: "admin" | "producer", { brokers }: KafkaOptions, options = {}) {
  const kafka = new kafkajs.Kafka({ brokers: [...brokers], logLevel: 0, connectionTimeout: 30_000 });
  const client = kafka[kind]({ createPartitioner: kafkajs.Partitioners.DefaultPartitioner, ...options });
  await client.connect();
  onTestFinished(() => client.disconnect());
  return client;
}

export function runInit(args: string[], env = {}): Promise<{ status: number; stdout: string; stderr: string }> {
  const main = fileURLToPath(new URL("../../dist/cli/main.js", import.meta.url));
  return new Promise((resolve) => {
    execFile(process.execPath, [main, "init", ...args], { env }, (error, stdout, stderr) =>
      resolve({ status: error ? Number(error.code) : 0, stdout, stderr }),
    );
  });
}
