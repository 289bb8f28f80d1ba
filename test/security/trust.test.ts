import { existsSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, onTestFinished, test } from "vitest";
import { MessageKey } from "../../services/auth/key-pair.js";
import { connectKafka, Master } from "../../services/client/index.js";
import { collect } from "../../services/platform/bus/bus.fixture.js";
import { codecs } from "../../services/platform/codec/codecs.js";
import { openBus } from "../bus/support.js";
import { applyPrintedAcls } from "../support/acls.js";
import { until } from "../support/cluster.js";
import { release, SecuredCluster } from "./secured-cluster.fixture.js";

const secured = new SecuredCluster();
const heddle = (...args) => secured.cluster.heddle(args);
const gateway = () => secured.cluster.url;
const node = () => secured.cluster.service("node-1");
const nodeKeyFile = () => join(secured.cluster.folder, "node-1/state/node-key");
const size = { cpuMilli: 100, memoryMiB: 64 };
const patience = { timeout: 30_000, interval: 200 };

async function succeed(...args): Promise<string> {
  const { status, stdout, stderr } = await heddle(...args);
  expect(status, stderr).toBe(0);
  return stdout.trim();
}

const tokenOf = (user: string, ...flags) => succeed("token", "issue", "--user", user, ...flags);

async function statusOf(url: string, token: string, path: string, body?: object): Promise<number> {
  const headers = { authorization: `Bearer ${token}`, "content-type": "application/json" };
  const response = await fetch(`${url}/v1/${path}`, { headers, method: body && "POST", body: JSON.stringify(body) });
  await response.arrayBuffer();
  return response.status;
}

/** What the gateway and the node's proxy answer to a master with this token. */
function registerStatuses(application: string, token: string): Promise<number[]> {
  const register = (url) => statusOf(url, token, `applications/${application}/register`, { nonce: "master" });
  return Promise.all([gateway(), node().url].map(register));
}

/** A job whose container hands the test its token, and then runs until it is told how to exit. */
async function startJob(id: string, userToken: string) {
  const file = join(secured.folder, id);
  const script = `echo $HEDDLE_MASTER_TOKEN > "$0.new"; mv "$0.new" "$0"
    until [ -s "$0.exit" ]; do sleep 0.1; done; code=$(cat "$0.exit"); rm "$0.exit"; exit $code`;
  const flags = ["-d", "--id", id, "--token", userToken, "--retries", "1", "--cpu", "0.1"];
  await succeed("run", ...flags, "--", "sh", "-c", script, file);
  return {
    async nextToken() {
      await until(`a container of ${id} to start`, () => existsSync(file));
      const token = readFileSync(file, "utf8").trim();
      rmSync(file);
      return token;
    },
    exit: (code: number) => writeFileSync(`${file}.exit`, `${code}`),
  };
}

/** The bytes of a `Submit`, in the schema of the program under test. */
async function submission(application: string, user: string, queue: string, proxy = null): Promise<Buffer> {
  const dist = join(secured.main, "../..");
  const own = await import(join(dist, "platform/codec/codecs.js"));
  const { completeRequest, completeSettings } = await import(join(dist, "client/requests.js"));
  const requests = [completeRequest({ id: "work", size, launch: { command: ["true"] } })];
  const body = { type: "Submit", nonce: "once", sentAtMs: Date.now(), settings: completeSettings({ queue }), requests };
  return own.codecs.Call.encode({ application, user, groups: [], proxy, body });
}

const isKnown = async (id: string) => (await statusOf(gateway(), secured.cluster.token, `applications/${id}`)) !== 404;

async function outcomeOf(id: string) {
  await until(`${id} to be opened`, () => isKnown(id));
  return (await secured.cluster.client.wait(id, AbortSignal.timeout(60_000))).outcome;
}

describe("a revoked user's job", () => {
  test("starts no container through its node's proxy, and its later containers get no good token", async () => {
    const job = await startJob("revoked", await tokenOf("mallory"));
    const token = await job.nextToken();
    expect(await registerStatuses("revoked", token)).toEqual([200, 200]);

    await succeed("token", "revoke", "--user", "mallory");
    await expect.poll(() => registerStatuses("revoked", token), patience).toEqual([401, 401]);
    const ask = { attempt: 2, sequence: 1, requests: [{ id: "more", size, launch: { command: ["true"] } }] };
    expect(await statusOf(node().url, token, "applications/revoked/allocate", ask)).toBe(401);

    job.exit(1);
    expect(await registerStatuses("revoked", await job.nextToken())).toEqual([401, 401]);
    await succeed("token", "revoke", "--user", "mallory", "--kill");
    expect(await outcomeOf("revoked")).toBe("KILLED");
  });
});

