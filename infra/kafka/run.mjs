#!/usr/bin/env node
import { parseArgs } from "node:util";
import { startKafka } from "./cluster.mjs";
import { fetchJars } from "./jars.mjs";

const usage = `Runs a local Kafka until it is interrupted, and prints its address once it serves.

  node infra/kafka/run.mjs [--size 1|3] [--groups quick|stock] [--jvm test|benchmark] [--folder DIR]
  node infra/kafka/run.mjs --fetch     only downloads the jars`;

try {
  const text = { type: "string" };
  const flag = { type: "boolean" };
  const { values } = parseArgs({
    options: { size: text, groups: text, jvm: text, folder: text, fetch: flag, help: flag },
  });
  if (values.help) {
    console.log(usage);
  } else if (values.fetch) {
    console.log(await fetchJars());
  } else {
    let kafka;
    for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) {
      process.on(signal, async () => {
        await kafka?.stop();
        process.exit(0);
      });
    }
    kafka = await startKafka({ ...values, size: Number(values.size ?? 1) });
    console.log(kafka.brokers.join(","));
  }
} catch (error) {
  console.error(error.message);
  process.exitCode = 1;
}
