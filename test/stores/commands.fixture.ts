import { execFile } from "node:child_process";
import { fileURLToPath } from "node:url";
import { expect, onTestFinished } from "vitest";
import {
  applicationOpened,
  launch,
  nodeJoined,
  requestSpec,
} from "../../services/core/snapshot/random-events.fixture.js";
import { batchSchema } from "../../services/platform/codec/batch.js";
import { codecs } from "../../services/platform/codec/codecs.js";
import { logWriter } from "../../services/platform/log/log.fixture.js";
import { openStore } from "../../services/platform/store/open.js";
import { newDatabasePath } from "../../services/platform/store/sqlite.fixture.js";
import { collect } from "../../services/platform/store/store.contract.js";

const main = fileURLToPath(new URL("../../dist/cli/main.js", import.meta.url));

export function heddle(...words) {
  return new Promise((resolve) => {
    execFile(process.execPath, [main, ...words], { env: {} }, (error, stdout, stderr) =>
      resolve({ status: error?.code ?? 0, stdout, stderr }),
    );
  });
}

export const said = (text) => ({ status: 0, stdout: expect.stringContaining(text), stderr: expect.any(String) });
export const refused = (text, status = 2) => ({
  status,
  stdout: expect.any(String),
  stderr: expect.stringContaining(text),
});
export const newUrl = () => `sqlite:${newDatabasePath()}`;

export async function open(url) {
  const store = await openStore(url);
  onTestFinished(() => store.close());
  return store;
}

export const logAt = async (url) => collect((await open(url)).read(1));

/** Three batches: a node, a job with one container, and a master with one. */
export async function newCluster() {
  const url = newUrl();
  const store = await open(url);
  const writer = logWriter(store);
  await store.keepSchema(codecs.Batch.fingerprint, batchSchema);
  await writer.append(nodeJoined("n1"));
  for (const [application, timeoutMs] of [
    ["job", null],
    ["spark", 60_000],
  ]) {
    const containers = [{ id: writer.state.nextContainer, index: 0, node: "n1", gpus: [] }];
    await writer.append(
      applicationOpened(application, { timeoutMs }),
      { type: "RequestsAdded", application, requests: [requestSpec("r", { launch })] },
      { type: "ContainersGranted", application, request: "r", containers, broke: [], proxy: null },
    );
  }
  return { url, store, writer };
}
