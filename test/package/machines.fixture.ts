import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { appendFileSync, mkdirSync } from "node:fs";
import { join } from "node:path";
import { onTestFinished } from "vitest";
import { linkNamespaces, networkNamespace } from "../cluster/namespace.fixture.js";
import { run } from "./manual.fixture.js";

/**
 * Stands for a machine: it has its own network, host name, processes, /etc and /var, and shares the other files. The
 * given ports of this machine's loopback are on its own too. All that runs there ends with the test.
 */
export async function startMachine(hostName: string, folder: string, ports: number[], env) {
  const root = join(folder, hostName);
  mkdirSync(join(root, "var/lib"), { recursive: true });
  execFileSync("cp", ["-a", "/etc", root]);
  const network = networkNamespace(ports);
  const setUp = `mount --bind ${root}/etc /etc; mount --bind ${root}/var /var; hostname ${hostName}; echo; cat`;
  const unshare = ["unshare", "--uts", "--pid", "--mount-proc", "--kill-child", "bash", "-ec", setUp];
  const holder = spawn("nsenter", [`--net=/run/netns/${network.name}`, ...unshare], {
    stdio: ["pipe", "pipe", "inherit"],
  });
  const ended = once(holder, "exit");
  onTestFinished(async () => {
    holder.stdin.end();
    await ended;
    await network.close();
  });
  await Promise.race([once(holder.stdout, "data"), ended.then(() => Promise.reject(new Error("unshare failed")))]);

  const enter = ["-t", `${holder.pid}`, "--mount", "--uts", "--net", `--pid=/proc/${holder.pid}/ns/pid_for_children`];
  const variables = { ...env };
  const machine = {
    hostName,
    network,
    root,
    /** Runs lines as root, to their end. Their exports last, as in one shell. */
    async sh(lines: string) {
      const script = `${lines}\nenv -0 >/var/exported`;
      const result = await run("nsenter", [...enter, "bash", "-ec", script], { env: variables });
      const exported = execFileSync("cat", [join(root, "var/exported")], { encoding: "utf8" });
      for (const [, name, value] of exported.matchAll(/(?:^|\0)(HEDDLE_\w+)=([^\0]*)/g)) variables[name] = value;
      return result.stdout;
    },
    /** Starts a service, and resolves with a function that stops it by SIGTERM. Its output goes to /var/services.log. */
    async start(line: string, account = "root") {
      const asAccount = `setpriv --reuid ${account} --regid ${account} --init-groups`;
      const pid = (await machine.sh(`${asAccount} env ${line} &>>/var/services.log </dev/null & echo $!`)).trim();
      return () => machine.sh(`kill ${pid}; while grep -qs '^State:.[^Z]' /proc/${pid}/status; do sleep 0.1; done`);
    },
  };
  return machine;
}

/** Gives each a route to the other, under its host name. */
export function connect(one, other): void {
  const addresses = linkNamespaces(`to-${other.hostName}`, one.network.name, other.network.name);
  for (const [end, { hostName }] of [one, other].entries()) {
    for (const { root } of [one, other]) appendFileSync(join(root, "etc/hosts"), `${addresses[end]} ${hostName}\n`);
  }
}
