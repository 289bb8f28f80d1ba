import { execFileSync, spawn } from "node:child_process";
import { randomInt } from "node:crypto";
import { once } from "node:events";

/** Its arguments are the address to listen on, the one to pass connections on to, and the ports. */
const relayProgram = `
const net = require("node:net");
const [from, to, ...ports] = process.argv.slice(1);
for (const port of ports) {
  net.createServer((near) => {
    const far = net.connect(port, to);
    for (const [one, other] of [[near, far], [far, near]]) one.on("error", () => other.destroy()).pipe(other);
  }).listen(port, from);
}`;

const ip = (words: string) => execFileSync("ip", words.split(" "));

/** A network namespace behind a link that can be cut. The given ports of this machine's loopback are on its own too. */
export function networkNamespace(ports: number[]) {
  const name = `heddle${randomInt(1e6)}`;
  // From the range that is set aside for tests of networks.
  const subnet = `198.18.${randomInt(256)}`;
  ip(`netns add ${name}`);
  ip(`link add ${name} type veth peer name eth0 netns ${name}`);
  ip(`address add ${subnet}.1/30 dev ${name}`);
  ip(`-n ${name} address add ${subnet}.2/30 dev eth0`);
  for (const link of [`link set ${name}`, `-n ${name} link set lo`, `-n ${name} link set eth0`]) ip(`${link} up`);

  const children = [];
  const start = (program: string, args: string[]) => children.push(spawn(program, args, { stdio: "ignore" }));
  const runInside = (args: string[]) => start("ip", ["netns", "exec", name, process.execPath, ...args]);
  start(process.execPath, ["-e", relayProgram, `${subnet}.1`, "127.0.0.1", ...ports.map(String)]);
  runInside(["-e", relayProgram, "127.0.0.1", `${subnet}.1`, ...ports.map(String)]);
  return {
    /** Runs Node.js with these arguments. */
    runInside,
    cut: () => ip(`link set ${name} down`),
    mend: () => ip(`link set ${name} up`),
    async close() {
      for (const child of children.reverse()) if (child.kill()) await once(child, "exit");
      ip(`link delete ${name}`);
      ip(`netns delete ${name}`);
    },
  };
}
