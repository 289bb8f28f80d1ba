import { Registry } from "prom-client";
import { expect, test } from "vitest";
import { DecodeError, UnknownSchemaError } from "./codecs.js";
import { unreadableReporter } from "./unreadable.js";

test("counts every unreadable message, and logs each unknown schema once in a flood", async () => {
  const lines = [];
  const telemetry = { log: { warn: (fields) => lines.push(fields) }, metrics: new Registry() };
  const [report, alsoReport] = [unreadableReporter(telemetry), unreadableReporter(telemetry)];
  const unknown = new UnknownSchemaError("Reply", "0123456789abcdef");
  for (let offset = 0; offset < 50; offset++) report({ topic: "replies", partition: 1, offset }, unknown);
  alsoReport({ topic: "events", partition: 0, offset: 7 }, new DecodeError("cut short"));

  expect(lines).toMatchObject([
    { topic: "replies", offset: 0, fingerprint: "0123456789abcdef", cause: expect.stringContaining("upgrade") },
    { topic: "events", offset: 7, cause: "cut short" },
  ]);
  const text = await telemetry.metrics.metrics();
  expect(text).toContain('heddle_unreadable_messages_total{topic="replies",cause="unknown_schema"} 50');
  expect(text).toContain('heddle_unreadable_messages_total{topic="events",cause="malformed"} 1');
});
