import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtemp, readFile, rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import * as z from "zod";
import type { ImageReference } from "../../../core/images/reference.js";
import { rootless } from "./programs.js";
import { ownPlatform, type RegistryAccess, wrongPlatform } from "./registry.js";

const words = z.array(z.string()).nullish();

/** What an image says about how to run it. */
export const imageConfig = z.object({ Env: words, Entrypoint: words, Cmd: words, WorkingDir: z.string().nullish() });
export type ImageConfig = z.infer<typeof imageConfig>;

const configBlob = z.object({ os: z.string(), architecture: z.string(), config: imageConfig.nullish() });

/** Unpacks the image with that manifest into `folder/rootfs`. */
export async function pullImage(
  { registry, repository }: ImageReference,
  manifestDigest: string,
  access: RegistryAccess,
  folder: string,
  abort: AbortSignal,
): Promise<ImageConfig> {
  // In memory, and outside what containers see. Given a file, skopeo looks for no login of the agent's.
  const logins = await mkdtemp("/dev/shm/heddle-");
  const loginFile = join(logins, "auth.json");
  const run = (...command: string[]): Promise<string> => runTool(command, folder, abort);
  try {
    await writeFile(loginFile, JSON.stringify({ auths: { [registry]: { auth: access.login } } }));
    await run(
      ...["skopeo", "copy", "--quiet", "--retry-times=3", "--remove-signatures"],
      ...[access.login ? `--src-authfile=${loginFile}` : "--src-no-creds", `--src-tls-verify=${!access.insecure}`],
      // umoci reads no other compression.
      "--dest-compress-format=gzip",
      ...[`docker://${registry}/${repository}@${manifestDigest}`, "oci:layout:image"],
    );
  } finally {
    await rm(logins, { recursive: true });
  }
  const { os, architecture, config } = configBlob.parse(await readConfig(join(folder, "layout")));
  if (`${os}/${architecture}` !== ownPlatform) throw wrongPlatform([`${os}/${architecture}`]);
  await run("umoci", "raw", "unpack", ...(rootless ? ["--rootless"] : []), "--image=layout:image", "rootfs");
  await rm(join(folder, "layout"), { recursive: true });
  return config ?? {};
}

async function readConfig(layout: string): Promise<unknown> {
  const read = async (...path: string[]) => JSON.parse(await readFile(join(layout, ...path), "utf8"));
  const { manifests } = await read("index.json");
  const { config } = await read("blobs", ...manifests[0].digest.split(":"));
  return read("blobs", ...config.digest.split(":"));
}

/** Resolves with its output. It dies with the agent, and has ended when this settles. */
export async function runTool(command: readonly string[], cwd: string, abort?: AbortSignal): Promise<string> {
  abort?.throwIfAborted();
  const child = spawn("setpriv", ["--pdeathsig=KILL", "--", ...command], { cwd, stdio: ["ignore", "pipe", "pipe"] });
  const kill = (): boolean => child.kill("SIGKILL");
  abort?.addEventListener("abort", kill);
  const [[status], output, errors] = await Promise.all([
    once(child, "close").finally(() => abort?.removeEventListener("abort", kill)),
    text(child.stdout),
    text(child.stderr),
  ]);
  abort?.throwIfAborted();
  if (status === 0) return output;
  const cause = errors
    .trim()
    .split("\n")
    .at(-1)
    ?.replace(/^time=.*? msg=/, "");
  const code = /no space left on device/i.test(errors) ? "ENOSPC" : undefined;
  throw Object.assign(new Error(`${command[0]} failed: ${cause}`), { code, output });
}