describe("what root on a node has", () => {
  test("issues no operator's token, and so exports no log", async () => {
    const given = node().args[node().args.lastIndexOf("--key") + 1];
    const secrets = [given, nodeKeyFile()].filter((file) => existsSync(file));
    expect(secrets).toHaveLength(1);
    const asOperator = ["--role", "operator", "--ttl", "3650d"];
    const { stdout } = await heddle("token", "issue", "--user", "eve", ...asOperator, "--key", secrets[0]);
    expect(await statusOf(gateway(), stdout.trim(), "export")).toBe(401);
    expect(await statusOf(gateway(), await tokenOf("olga", ...asOperator), "export")).toBe(200);
  });

  test("submits no job as another user into a closed queue", async () => {
    const forged = await submission("forged", "frank", "finance");
    const written = await secured.produce("node", "requests", "forged", forged);
    await secured.produce("gateway", "requests", "forged", await submission("honest", "frank", "finance"));
    expect(await outcomeOf("honest")).toBe("SUCCEEDED");
    expect({ written, opened: await isKnown("forged") }).toEqual({
      written: "TOPIC_AUTHORIZATION_FAILED",
      opened: false,
    });
  });

  test.skipIf(release)("signs no such job either, on the topic that it may write", async () => {
    const { received } = await collect(await openBus(secured.optionsOf("operator")), "dead-letters");
    const key = new MessageKey(Buffer.from(readFileSync(nodeKeyFile(), "utf8"), "base64url"));
    const payload = await submission("signed", "frank", "finance", "node-1");
    const envelope = { node: "node-1", payload, term: "", entries: 0, introduction: null, permit: null };
    const value = codecs.Signed.encode({ ...envelope, proof: key.sign(payload) });
    expect(await secured.produce("node", "forwarded", "signed", value)).toBe("written");
    const causes = () => received.map((letter) => codecs.DeadLetter.decode(letter.value).cause);
    await expect.poll(causes, patience).toContain("node node-1 called for an application that does not run there");
    expect(await isKnown("signed")).toBe(false);
  });
});

describe("a container's token", () => {
  test("ends with its application, and is no good for the next one with that id", async () => {
    const ann = await tokenOf("ann");
    const first = await startJob("reused", ann);
    const token = await first.nextToken();
    const read = () => statusOf(gateway(), token, "applications/reused");
    expect(await read()).toBe(200);
    first.exit(0);
    expect(await outcomeOf("reused")).toBe("SUCCEEDED");
    expect.soft(await read()).toBe(401);

    process.kill(secured.cluster.service("committer-1").pid, "SIGUSR2");
    await succeed("run", "--cpu", "0.1", "--", "true");
    const second = await startJob("reused", ann);
    const ownToken = await second.nextToken();
    expect(await registerStatuses("reused", token)).toEqual([401, 401]);
    expect(await registerStatuses("reused", ownToken)).toEqual([200, 200]);
    await succeed("kill", "reused");
  });
});

