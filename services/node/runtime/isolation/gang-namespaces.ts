import { spawn } from "node:child_process";
import { once } from "node:events";
import { closeSync, existsSync, openSync } from "node:fs";
import { text } from "node:stream/consumers";

/** The arguments of bwrap(1) for private System V objects, shared memory and message queues. */
export const privateIpc: readonly string[] = [
  ...["--unshare-ipc", "--perms", "1777", "--tmpfs", "/dev/shm"],
  ...(existsSync("/dev/mqueue") ? ["--mqueue", "/dev/mqueue"] : []),
];

/** nsenter's name for each kind of namespace, and its file in /proc/PID/ns. */
const namespaceFiles = { mount: "mnt", ipc: "ipc", user: "user" } as const;
type Kind = keyof typeof namespaceFiles;

export interface GangMembership {
  /** A command that runs the rest of its arguments with the gang's IPC and /dev/shm. It works until `leave`. */
  readonly joinCommand: readonly string[];
  leave(): void;
}

interface Gang {
  members: number;
  readonly descriptors: Promise<Map<Kind, number>>;
}

/**
 * The IPC namespace and /dev/shm that a gang's members on this node start from. No process is kept for them: the agent
 * holds them open for members that are yet to start, and the kernel frees them when the last member has ended.
 */
export class GangNamespaces {
  readonly #gangs = new Map<string, Gang>();
  readonly #kinds: readonly Kind[];

  constructor(userNamespaces: boolean) {
    this.#kinds = userNamespaces ? ["user", "mount", "ipc"] : ["mount", "ipc"];
  }

  async join(key: string): Promise<GangMembership> {
    const gang = this.#gangs.get(key) ?? { members: 0, descriptors: createNamespaces(this.#kinds) };
    this.#gangs.set(key, gang);
    gang.members++;
    const descriptors = await gang.descriptors.catch((error: unknown) => {
      this.#gangs.delete(key);
      throw error;
    });
    const files = [...descriptors].map(([kind, descriptor]) => `--${kind}=/proc/${process.pid}/fd/${descriptor}`);
    return {
      joinCommand: ["nsenter", ...files, "--preserve-credentials", "--"],
      leave: () => {
        if (--gang.members > 0) return;
        this.#gangs.delete(key);
        for (const descriptor of descriptors.values()) closeSync(descriptor);
      },
    };
  }
}

async function createNamespaces(kinds: readonly Kind[]): Promise<Map<Kind, number>> {
  const command = ["--dev-bind", "/", "/", ...privateIpc, "--", "sh", "-c", "echo $$; read -r _"];
  const child = spawn("bwrap", command, { cwd: "/", env: { PATH: process.env.PATH } });
  await once(child, "spawn");
  const descriptors = new Map<Kind, number>();
  try {
    for await (const line of child.stdout) {
      for (const kind of kinds)
        descriptors.set(kind, openSync(`/proc/${Number(line)}/ns/${namespaceFiles[kind]}`, "r"));
      return descriptors;
    }
    throw new Error(`the node cannot make its gang's namespaces: ${(await text(child.stderr)).trim()}`);
  } catch (error) {
    for (const descriptor of descriptors.values()) closeSync(descriptor);
    throw error;
  } finally {
    child.stdin.destroy();
  }
}
