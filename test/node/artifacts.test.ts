import { execFileSync, spawnSync } from "node:child_process";
import { createHash, randomBytes } from "node:crypto";
import { once } from "node:events";
import { existsSync, readdirSync } from "node:fs";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import { expect, it, onTestFinished } from "vitest";
import { temporaryFolder } from "../../services/node/folder.fixture.js";
import { mayIsolate, runningNode, until } from "./node.fixture.js";

/** A file that is null is never answered. */
async function serve(files: Record<string, Buffer | null>) {
  const fetched: string[] = [];
  const server = createServer((request, response) => {
    const name = request.url?.slice(1).split("?")[0] ?? "";
    fetched.push(name);
    const headers = name.endsWith(".gz") ? { "content-encoding": "gzip" } : {};
    if (name.startsWith("private") && request.headers.authorization !== `Basic ${btoa("ann:p@ss")}`)
      response.writeHead(401).end();
    else if (name.startsWith("moved/")) response.writeHead(302, { location: `../${name.slice(6)}` }).end();
    else if (files[name] !== null) response.writeHead(files[name] ? 200 : 404, headers).end(files[name]);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => server.close().closeAllConnections());
  const using = (...names: string[]) => ({
    artifacts: names.map((name) => ({
      url: `http://127.0.0.1:${(server.address() as AddressInfo).port}/${name}?v=1`,
      sha256: createHash("sha256")
        .update(files[name.replace("moved/", "")] ?? name)
        .digest("hex"),
    })),
  });
  return { fetched, using };
}

const program = () => temporaryFolder({ "bin/hello": "#!/bin/sh\necho hello\n" });

it("fetches an artifact once for all containers, and gives each its own copy", async () => {
  const archive = execFileSync("tar", ["-czf", "-", "-C", program(), "bin"]);
  const { fetched, using } = await serve({ "app.tar.gz": archive, "data.txt": Buffer.from("data\n") });
  const umask = process.umask(0o077);
  onTestFinished(() => void process.umask(umask));
  const node = await runningNode({ runAs: mayIsolate ? undefined : "self" });
  const run = () =>
    node.run("bin/hello && cat data.txt && echo more >>data.txt && rm -r bin", using("app.tar.gz", "data.txt"));
  for (const result of [...(await Promise.all([run(), run()])), await run()]) {
    expect(result).toMatchObject({ exitCode: 0, stdout: "hello\ndata\n" });
  }
  expect(fetched).toEqual(["app.tar.gz", "data.txt"]);
});

it.skipIf(spawnSync("unzip", ["-v"]).error || spawnSync("python3", ["-V"]).error)("unpacks a zip file", async () => {
  const cwd = program();
  // As some programs on Windows write it, with backslashes.
  const script = String.raw`
import zipfile
entry = zipfile.ZipInfo("bin\\hello")
entry.create_system = 0
with zipfile.ZipFile("app.zip", "w") as archive: archive.writestr(entry, open("bin/hello").read())`;
  execFileSync("python3", ["-c", script], { cwd });
  const { using } = await serve({ "app.zip": execFileSync("cat", ["app.zip"], { cwd }) });
  expect((await (await runningNode()).run("sh bin/hello", using("moved/app.zip"))).stdout).toBe("hello\n");
});

it("signs in with the name and password of an address", async () => {
  const { using } = await serve({ "private.txt": Buffer.from("data\n") });
  const artifacts = using("private.txt").artifacts.map((one) => ({
    ...one,
    url: one.url.replace("//", "//ann:p%40ss@"),
  }));
  expect((await (await runningNode()).run(["cat", "private.txt"], { artifacts })).stdout).toBe("data\n");
});

it("fails the container, with the cause, if an artifact is missing, altered, too large or no archive", async () => {
  const files = { good: Buffer.from("x"), large: Buffer.alloc(2 ** 20 + 1), "bad.tgz": Buffer.from("x".repeat(2000)) };
  const { using } = await serve(files);
  const node = await runningNode({ artifactSpaceMiB: 1 });
  const altered = { artifacts: [{ ...using("good").artifacts[0], sha256: "0".repeat(64) }] };
  const cases = [
    [using("gone"), "answered 404"],
    [altered, "its SHA-256 is 2d7116"],
    [using("large"), "larger than the node's artifact cache"],
    [using("bad.tgz"), "cannot be unpacked"],
  ] as const;
  for (const [launch, cause] of cases) {
    const expected = { reason: "FAILED", message: expect.stringContaining(cause), stdout: "" };
    expect(await node.run("echo ran", launch)).toMatchObject(expected);
  }
  expect(readdirSync(join(node.dataFolder, "artifacts"))).toHaveLength(1);
});

it("unpacks nothing outside the work folder", async () => {
  const archive = execFileSync("tar", ["-cPf", "-", "-C", program(), "--transform=s,bin/,../../,", "bin/hello"]);
  const { using } = await serve({ "up.tar": archive });
  const node = await runningNode();
  expect((await node.run(["true"], using("up.tar"))).message).toContain("cannot be unpacked");
  expect(existsSync(join(node.dataFolder, "hello"))).toBe(false);
});

it("evicts the least recently used when the cache is full", async () => {
  const { fetched, using } = await serve({ a: randomBytes(400_000), b: randomBytes(400_000), c: randomBytes(400_000) });
  const node = await runningNode({ artifactSpaceMiB: 1 });
  for (const name of "abacab") await node.run(["true"], using(name));
  expect(fetched.join("")).toBe("abcb");
});

it("stops a container that waits for its artifact", async () => {
  const { fetched, using } = await serve({ slow: null });
  const node = await runningNode();
  const container = await node.committer.start(["true"], using("slow"));
  await until(() => fetched.length > 0);
  await node.committer.stop(container);
  expect(await node.committer.ended(container)).toMatchObject({ reason: "KILLED", exitCode: null });
});
