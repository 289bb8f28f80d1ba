import { createHash } from "node:crypto";
import { once } from "node:events";
import { chmodSync } from "node:fs";
import { connect, createServer } from "node:net";
import { join } from "node:path";
import { Readable } from "node:stream";
import { buffer } from "node:stream/consumers";
import { extract, pack } from "tar-stream";
import { collect } from "../../services/cli/cluster/listing.js";
import type { Client } from "../../services/client/index.js";
import { startCluster } from "../gateway/cluster.fixture.js";
import { until } from "../node/node.fixture.js";

/** Each entry is a file's content, or a header of its own. */
export function tarOf(entries: Record<string, string | Buffer | object>) {
  const tar = pack();
  for (const [name, entry] of Object.entries(entries)) {
    if (typeof entry === "string" || Buffer.isBuffer(entry)) tar.entry({ name }, entry);
    else tar.entry({ name, ...entry });
  }
  tar.finalize();
  return buffer(tar);
}

export async function send(
  client: Client,
  archive: Buffer,
  sha256 = createHash("sha256").update(archive).digest("hex"),
) {
  await client.sendArchive({ sha256, bytes: archive.length }, Readable.from([archive]));
  return sha256;
}

/** Each file's content, and each link's target after an arrow. */
export async function outputsOf(client: Client, { application, id }: { application: string; id: number }) {
  const entries = extract();
  entries.end(await buffer((await client.outputs(application, id)).chunks));
  const files = {};
  for await (const entry of entries) {
    const { name, type, linkname } = entry.header;
    const content = (await buffer(entry)).toString("latin1");
    if (type !== "directory") files[name] = type === "symlink" ? `-> ${linkname}` : content;
  }
  return files;
}

export async function submit(client: Client, node: string, script: string, launch = {}) {
  const requests = [{ id: "main", where: `node=${node}`, launch: { command: ["sh", "-c", script], ...launch } }];
  return (await client.submit({ requests })).application;
}

export async function ended(client: Client, application: string) {
  await client.wait(application);
  return (await collect(client.containers({ application })))[0];
}

export async function runOn(client: Client, node: string, script: string, launch = {}) {
  return ended(client, await submit(client, node, script, launch));
}

/** A cluster whose node n1 knows no gateway. `addNode` gives it others, which do. */
export async function startFileCluster(files = {}) {
  const cluster = await startCluster({ files });
  chmodSync(cluster.folder, 0o711);
  return {
    ...cluster,
    async addNode(name: string, options = {}) {
      const own = { name, dataFolder: join(cluster.folder, name), gatewayUrl: cluster.gateway.url, runAs: "self" };
      const node = await cluster.startNode({ ...own, ...options });
      await until(() => node.ready());
      return node;
    },
  };
}

/** A network that fails: in each direction, it cuts the first connection that has carried `bytes`. */
export async function startCuttingProxy(url: string, bytes: number) {
  const sockets = new Set();
  const state = { cuts: [], down: false };
  const server = createServer((near) => {
    if (state.down) return near.destroy();
    const far = connect(Number(new URL(url).port), "127.0.0.1");
    for (const [direction, from, to] of [
      ["up", near, far],
      ["down", far, near],
    ]) {
      sockets.add(from);
      from.on("error", () => {}).on("close", () => to.destroy());
      from.pipe(to);
      from.on("data", () => {
        if (from.bytesRead < bytes || state.cuts.includes(direction)) return;
        state.cuts.push(direction);
        from.destroy();
      });
    }
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const close = () => {
    for (const socket of sockets) socket.destroy();
    server.close();
  };
  return { url: `http://127.0.0.1:${server.address().port}`, state, close };
}