describe.skipIf(release)("a team", () => {
  async function connect(role: string, user: string, team = "ml") {
    const connection = await connectKafka({ ...secured.optionsOf(role), prefix: `heddle.teams.${team}.`, user });
    onTestFinished(() => connection.close());
    return connection;
  }
  const addTeam = (name: string, users: string) =>
    secured.onKafka("operator", ["teams", "add", name, "--users", users, "--queues", "research"]);
  const submit = async (id: string, user: string, team = "ml") =>
    secured.produce(`team-${team}`, `teams.${team}.requests`, id, await submission(id, user, "research"));

  test("is added by an operator, and the printed ACLs confine it to its own topics", async () => {
    for (const [name, users] of Object.entries({ ml: "ann,bob", web: "wes" })) {
      const { status, stdout, stderr } = await addTeam(name, users);
      expect(status, stderr).toBe(0);
      await applyPrintedAcls(secured.optionsOf("admin"), stdout);
    }
    expect(await succeed("teams")).toMatch(/^ml +ann,bob +root\.research$/m);
    const call = await submission("stray", "wes", "research");
    for (const topic of ["requests", "admin", "teams.web.requests", "teams.ml.replies"]) {
      expect(await secured.produce("team-ml", topic, "stray", call), topic).toBe("TOPIC_AUTHORIZATION_FAILED");
    }
    for (const role of ["team-web", "node", "gateway"]) {
      await expect(connect(role, "ann"), role).rejects.toThrow("does not allow this user");
    }
  });

  test("runs a master as its own users in its own queues, and nobody else reads the replies", async () => {
    const { received } = await collect(await openBus(secured.optionsOf("node")), "replies");
    const register = async (user: string, queue: string) =>
      Master.register({ application: `${user}-${queue}`, queue, connection: await connect("team-ml", user) });
    await expect(register("frank", "finance")).rejects.toThrow('team ml may not call as "frank"');
    await expect(register("ann", "default")).rejects.toThrow("team ml may not use the queue root.default");

    const master = await register("ann", "research");
    const run = async (id: string) => {
      const ended = new Promise((resolve) => master.onNotice((notice) => notice.type === "Ended" && resolve(notice)));
      await master.ask({ id, size, launch: { command: ["true"] } });
      expect(await ended).toMatchObject({ reason: "COMPLETED" });
    };
    await run("before");
    await secured.cluster.service("committer-1").restart();
    await run("after");
    await master.finish();
    expect(await outcomeOf("ann-research")).toBe("SUCCEEDED");
    expect(await secured.cluster.containers("ann-research")).toHaveLength(2);
    expect(await succeed("history", "ann-research")).toContain("in root.research, through team ml");
    expect(received.map(({ key }) => String(key))).not.toContain("ann-research");
  });

  test("has each call decided once, even one that it sent while no committer led", async () => {
    const committer = secured.cluster.service("committer-1");
    await submit("refused-once", "frank");
    await submit("repeated", "bob");
    expect(await outcomeOf("repeated")).toBe("SUCCEEDED");
    await committer.kill();
    await submit("repeated", "bob");
    await submit("waited", "bob");
    await committer.start();
    expect(await outcomeOf("waited")).toBe("SUCCEEDED");
    const history = await succeed("history", "--type", "ApplicationOpened,CallRefused");
    expect(history.match(/submitted repeated|for refused-once/g)).toEqual(["for refused-once", "submitted repeated"]);
  });

  test("whose topics are deleted holds up nobody else, and works again once it is added again", async () => {
    await secured.deleteTopics("teams.web.requests", "teams.web.replies");
    const committer = secured.cluster.service("committer-1");
    await until("the committer's warning", () => committer.log().includes("cannot read the team's topic"));
    await submit("meanwhile", "ann");
    await until("the other team's job", () => isKnown("meanwhile"));
    expect(await addTeam("web", "wes")).toMatchObject({ status: 0 });
    await submit("mended", "wes", "web");
    await until("the mended team's job", () => isKnown("mended"));
  });

  test("is changed and removed through a gateway, by operators only", async () => {
    const refused = await heddle("teams", "remove", "ml", "--token", await tokenOf("ann"));
    expect(refused.stderr).toContain("operator");
    await succeed("teams", "set", "ml", "--users", "bob", "--queues", "research");
    const connection = await connect("team-ml", "ann");
    await expect(Master.register({ queue: "research", connection })).rejects.toThrow("its users are: bob");
    await succeed("teams", "remove", "ml");
    expect(JSON.parse(await succeed("teams", "--json")).teams).toMatchObject([{ name: "web" }]);
    expect((await heddle("teams", "remove", "ml")).stderr).toContain('there is no team "ml"; there are: web');
  });
});

describe("a change of the cluster's key", () => {
  test("fails no token within the overlap, and no container's after it", async () => {
    const earlier = await tokenOf("kim");
    const containerToken = await (await startJob("lasting", earlier)).nextToken();
    const newKey = join(secured.folder, "new-key");
    const init = (overlap: string) =>
      secured.onKafka("operator", ["init", "--key", newKey, ...(release ? [] : ["--key-overlap", overlap])]);
    expect(await init("30d")).toMatchObject({ status: 0 });
    const server = secured.cluster.service("gateway-1");
    server.args.push("--key", newKey);
    await server.restart();

    const later = await tokenOf("kim", "--key", newKey);
    const statuses = () =>
      Promise.all([earlier, later, containerToken].map((token) => statusOf(gateway(), token, "applications/lasting")));
    expect(await statuses()).toEqual([200, 200, 200]);
    expect(await init("0s")).toMatchObject({ status: 0 });
    await expect.poll(statuses, patience).toEqual([401, 200, 200]);
    expect(await registerStatuses("lasting", containerToken)).toEqual([200, 200]);

    const written = secured.cluster.all().map((service) => service.log());
    written.push(await succeed("export", "--store", secured.cluster.store));
    const keys = [newKey, secured.cluster.keyFile].map((file) => JSON.parse(readFileSync(file, "utf8")).d);
    const tokens = [earlier, later, containerToken, node().args[node().args.indexOf("--join-token") + 1]];
    const secrets = [
      ...keys,
      readFileSync(nodeKeyFile(), "utf8").trim(),
      ...tokens.map((token) => token.split(".")[2]),
    ];
    expect(secrets.filter((secret) => written.join().includes(secret))).toEqual([]);
  });
});
