// Follows docs/operation.md with the page's own commands. Only addresses, folders, a time and the join token are filled in.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { cpSync, existsSync, mkdirSync, readFileSync, rmSync, statSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect, onTestFailed, onTestFinished, test } from "vitest";
import { until } from "../../infra/cluster/service.mjs";
import { connectKafka } from "../../services/platform/bus/kafka/connect.js";
import { codecs } from "../../services/platform/codec/codecs.js";
import { eventsPartition } from "../../services/platform/log/published-log.js";
import { readTopic } from "../../services/platform/log/read-topic.js";
import { freshPrefix, kafkaBrokers } from "../support/kafka.js";
import { canRunPostgres, query, startOwnPostgres } from "../support/postgres.js";
import { connect, startMachine } from "./machines.fixture.js";
import { blocksOf, checkout, installByTheManual, run } from "./manual.fixture.js";

let install: Awaited<ReturnType<typeof installByTheManual>>;
beforeAll(async () => {
  install = await installByTheManual();
}, 900_000);
afterAll(() => install && rmSync(install.folder, { recursive: true, force: true }));

test("the install warns of no engine, and the package has the alerts", () => {
  expect(install.warnings).not.toMatch(/EBADENGINE|better-sqlite3/);
  expect(existsSync(join(install.installed, "infra/monitoring/alerts.yml"))).toBe(true);
});

const program = `
import { Client, type ContainerView } from "heddle";

const client = new Client({ url: process.argv[2], token: process.argv[3] });
const launch = { command: ["true"] };
const { application } = await client.submit({ requests: [{ id: "a", count: 2, algorithm: "in-order", launch }] });
const { outcome } = await client.wait(application);
const containers: ContainerView[] = [];
for await (const container of client.containers({ application })) containers.push(container);
console.log(outcome, ...containers.map(({ node }) => node));

// @ts-expect-error This line compiles if the types have decayed to any.
export const mistaken = () => client.submit({ requests: [{ id: 1 }] });
`;

