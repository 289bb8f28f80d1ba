import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { fileURLToPath } from "node:url";
import { onTestFinished } from "vitest";
import { loadKey } from "../../services/auth/key-file.js";
import { issueToken } from "../../services/auth/tokens.js";
import { Client } from "../../services/client/index.js";
import { readJobValue } from "../../services/formats/job-file.js";
import { openStore } from "../../services/platform/store/open.js";
import { assertVerified } from "../../services/verify/verify.js";

const main = fileURLToPath(new URL("../../dist/cli/main.js", import.meta.url));

const queueFile = `queues:
  - { name: default, guarantee: 25% }
  - { name: research, guarantee: 75%, queues: [{ name: vision }, { name: speech }] }
`;

/** A real `heddle dev` with two nodes of two cores. It carries on the log of `past`, if that store is given. */
export async function startDev(past = null) {
  const folder = await mkdtemp(join(tmpdir(), "heddle-console-"));
  await writeFile(join(folder, "queues.yaml"), queueFile);
  if (past) await copyLog(past, `sqlite:${join(folder, "log.db")}`);

  let child = null;
  const start = async (port) => {
    const size = ["--nodes", "2", "--cpu", "4", "--memory", "4Gi"];
    const flags = ["--data", folder, "--port", port, "--queues", join(folder, "queues.yaml"), ...size];
    child = spawn(process.execPath, [main, "dev", "--log-level", "error", ...flags], {
      stdio: ["ignore", "pipe", "inherit"],
    });
    for await (const line of createInterface({ input: child.stdout })) {
      const [link] = /http\S+#token=\S+/.exec(line) ?? [];
      if (link) return link;
    }
    throw new Error("heddle dev ended without printing the console's link");
  };
  const stop = async () => {
    child.kill("SIGCONT");
    if (child.kill()) await once(child, "exit");
  };

  const link = await start("0");
  const [url, token] = link.split("/#token=");
  const client = new Client({ url, token });
  return {
    link,
    url,
    client,
    stop,
    signal: (name) => child.kill(name),
    restart: () => start(new URL(url).port),
    token: async (user, role) =>
      issueToken(await loadKey(join(folder, "key")), { user, groups: [], role, ttlMs: 600_000 }),
    /** One request or several, written as in a job file. The job is killed when the test ends. */
    async submit(name, some, queue = "default") {
      const entries = [some].flat().map((request) => ({ id: "work", memory: "64Mi", ...request }));
      const { settings, requests } = readJobValue({ name, queue, requests: entries });
      const { application } = await client.submit({ ...settings, requests });
      onTestFinished(() => client.kill(application).then(() => client.wait(application)));
      return application;
    },
    folder,
    async close() {
      client.close();
      await stop();
      const store = await openStore(`sqlite:${join(folder, "log.db")}`);
      await assertVerified(store).finally(() => store.close());
      await rm(folder, { recursive: true, force: true });
    },
  };
}

async function copyLog(from, url) {
  const store = await openStore(url);
  for (const [fingerprint, schema] of await from.schemas()) await store.keepSchema(fingerprint, schema);
  for await (const batch of from.read(1)) await store.append(batch);
  await store.close();
}
