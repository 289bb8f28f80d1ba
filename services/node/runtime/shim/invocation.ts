/** A command and all that it starts with, in the terms of shim.sh. The steps happen in the order of the fields. */
export interface Invocation {
  /** The process writes 0 to each of these files, which moves it into a cgroup. */
  readonly cgroupFiles: readonly string[];
  /**
   * A command that runs the rest of its arguments, as `setpriv` does, or nothing. It runs as the agent's account, so it
   * must hold nothing that a user wrote. The folder, the variables and the command take effect inside it.
   */
  readonly wrapper: readonly string[];
  readonly folder: string;
  /** Used if `folder` cannot be entered, and made if it does not exist. */
  readonly fallbackFolder: string | null;
  /** A file to make if `fallbackFolder` is used. */
  readonly fallbackMark?: string;
  readonly variables: ReadonlyMap<string, string>;
  readonly command: readonly string[];
}

/** Where a shim writes about one container. */
export interface ShimFiles {
  readonly runFile: string;
  /** The path of the container's logs, less `.stdout` and `.stderr`. */
  readonly log: string;
  /** The FIFO of its standard input, as input.ts describes it. With null that is empty. */
  readonly input: string | null;
}

/** Names that bash or shim.sh keeps for itself or acts on, so that `env` has to set them. */
const reservedName =
  /^(BASH.*|COMP_.*|DIRSTACK|EPOCH.*|E?UID|EXECIGNORE|FUNC(NAME|NEST)|GROUPS|HISTCMD|LC_ALL|LINENO|OPTIND|PIPESTATUS|PPID|S?RANDOM|SECONDS|SHELLOPTS|SHLVL|_|shim_.*)$/;

/** The messages that `read_invocation` in shim.sh reads. All that comes from the invocation is quoted. */
export function encodeInvocation(invocation: Invocation, files?: ShimFiles): string {
  const { command } = invocation;
  const exported: string[] = [];
  const carried = new Map<string, string>();
  for (const [name, value] of invocation.variables) {
    const plain = /^[A-Za-z_]\w*$/.test(name) && !reservedName.test(name);
    const carrier = plain ? name : `shim_${carried.size}`;
    if (!plain) carried.set(carrier, name);
    exported.push(`${carrier}=${value}`);
  }
  const assignments = [
    `run_file=${quote(files?.runFile ?? "")}`,
    `log=${quote(files?.log ?? "")}`,
    `input=${quote(files?.input ?? "")}`,
    `shim_cgroup_files=(${words(invocation.cgroupFiles)})`,
    `shim_wrapper=(${words(invocation.wrapper)})`,
  ];
  const steps = [
    `enter_folder ${words([invocation.folder, invocation.fallbackFolder ?? "", invocation.fallbackMark ?? ""])}`,
    `export PATH ${words(exported)}`,
    `become ${words([command[0] ?? "", ...(carried.size === 0 ? command : renaming(carried, command))])}`,
  ];
  return message(assignments.join(" ")) + message(steps.join("; "));
}

function message(text: string): string {
  if (text.includes("\0")) throw new Error("its command, folder or environment holds a NUL character");
  return `${Buffer.byteLength(text)}\n${text}`;
}

/**
 * Has `env` move each carrier's value to its real name, and then run the command. The values may be secrets, so they
 * stay out of the arguments, which every account can read.
 */
function renaming(namesByCarrier: ReadonlyMap<string, string>, command: readonly string[]): string[] {
  const removals = [...namesByCarrier.keys()].map((carrier) => `-u ${carrier}`);
  const settings = [...namesByCarrier].map(([carrier, name]) => `'${name.replace(/['\\]/g, "\\$&")}='\${${carrier}}`);
  // env would take a program with = in its path for one more variable. nice changes nothing, and runs any program.
  const launcher = command[0]?.includes("=") ? ["/usr/bin/nice", "-n", "0", "--"] : [];
  return ["/usr/bin/env", "-S", [...removals, "--", ...settings].join(" "), ...launcher, ...command];
}

function words(texts: readonly string[]): string {
  return texts.map(quote).join(" ");
}

/** Inside single quotes a shell gives meaning to nothing but the next single quote. */
function quote(text: string): string {
  return `'${text.includes("'") ? text.replaceAll("'", "'\\''") : text}'`;
}
