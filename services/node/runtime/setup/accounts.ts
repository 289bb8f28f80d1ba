import { execFile } from "node:child_process";
import { lchownSync } from "node:fs";
import { homedir, userInfo } from "node:os";
import { promisify } from "node:util";
import { InputError } from "../../../core/errors.js";
import type { StartOrder } from "../../../core/messages.generated.js";

/** Whom a container runs as. */
export interface Account {
  readonly name: string;
  readonly uid: number;
  readonly gid: number;
  /** Null if it has none of its own. The container's temporary folder then serves. */
  readonly home: string | null;
  /** The machine knows no name for its uid and gid. */
  readonly unlisted?: boolean;
  /** A command that runs the rest of its arguments as this account. Empty for the agent's own. */
  readonly switchCommand: readonly string[];
}

export interface UidRange {
  readonly first: number;
  readonly last: number;
}

/** Above the ranges that systemd, SSSD and subordinate uids take by default, and below 2^31, where some programs fail. */
export const defaultUidRange: UidRange = { first: 2_100_000_000, last: 2_100_999_999 };

/** Below this are the system's accounts, which no submitter's name may stand for. */
const firstPersonalUid = 1000;
const rememberMs = 60_000;

const run = promisify(execFile);

/** Decides the account of each user's containers. */
export type AccountOf = (order: Pick<StartOrder, "user" | "userNumber">) => Promise<Account>;

/**
 * `runAs` is `self`, `submitter` or an account's name. Without it, root gives each user a uid of the range, and any
 * other agent lends its own. `folder` is one that containers must be able to enter.
 */
export async function openAccounts(
  runAs: string | undefined,
  folder: string,
  range = defaultUidRange,
): Promise<AccountOf> {
  const own = ownAccount();
  if (isOwnAccount(runAs)) return async () => own;
  if (own.uid !== 0) {
    if (runAs !== undefined) throw new InputError(`--run-as ${runAs} needs an agent that is run by root`);
    return async ({ user }) => ({ ...own, name: user, home: null });
  }
  if (runAs === undefined) {
    await requireAccess(fromRange(range, `with uid ${range.first}`, 0), folder);
    // An order of release 0.1.0 has no number.
    return async ({ user, userNumber }) =>
      userNumber === null ? lookUp("nobody") : fromRange(range, user, userNumber);
  }
  const fixed = await lookUp(runAs === "submitter" ? "nobody" : runAs);
  await requireAccess(fixed, folder);
  return runAs === "submitter" ? submitterAccounts() : async () => fixed;
}

export function isOwnAccount(runAs: string | undefined): boolean {
  return runAs === "self" || runAs === ownAccount().name;
}

export function parseUidRange(text: string): UidRange {
  const [first = 0, last = 0] = /^(\d+)-(\d+)$/.exec(text.trim())?.slice(1).map(Number) ?? [];
  if (first >= firstPersonalUid && first <= last && last < 2 ** 31) return { first, last };
  throw new InputError(`write it as FIRST-LAST, from ${firstPersonalUid} to ${2 ** 31 - 1}, as in 500000-599999`);
}

/** Makes the account the owner of a file or folder that the agent has just made. */
export function giveTo(account: Account, path: string): void {
  if (account.switchCommand.length > 0) lchownSync(path, account.uid, account.gid);
}

function fromRange({ first, last }: UidRange, name: string, userNumber: number): Account {
  const uid = first + userNumber;
  if (uid > last) throw new Error(`the cluster has more users than this node's --uid-range ${first}-${last} has uids`);
  return { name, uid, gid: uid, home: null, unlisted: true, switchCommand: setpriv(uid, uid, "--clear-groups") };
}

function submitterAccounts(): AccountOf {
  const known = new Map<string, Promise<Account>>();
  return async ({ user }) => {
    const found = known.get(user) ?? lookUp(user);
    if (!known.has(user)) setTimeout(() => known.delete(user), rememberMs).unref();
    known.set(user, found);
    const account = await found;
    if (account.uid < firstPersonalUid) throw new InputError(`${user} is a system account, which runs no containers`);
    return account;
  };
}

async function requireAccess(account: Account, folder: string): Promise<void> {
  const [program = "", ...rest] = [...account.switchCommand, "test", "-x", folder];
  try {
    await run(program, rest, { env: { PATH: process.env.PATH } });
  } catch (error) {
    const { code, stderr } = error as NodeJS.ErrnoException & { stderr: string };
    if (code === "ENOENT") {
      throw new InputError("running containers as another account needs the program setpriv, from util-linux");
    }
    if (stderr) throw new InputError(`cannot run containers as the account ${account.name}: ${stderr.trim()}`);
    throw new InputError(
      `the account ${account.name} cannot reach ${folder}. Let it pass through the folders above (chmod o+x), or use --run-as self`,
    );
  }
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
  const [found, , uidText, gidText, , home = "/"] = stdout.trim().split(":");
  // getent also answers to a number, which is not a name.
  if (found !== name) throw new InputError(`this machine has no account named ${name}`);
  const [uid, gid] = [Number(uidText), Number(gidText)];
  return { name, uid, gid, home, switchCommand: setpriv(uid, gid, "--init-groups") };
}

function setpriv(uid: number, gid: number, groups: string): string[] {
  return ["setpriv", `--reuid=${uid}`, `--regid=${gid}`, groups, "--no-new-privs", "--"];
}
