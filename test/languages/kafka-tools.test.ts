import { spawn } from "node:child_process";
import { once } from "node:events";
import { userInfo } from "node:os";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { codecs } from "../../services/platform/codec/codecs.js";
import { startCluster, type TestCluster, until } from "../support/cluster.js";
import { startRegistry } from "../support/schema-registry.mjs";
import { examples, hasTools, installPython, run } from "./toolchains.mjs";

const tools = [
  ["kcat", "-V"],
  ["mvn", "--version"],
  ["python3", "-c", "import ensurepip"],
];

describe.runIf(hasTools(...tools))("ordinary Kafka tools", () => {
  let cluster: TestCluster;
  let registry: Awaited<ReturnType<typeof startRegistry>>;
  let python: string;
  let brokers: string;
  let teamPrefix: string;

  beforeAll(async () => {
    [registry, [python]] = await Promise.all([startRegistry(), installPython()]);
    const flags = ["--schema-registry", registry.url];
    cluster = await startCluster({ allocators: 1, nodes: 1, flags: { init: flags, committer: flags } });
    brokers = cluster.brokers.join();
    teamPrefix = `${cluster.prefix}teams.ml.`;
    await heddle(
      "teams",
      "add",
      "ml",
      "--users",
      userInfo().username,
      "--queues",
      "default",
      ...cluster.kafkaFlags,
      ...flags,
    );
  }, 600_000);

  afterAll(async () => {
    await registry?.stop();
    await cluster?.close();
  });

  async function heddle(...args) {
    const { status, stdout, stderr } = await cluster.heddle(args);
    expect(status, stderr).toBe(0);
    return stdout;
  }

  function produce(key, value, prefix = cluster.prefix) {
    const sending = run("kcat", ["-P", "-b", brokers, "-t", `${prefix}requests`, "-k", key]);
    sending.child.stdin.end(value);
    return sending;
  }

  const withKcat = (id, prefix) => run("sh", [join(examples, "kcat/submit.sh"), brokers, id, prefix]);
  const withSerializer = (id, prefix) =>
    run(python, [join(examples, "python/submit_with_registry.py"), brokers, registry.url, id, prefix]);

  test.each(["cluster", "team"])("kcat runs a job on the %s's topics, and is answered in JSON", async (whose) => {
    const { stdout } = await withKcat(`kcat-${whose}`, whose === "team" ? teamPrefix : cluster.prefix);
    const replies = stdout
      .trim()
      .split("\n")
      .map((line) => JSON.parse(line));
    expect(replies[0].answers).toMatchObject([{ type: "Accepted" }]);
    expect(replies.at(-1).notices.at(-1)).toMatchObject({ type: "Finished", outcome: "SUCCEEDED" });
    expect(await heddle("logs", `kcat-${whose}`)).toBe("hi\n");
  });

  test("a call outlasts a registry that hangs and a committer that dies, and holds up no other", async () => {
    const { schema } = await (
      await fetch(`${registry.url}/subjects/${cluster.prefix}requests-value/versions/latest`)
    ).json();
    // Another text of the same schema, as a client would register it, has an id that the committer has not seen.
    const body = JSON.stringify({ schema: JSON.stringify({ ...JSON.parse(schema), doc: "mine" }) });
    const headers = { "content-type": "application/json" };
    const { id } = await (
      await fetch(`${registry.url}/subjects/mine/versions`, { method: "POST", headers, body })
    ).json();
    const requests = [{ id: "main", launch: { command: ["true"] } }];
    const submit = { type: "Submit", nonce: "n", sentAtMs: Date.now(), requests };
    const avro = codecs.Call.encode(codecs.Call.fromJson({ application: "patient", user: "ada", body: submit }));
    registry.signal("SIGSTOP");
    onTestFinished(() => void registry.signal("SIGCONT"));
    const sending = run("kcat", [
      "-P",
      "-b",
      brokers,
      "-t",
      `${cluster.prefix}requests`,
      "-k",
      "patient",
      "-D",
      "never",
    ]);
    sending.child.stdin.end(Buffer.concat([Buffer.of(0, 0, 0, 0, id), avro.subarray(10)]));
    await sending;
    await until(
      "the call to be held",
      async () => (await cluster.client.history({ type: "CallHeld" })).items.length > 0,
    );

    await produce(
      "patient",
      JSON.stringify({ application: "behind", user: "ada", body: { type: "Submit", requests } }),
    );
    await until("the job behind it", async () =>
      (await cluster.heddle(["status", "behind"])).stdout.includes("SUCCEEDED"),
    );
    await cluster.service("committer-1").kill();
    await cluster.add("committer");
    await cluster.leader();
    registry.signal("SIGCONT");
    await until("the held job", async () => (await cluster.heddle(["status", "patient"])).stdout.includes("SUCCEEDED"));
  });

  test.each(["cluster", "team"])("Confluent's serializer runs a job on the %s's topics", async (whose) => {
    const { stdout } = await withSerializer(`confluent-${whose}`, whose === "team" ? teamPrefix : cluster.prefix);
    expect(stdout.match(/^\w+/gm)).toEqual(["Accepted", "Granted", "Started", "Ended", "Finished"]);
  });

  test("dead-letters and status say what was wrong", async () => {
    const submit = (application, user, request) =>
      JSON.stringify({ application, user, body: { type: "Submit", requests: [{ id: "main", ...request }] } });
    await produce("text", "run my job");
    await produce("no-schema", "\0\0\0\x7f\x01avro");
    await produce("typo", submit("typo", "ada", { lanch: {} }));
    await produce("stranger", submit("stranger", "ada", { launch: { command: ["true"] } }), teamPrefix);
    await produce("cut", '{"application":', teamPrefix);
    await until("four dead letters", async () => (await cluster.client.deadLetters()).deadLetters.length === 4);

    const listing = await heddle("dead-letters");
    expect(listing).toMatch(/\d\d:\d\d:[\d.]+ +text +requests .* neither a JSON object/);
    expect(listing).toMatch(/no-schema .* the registry has no schema 32513/);
    expect(listing).toMatch(/cut +teams\.ml\.requests .* put a call on one line/);
    expect(await heddle("dead-letters", ...cluster.kafkaFlags)).toBe(listing);
    expect(JSON.parse(await heddle("dead-letters", "--json", "--limit", "1"))).toMatchObject({
      deadLetters: [{}],
      more: true,
    });
    expect(await heddle("status", "typo")).toMatch(/^typo REFUSED\n.*INVALID: .*unknown key "lanch".*sent by ada/);
    expect(await heddle("status", "stranger")).toContain("FORBIDDEN");

    await produce("behind", submit("behind", "bob", {}));
    await until("the refusal", async () => /refused.*\n +ID_TAKEN/.test(await heddle("status", "behind")));
  });

  test("a stock consumer reads events with one schema file", async () => {
    await withKcat("audited", cluster.prefix);
    const child = spawn(python, [join(examples, "python/read_events.py"), brokers, cluster.prefix]);
    onTestFinished(() => void child.kill("SIGKILL"));
    let output = "";
    for (const stream of [child.stdout, child.stderr]) stream.on("data", (chunk) => (output += chunk));
    const ended = once(child, "exit").then(() => Promise.reject(new Error(output)));
    await Promise.race([ended, until("the job's end", () => /ApplicationFinished.*"audited".*\n/.test(output))]);
    const events = output.match(/^\{.*\}$/gm).map((line) => JSON.parse(line));
    expect(events).toContainEqual(expect.objectContaining({ type: "ApplicationOpened", application: "audited" }));

    // kcat takes an empty fetch for the end, and the leader's announcements leave it none at the default wait.
    const toEnd = ["-eq", "-X", "fetch.wait.max.ms=10"];
    const { stdout } = await run("kcat", [
      "-C",
      "-b",
      brokers,
      "-t",
      `${cluster.prefix}events`,
      ...toEnd,
      "-f",
      "%h\n",
    ]);
    expect(new Set(stdout.trim().split("\n"))).toEqual(new Set(["type=Batch", "type=Announcement"]));
    const served = await (await fetch(`${cluster.url}/v1/schemas/Batch.avsc`)).json();
    expect(served).toEqual(JSON.parse(codecs.Batch.schema));
  });
});
