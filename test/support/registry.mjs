// A real OCI registry on loopback, and small images of BusyBox for it.
import { execFile, spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { cpSync, mkdirSync, mkdtempSync, readFileSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { promisify } from "node:util";

const programs = ["runc", "skopeo", "umoci", "catatonit", "docker-registry", "htpasswd", "busybox"];

export const mayRunImages =
  Boolean(process.env.CI) || (process.getuid() === 0 && spawnSync("which", programs).status === 0);

const applets = "sh cat echo env grep head id ls nc pwd seq sleep tail test touch true unshare wc".split(" ");

/** With `login`, as USER:PASSWORD, it serves nobody else. */
export async function startRegistry(login) {
  const folder = mkdtempSync(join(tmpdir(), "heddle-registry-"));
  const run = (program, ...words) => promisify(execFile)(program, words, { cwd: folder });
  const probe = createServer();
  await once(probe.listen(0, "127.0.0.1"), "listening");
  const host = `127.0.0.1:${probe.address().port}`;
  await once(probe.close(), "close");
  if (login) await run("htpasswd", "-Bbc", "users", ...login.split(":"));
  const settings = {
    version: 0.1,
    storage: { filesystem: { rootdirectory: join(folder, "store") } },
    http: { addr: host },
    ...(login && { auth: { htpasswd: { realm: "test", path: join(folder, "users") } } }),
  };
  writeFileSync(join(folder, "config.yml"), JSON.stringify(settings));
  const server = spawn("docker-registry", ["serve", "config.yml"], { cwd: folder, stdio: "ignore" });
  const exited = once(server, "exit");
  while (!(await fetch(`http://${host}/`).catch(() => null))) {
    if (server.exitCode !== null) throw new Error("the registry did not start");
    await sleep(20);
  }

  mkdirSync(join(folder, "base/bin"), { recursive: true });
  cpSync("/bin/busybox", join(folder, "base/bin/busybox"));
  for (const applet of applets) symlinkSync("busybox", join(folder, "base/bin", applet));
  await run("umoci", "init", "--layout=layout");
  await run("umoci", "new", "--image=layout:base");
  await run("umoci", "insert", "--image=layout:base", "base", "/");
  let built = 0;
  return {
    host,
    /** `config` holds flags of `umoci config`. Resolves with the image's full name and its digest. */
    async push(name, { files = {}, links = {}, config = [], format = "oci" } = {}) {
      const tag = `image${++built}`;
      await run("umoci", "config", "--image=layout:base", `--tag=${tag}`, ...config);
      for (const [path, text] of Object.entries(files)) {
        mkdirSync(dirname(join(folder, tag, path)), { recursive: true });
        writeFileSync(join(folder, tag, path), text);
      }
      for (const [path, target] of Object.entries(links)) symlinkSync(target, join(folder, tag, path));
      if (Object.keys(files).length > 0) await run("umoci", "insert", `--image=layout:${tag}`, tag, "/");
      const flags = ["--dest-tls-verify=false", `--format=${format}`, `--digestfile=${tag}.digest`];
      if (login) flags.push(`--dest-creds=${login}`);
      await run("skopeo", "copy", ...flags, `oci:layout:${tag}`, `docker://${host}/${name}`);
      return { image: `${host}/${name}`, digest: readFileSync(join(folder, `${tag}.digest`), "utf8") };
    },
    /** Pushes an index of images that are already in the same repository, by architecture. */
    async pushIndex(name, digests) {
      const [repository, tag] = name.split(":");
      const url = `http://${host}/v2/${repository}/manifests`;
      const mediaType = "application/vnd.oci.image.manifest.v1+json";
      const manifests = [];
      for (const [architecture, digest] of Object.entries(digests)) {
        const { size } = await (await fetch(`${url}/${digest}`, { headers: { accept: mediaType } })).blob();
        manifests.push({ mediaType, digest, size, platform: { os: "linux", architecture } });
      }
      const headers = { "content-type": "application/vnd.oci.image.index.v1+json" };
      const body = JSON.stringify({ schemaVersion: 2, manifests });
      const answer = await fetch(`${url}/${tag}`, { method: "PUT", headers, body });
      if (!answer.ok) throw new Error(await answer.text());
      return `${host}/${name}`;
    },
    async stop() {
      server.kill();
      await exited;
      rmSync(folder, { recursive: true, force: true });
    },
  };
}
