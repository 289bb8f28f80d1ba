// What costly and large bodies take from a gateway: time, CPU and peak memory, and the delay that others see.
// Each gets a fresh `heddle dev`, so the figures include starting the parser's thread. Name a part of a case to run only it.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { costlyBodies, largestBodies } from "../gateway/bodies.fixture.mjs";

const main = new URL("../../dist/cli/main.js", import.meta.url).pathname;

async function measure(route, body, copies) {
  const data = mkdtempSync(join(tmpdir(), "heddle-bodies-"));
  const dev = spawn(process.execPath, [main, "dev", "--data", data, "--port", "0"], { stdio: "ignore" });
  try {
    while (!existsSync(join(data, "url"))) await sleep(50);
    await sleep(300);
    const [url, token] = ["url", "token"].map((name) => readFileSync(join(data, name), "utf8").trim());
    const [method, path] = route.split(" ");
    const proc = (file) => readFileSync(`/proc/${dev.pid}/${file}`, "utf8");
    const cpuMs = () => 10 * (Number(proc("stat").split(" ")[13]) + Number(proc("stat").split(" ")[14]));
    const peakMiB = () => Number(/VmHWM:\s+(\d+)/.exec(proc("status"))[1]) / 1024;
    const probe = () => fetch(`${url}/healthz`).then((response) => response.text());
    await probe();

    const before = { ms: performance.now(), cpuMs: cpuMs(), peakMiB: peakMiB() };
    const send = () => fetch(url + path, { method, body, headers: { authorization: `Bearer ${token}` } });
    let ms = 0;
    const answers = Promise.all(Array.from({ length: copies }, send)).finally(() => {
      ms = performance.now() - before.ms;
    });
    let othersWaitMs = 0;
    while (ms === 0) {
      const startMs = performance.now();
      await probe();
      othersWaitMs = Math.max(othersWaitMs, performance.now() - startMs);
      await sleep(20);
    }
    const figures = { ms, cpuMs: cpuMs() - before.cpuMs, moreMiB: peakMiB() - before.peakMiB, othersWaitMs };
    const rounded = Object.entries(figures).map(([name, value]) => [name, Math.round(value)]);
    return { status: [...new Set((await answers).map(({ status }) => status))].join(), ...Object.fromEntries(rounded) };
  } finally {
    dev.kill();
    await once(dev, "exit");
    rmSync(data, { recursive: true, force: true });
  }
}

const atOnce = costlyBodies.slice(0, 2).map(([name, route, body]) => [`20 at once: ${name}`, route, body]);
for (const [name, route, body] of [...costlyBodies, ...atOnce, ...largestBodies]) {
  if (!new RegExp(process.argv[2] ?? "").test(name)) continue;
  console.log(
    name.padEnd(52),
    JSON.stringify(await measure(route, Buffer.from(body()), name.startsWith("20 at once") ? 20 : 1)),
  );
}
