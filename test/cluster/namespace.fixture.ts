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

/** Joins two network namespaces by a link with one name at both ends, and gives their addresses. Null is this machine's. */
export function linkNamespaces(link: string, near: string | null, far: string): [string, string] {
  // From the range that is set aside for tests of networks.
  const [subnet, first] = [`198.${randomInt(18, 20)}.${randomInt(256)}`, 4 * randomInt(64)];
  const flags = [near === null ? "" : `-n ${near} `, `-n ${far} `];
  ip(`${flags[0]}link add ${link} type veth peer name ${link} netns ${far}`);
  const [nearAddress, farAddress] = flags.map((inside, end) => {
    const address = `${subnet}.${first + 1 + end}`;
    ip(`${inside}address add ${address}/30 dev ${link}`);
    ip(`${inside}link set ${link} up`);
    return address;
  });
  return [nearAddress, farAddress];
}

/** A network namespace behind a link that can be cut. The given ports of this machine's loopback are on its own too. */
export function networkNamespace(ports: number[]) {
  const name = `heddle${randomInt(1e6)}`;
  ip(`netns add ${name}`);
  ip(`-n ${name} link set lo up`);
  const [host] = linkNamespaces(name, null, name);

  const children = [];
  const start = (program: string, args: string[]) => children.push(spawn(program, args, { stdio: "ignore" }));
  const runInside = (args: string[]) => start("ip", ["netns", "exec", name, process.execPath, ...args]);
  start(process.execPath, ["-e", relayProgram, host, "127.0.0.1", ...ports.map(String)]);
  runInside(["-e", relayProgram, "127.0.0.1", host, ...ports.map(String)]);
  return {
    name,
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
