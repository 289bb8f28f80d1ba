import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { temporaryFolder } from "../../services/node/folder.fixture.js";
import { startCluster, until } from "../support/cluster.js";
import { filesWith } from "./retention.fixture.js";

test("on Kafka, work goes on through a redaction, a retention, and a start of each service from the checkpoint", async () => {
  const archive = temporaryFolder();
  const cluster = await startCluster({ committers: 2, allocators: 1, nodes: 1, gateways: 1 });
  onTestFinished(() => cluster.close());
  const heddle = (line) => cluster.heddle(line.split(" "));
  const store = `--store ${cluster.store}`;
  await heddle("run --id away -- echo hunter1");
  await until("the gateway to keep the log", () =>
    filesWith(cluster.folder, "hunter1").some((path) => path.endsWith(".logs")),
  );
  const absent = ["gateway", "node"].flatMap((kind) => cluster.all(kind));
  for (const service of absent) await service.stop();
  expect(await heddle(`redact away --yes ${store}`)).toMatchObject({ status: 0 });
  expect(filesWith(cluster.folder, "hunter1").some((path) => path.endsWith(".stdout"))).toBe(true);
  for (const service of absent) await service.restart();
  await until("no file to have it", () => filesWith(cluster.folder, "hunter1").length === 0);

  await heddle("run --id leak -e TOKEN=hunter2 -- printenv TOKEN");
  await heddle("run --detach --id lasting -- sleep 600");
  const busy = heddle("run --id busy --count 60 --cpu 0.5 -- sleep 0.2");
  expect(await heddle(`redact leak --yes ${store}`)).toMatchObject({ status: 0 });
  expect(await busy).toMatchObject({ status: 0 });
  await until("no file to have it", () => filesWith(cluster.folder, "hunter2").length === 0);

  const former = cluster.all("committer");
  await cluster.add("committer", ["--retention", "10s", "--archive", join(archive, "log")]);
  for (const committer of former) await committer.stop();
  await until("the gateway to have dropped the job", async () => (await heddle("status leak")).status === 2);
  for (const name of ["committer-3", "allocator-1", "gateway-1"]) await cluster.service(name).restart();
  expect(await heddle("run -- echo later")).toMatchObject({ status: 0, stdout: "later\n" });
  expect(await cluster.containers("lasting")).toMatchObject([{ phase: "RUNNING", run: 1 }]);
  await heddle("kill lasting");
  await heddle("wait lasting");
  await cluster.service("committer-3").stop();
  expect((await heddle(`history leak ${store} --archive ${join(archive, "log")}`)).stdout).toContain("SUCCEEDED");
  expect(await heddle(`verify ${store} --archive ${join(archive, "log")}`)).toMatchObject({ status: 0 });
});