test("the package gives the command, the console and the types", async () => {
  const { folder, env, installed } = install;
  const project = join(folder, "project");
  const inProject = async (program, ...args) => (await run(program, args, { cwd: project, env })).stdout;
  mkdirSync(join(project, "node_modules/@types"), { recursive: true });
  symlinkSync(installed, join(project, "node_modules/heddle"));
  symlinkSync(join(checkout, "node_modules/@types/node"), join(project, "node_modules/@types/node"));
  writeFileSync(join(project, "package.json"), JSON.stringify({ type: "module" }));
  writeFileSync(join(project, "program.ts"), program);
  cpSync(join(checkout, "examples/algorithm/in-order.mjs"), join(project, "in-order.mjs"));
  const compilerOptions = { strict: true, module: "nodenext", types: ["node"], checkJs: true, outDir: "built" };
  const files = ["program.ts", "in-order.mjs"];
  writeFileSync(join(project, "tsconfig.json"), JSON.stringify({ compilerOptions, files }));
  await inProject(join(checkout, "node_modules/.bin/tsc"));

  const words = "dev --data data --port 0 --nodes 2 --cpu 4 --algorithm in-order.mjs".split(" ");
  const dev = spawn("heddle", words, { cwd: project, env, stdio: ["ignore", "pipe", "inherit"] });
  const ended = once(dev, "close");
  onTestFinished(async () => {
    dev.kill();
    await ended;
  });
  await Promise.race([once(dev.stdout, "data"), ended]);
  const [url, token] = ["url", "token"].map((file) => readFileSync(join(project, "data", file), "utf8").trim());

  expect(await inProject("heddle", "run", "--data", "data", "--", "echo", "hello")).toBe("hello\n");
  expect(await inProject("node", "built/program.js", url, token)).toBe("SUCCEEDED node1 node1\n");
  const page = await (await fetch(url)).text();
  const assets = [...page.matchAll(/(?:src|href)="([^"#]+)"/g)].map(([, path]) => path);
  expect(assets).toContainEqual(expect.stringMatching(/\.js$/));
  for (const path of [...assets, "v1/openapi.json"]) expect((await fetch(new URL(path, url))).status, path).toBe(200);
  expect(JSON.parse(await inProject("heddle", "verify", "--data", "data", "--json"))).toMatchObject({ ok: true });
});

test.runIf(process.getuid?.() === 0 && canRunPostgres())(
  "a cluster is set up, backed up and restored by the page",
  { timeout: 600_000 },
  async () => {
    const [brokers, prefix, postgres] = [await kafkaBrokers(), freshPrefix(), await startOwnPostgres()];
    onTestFinished(() => postgres.dispose());
    const ports = [...brokers, new URL(postgres.url).host].map((address) => Number(address.split(":")[1]));
    const env = { ...install.env, HEDDLE_TOPIC_PREFIX: prefix, HEDDLE_BROKERS: brokers.join(), HEDDLE_CGROUPS: "off" };
    const [central, ...nodes] = await Promise.all(
      ["gateway", "node1", "node2"].map((name) => startMachine(name, install.folder, ports, env)),
    );
    for (const node of nodes) connect(central, node);
    onTestFailed(() => {
      for (const { root } of [central, ...nodes]) console.log(readFileSync(join(root, "var/services.log"), "utf8"));
    });
    const filledIn = (heading, store = "") =>
      blocksOf(heading).map((block) =>
        block
          .replace(/kafka-1:\S+/, brokers.join())
          .replace(/postgres:\S+/, store)
          .replaceAll("/backups/", "/var/backups/"),
      );
    const answerOf = async (command) => JSON.parse(await central.sh(`heddle ${command} --json`));
    const runsOf = async (job) => (await answerOf(`status ${job}`)).containers;

    // Set up.
    const firstStore = await postgres.createDatabase();
    const [init, services, agent, check] = filledIn("Set up", firstStore);
    expect(await central.sh(init)).toContain("created for the account heddle");
    await central.sh(filledIn("The files in `infra/`")[0]);
    expect(existsSync(join(central.root, "etc/systemd/system/heddle-node.service"))).toBe(true);
    async function startServices() {
      const stops = [];
      for (const line of services.split("\n")) stops.push(await central.start(line, "heddle"));
      const isReady = "node -e 'fetch(`http://gateway:7400/readyz`).then(({ ok }) => console.log(ok), () => {})'";
      await until("the gateway", async () => (await central.sh(`${isReady}; sleep 0.5`)) === "true\n");
      return async () => {
        for (const stop of stops) await stop();
      };
    }
    let stopServices = await startServices();
    const joinToken = await central.sh("heddle token issue --key /etc/heddle/key --role node");
    await nodes[0].start(agent.replace("…", joinToken.trim()));
    expect(await central.sh(check)).toMatch(/^node1\n$/m);

    // Prune and redact, beside the cluster.
    const { revision } = (await answerOf("verify --store $HEDDLE_STORE")).head;
    await central.sh("heddle run --id train-7k2m --work-folder -- true hunter2");
    expect(await central.sh(filledIn("Retention")[0].replace("'90d ago'", revision))).toContain("Pruned.");

    // Back up.
    await central.sh(filledIn("Backup")[0]);
    expect(statSync(join(central.root, "var/backups/heddle.db")).mode & 0o777).toBe(0o600);
    expect(readFileSync(join(central.root, "var/backups/heddle.db")).includes("hunter2")).toBe(false);

    // None of this is in the backup.
    await nodes[1].start(agent.replace("…", joinToken.trim()));
    await until("the second node", async () => (await central.sh("heddle nodes")).includes("node2"));
    await central.sh("heddle token revoke --user ann");
    await central.sh("heddle run --id finished --work-folder --prefer-nodes node2 -- true");
    await central.sh("heddle run --id running --work-folder --prefer-nodes node2 -d -- sleep 1000");
    await central.sh("export HEDDLE_ANN=$(heddle token issue --key /etc/heddle/key --user ann)");
    await until("the job to run", async () => (await runsOf("running"))[0]?.phase === "RUNNING");
    const before = [await runsOf("finished"), (await runsOf("running")).map(({ id }) => id)];
    const history = await central.sh("heddle history finished");

    // Lose the store, and restore.
    await query(postgres.url, `DROP DATABASE ${new URL(firstStore).pathname.slice(1)} WITH (FORCE)`);
    await stopServices();
    const [name, preview, restore] = filledIn("Restore", await postgres.createDatabase())[0].split("\n");
    await central.sh(name);
    await expect(central.sh(preview)).rejects.toMatchObject({ code: 2, stdout: expect.stringContaining("Kafka adds") });
    expect(await central.sh(restore)).toContain("Nothing is lost");
    stopServices = await startServices();
    expect(await central.sh("HEDDLE_TOKEN=$HEDDLE_ANN heddle run --work-folder --prefer-nodes node2 -- hostname")).toBe(
      "node2\n",
    );
    const running = (await runsOf("running")).filter(({ phase }) => phase === "RUNNING");
    expect([await runsOf("finished"), running.map(({ id }) => id)]).toEqual(before);
    expect(await central.sh("heddle history finished")).toBe(history);
    await central.sh(filledIn("Backup")[0]);

    // Go back to the backup's time, without Kafka's help.
    await central.sh("heddle run --work-folder -- true");
    await stopServices();
    await central.sh(filledIn("Restore", await postgres.createDatabase())[0].split("\n")[0]);
    const [, generation] = /generation starts at revision (\d+)/.exec(await central.sh(`HEDDLE_BROKERS= ${restore}`));
    await startServices();
    await central.sh("heddle run --work-folder -- true");
    await central.sh("heddle verify --store $HEDDLE_STORE --archive /var/backups/archive");

    const bus = await connectKafka({ brokers, prefix });
    onTestFinished(() => bus.close());
    const firstEvents = new Set();
    await readTopic(bus, { ...eventsPartition, from: 0, ...(await bus.offsetRange(eventsPartition)) }, ({ value }) => {
      const batch = codecs.Batch.matches(value) ? codecs.Batch.decode(value) : null;
      if (batch?.revision === Number(generation)) firstEvents.add(batch.events[0]?.type);
    });
    expect([...firstEvents]).toEqual([expect.not.stringMatching("GenerationStarted"), "GenerationStarted"]);
  },
);
