// `make record-release COMMIT=…` keeps what a release writes and answers, for `releases.test.ts` to hold later code to.
import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync } from "node:fs";
import { copyFile, mkdir, mkdtemp, readFile, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { until } from "../../infra/cluster/service.mjs";
import { buildRelease } from "./build.mjs";
import { ask, questionsAbout } from "./questions.mjs";

const run = promisify(execFile);
const here = (name) => fileURLToPath(new URL(name, import.meta.url));
const commit = process.argv[2];
if (!commit) throw new Error("name the release: make record-release COMMIT=91fd746");

const release = await buildRelease(commit);
const main = join(release, "dist/cli/main.js");
const folder = await mkdtemp(join(tmpdir(), "heddle-release-"));
const kept = join(folder, "kept");
// Commands and variables are stored, so they name nothing outside the temporary folder.
const options = { cwd: folder, env: { PATH: `${folder}:/usr/bin:/bin`, HOME: folder, HEDDLE_DATA: join(kept, "dev") } };
const heddle = (line, ...words) => run(process.execPath, [main, ...line.split(" "), ...words], options);

/** Real processes on `heddle dev`, which is stopped while a service runs. */
async function recordDevFolder() {
  await run("ln", ["-s", process.execPath, release, folder]);
  await copyFile(here("master.mjs"), join(folder, "master.mjs"));
  const dev = spawn(process.execPath, [main, ..."dev --port 0 --nodes 2 --cpu 4 --memory 4Gi".split(" ")], options);
  try {
    await until("heddle dev", () => existsSync(join(kept, "dev/url")));
    await heddle("run --id greet --count 2 -- sh -c", "echo hello from $HEDDLE_INDEX");
    await heddle("run --id fails --retries 1 -- sh -c", "echo oops >&2; exit 3").catch(({ code }) => code);
    await heddle(`run --id master -- node master.mjs ./release-${commit}/dist/client/index.js`);
    await heddle("drain node2");
    await heddle("run -d --id service --retries always -- sleep 3600");
    await until("the service", async () => (await heddle("status service")).stdout.includes("RUNNING"));
  } finally {
    dev.kill();
    await once(dev, "close");
  }
  for (const secret of ["key", "token"]) await rm(join(kept, "dev", secret));
}

/** Hours of a full cluster, with snapshots much closer together than a committer takes them. */
async function recordSimulatedLog() {
  const url = `sqlite:${join(kept, "simulated.db")}`;
  await heddle("simulate", here("scenario.yaml"), "--store", url);
  const { openStore } = await import(join(release, "dist/platform/store/open.js"));
  const { planSnapshots } = await import(join(release, "dist/platform/log/snapshot-plan.js"));
  const store = await openStore(url);
  for await (const step of planSnapshots(store, 40_000)) {
    if (step.type === "write") await store.writeSnapshot(step.revision, [step.bytes]);
  }
  await store.close();
}

async function recordCalls() {
  const { codecs } = await import(join(release, "dist/platform/codec/codecs.js"));
  const calls = Object.entries(JSON.parse(await readFile(here("messages.json"), "utf8"))).flatMap(([name, list]) =>
    list.map(codecs[name].fromJson).map((value) => ({ name, value, hex: codecs[name].encode(value).toString("hex") })),
  );
  await writeFile(join(kept, "calls.json"), JSON.stringify(calls));
}

async function recordAnswers() {
  const answers = {};
  for (const log of ["dev/log.db", "simulated.db"]) {
    const answer = (question) => ask(main, question, `sqlite:${join(kept, log)}`, folder);
    answers[log] = {};
    for (const question of questionsAbout((await answer("verify")).batches)) {
      answers[log][question] = await answer(question);
    }
  }
  await writeFile(join(kept, "answers.json"), JSON.stringify(answers));
}

try {
  await mkdir(kept);
  await recordDevFolder();
  await recordSimulatedLog();
  await recordCalls();
  await recordAnswers();
  await run("tar", ["-czf", here(`${commit}.tar.gz`), "--owner=0", "--group=0", "-C", kept, "."]);
} finally {
  await rm(folder, { recursive: true, force: true });
}
