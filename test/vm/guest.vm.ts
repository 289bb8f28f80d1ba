// Boots a guest with cgroup version 2 and systemd 252 for each script in guest/. Kafka stays on the host.
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { expect, onTestFinished, test } from "vitest";
import { freshPrefix, kafkaBrokers } from "../support/kafka.js";

const checkout = fileURLToPath(new URL("../..", import.meta.url));
const image = join(checkout, ".cache/vm");
const shipped = "dist infra node_modules package.json schemas services test tsconfig.json vitest.config.ts".split(" ");

test.for(["units", "node-tests"])("%s pass in the guest", async (script) => {
  if (!existsSync(image)) execFileSync(join(checkout, "test/vm/build-image.sh"), [image], { stdio: "inherit" });
  const [broker, ...more] = await kafkaBrokers();
  expect([broker, ...more]).toEqual([expect.stringMatching(/^(127\.0\.0\.1|localhost):\d+$/)]);

  const folder = mkdtempSync(join(tmpdir(), "heddle-vm-"));
  onTestFinished(() => rmSync(folder, { recursive: true }), 300_000);
  const [payload, disk] = [join(folder, "payload"), join(folder, "payload.ext4")];
  execFileSync("mkdir", ["-p", join(payload, "heddle")]);
  execFileSync("cp", ["-a", ...shipped, join(payload, "heddle")], { cwd: checkout });
  execFileSync("cp", [process.execPath, join(payload, "node")]);
  writeFileSync(join(payload, "settings"), `KAFKA_BROKERS=${broker}\nTOPIC_PREFIX=${freshPrefix()}\n`);
  execFileSync("mkfs.ext4", ["-q", "-d", payload, disk, "2G"]);

  const kernelArguments = [
    "root=/dev/vda rw console=ttyS0 quiet panic=-1 net.ifnames=0",
    `systemd.run="/bin/sh -c 'mount /dev/vdb /opt && /opt/heddle/test/vm/guest/start.sh ${script}'"`,
    "systemd.run_success_action=poweroff-immediate systemd.run_failure_action=poweroff-immediate",
  ];
  const guest = spawn("qemu-system-x86_64", [
    ...["-accel", "tcg", "-m", "3G", "-smp", "2", "-nographic", "-no-reboot", "-snapshot"],
    ...["-kernel", join(image, "kernel"), "-initrd", join(image, "initrd"), "-append", kernelArguments.join(" ")],
    ...[join(image, "root.ext4"), disk].flatMap((file) => ["-drive", `file=${file},format=raw,if=virtio`]),
    ...["-nic", "user,model=virtio-net-pci"],
  ]);
  onTestFinished(() => void guest.kill());
  let output = "";
  for (const stream of [guest.stdout, guest.stderr]) {
    stream.on("data", (bytes) => {
      output += bytes;
      process.stdout.write(bytes);
    });
  }
  await once(guest, "close");
  expect(/^exit status of the script: (\d+)/m.exec(output)?.[1]).toBe("0");
});
