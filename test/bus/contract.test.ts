import { beforeAll } from "vitest";
import { busContract } from "../../services/platform/bus/bus.contract.js";
import { connectKafka } from "../../services/platform/bus/kafka/connect.js";
import { freshKafka } from "../support/kafka.js";

let kafka: Awaited<ReturnType<typeof freshKafka>>;

beforeAll(async () => {
  kafka = await freshKafka();
});

busContract("Kafka", () => connectKafka(kafka));
