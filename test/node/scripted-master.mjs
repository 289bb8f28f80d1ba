// A master that runs in a container. For each `call-N.json` that appears in its folder it makes that call.
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { Master } from "../../dist/client/index.js";

const master = await Master.register();
master.onNotice((notice) => writeFileSync("notices", `${JSON.stringify(notice)}\n`, { flag: "a" }));

for (let number = 1; ; number++) {
  while (!existsSync(`call-${number}.json`)) await sleep(20);
  await master.allocate(JSON.parse(readFileSync(`call-${number}.json`, "utf8")));
}
