import { execFile } from "node:child_process";
import { homedir, userInfo } from "node:os";
import { promisify } from "node:util";
import { InputError } from "../../../core/errors.js";

/** Whom a container runs as. */
export interface Account {
  readonly name: string;
  readonly uid: number;
  readonly gid: number;
  readonly home: string;
  /** A command that runs the rest of its arguments as this account. Empty for the agent's own. */
  readonly switchCommand: readonly string[];
}

/** Below this are the system's accounts, which no submitter's name may stand for. */
const firstPersonalUid = 1000;
const rememberMs = 60_000;

const run = promisify(execFile);

/** Decides the account of each user's containers. */
export type AccountOf = (user: string) => Promise<Account>;

/**
 * `runAs` is `self`, `submitter` or an account's name; by default `nobody` for root and `self` for anyone else.
 * `folder` is one that containers must be able to enter.
 */
export async function openAccounts(runAs: string | undefined, folder: string): Promise<AccountOf> {
  const own = ownAccount();
  const wanted = runAs ?? (own.uid === 0 ? "nobody" : "self");
  if (wanted === "self" || wanted === own.name) return async () => own;
  if (own.uid !== 0) throw new InputError(`--run-as ${wanted} needs an agent that is run by root`);

  const fixed = await lookUp(wanted === "submitter" ? "nobody" : wanted);
  await runAsAccount(fixed, ["test", "-x", folder]).catch((error: NodeJS.ErrnoException) => {
    throw new InputError(
      error.code === "ENOENT"
        ? "running containers as another account needs the program setpriv, from util-linux"
        : `the account ${fixed.name} cannot reach ${folder}. Let it pass through the folders above (chmod o+x), or use --run-as self`,
    );
  });
  if (wanted !== "submitter") return async () => fixed;

  const known = new Map<string, Promise<Account>>();
  return async (user) => {
    const found = known.get(user) ?? lookUp(user);
    if (!known.has(user)) setTimeout(() => known.delete(user), rememberMs).unref();
    known.set(user, found);
    const account = await found;
    if (account.uid < firstPersonalUid) throw new InputError(`${user} is a system account, which runs no containers`);
    return account;
  };
}

function runAsAccount(account: Account, command: readonly string[]): Promise<unknown> {
  const [program = "", ...rest] = [...account.switchCommand, ...command];
  return run(program, rest, { env: { PATH: process.env.PATH } });
}

function ownAccount(): Account {
  const [uid, gid] = [process.getuid?.() ?? -1, process.getgid?.() ?? -1];
  try {
    return { name: userInfo().username, uid, gid, home: homedir(), switchCommand: [] };
  } catch {
    // An image is often run under a number that has no account.
    return { name: `${uid}`, uid, gid, home: process.env.HOME ?? "/", switchCommand: [] };
  }
}

async function lookUp(name: string): Promise<Account> {
  const { stdout } = await run("getent", ["passwd", "--", name], { timeout: 30_000 }).catch(() => ({ stdout: "" }));
  const [found, , uid, gid, , home = "/"] = stdout.trim().split(":");
  // getent also answers to a number, which is not a name.
  if (found !== name) throw new InputError(`this machine has no account named ${name}`);
  const switchCommand = ["setpriv", `--reuid=${uid}`, `--regid=${gid}`, "--init-groups", "--no-new-privs", "--"];
  return { name, uid: Number(uid), gid: Number(gid), home, switchCommand };
}
