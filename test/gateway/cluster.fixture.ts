import { randomBytes } from "node:crypto";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { pino } from "pino";
import { Registry } from "prom-client";
import { vi } from "vitest";
import { startAllocator } from "../../services/allocator/service.js";
import { defaultAllocatorSettings } from "../../services/allocator/settings.js";
import { tokenKeyOf } from "../../services/auth/key-file.js";
import { issueToken } from "../../services/auth/tokens.js";
import { Client } from "../../services/client/index.js";
import { startCommitter } from "../../services/committer/committer.js";
import { defaultCommitterSettings } from "../../services/committer/settings.js";
import { startGateway } from "../../services/gateway/gateway.js";
import { startNode } from "../../services/node/node.js";
import { createInProcessBus } from "../../services/platform/bus/in-process.js";
import { openStore } from "../../services/platform/store/open.js";
import { assertVerified } from "../../services/verify/verify.js";

/** The real services in this process, with one node, n1. */
export async function startCluster(gatewayOptions = {}) {
  const folder = mkdtempSync(join(tmpdir(), "heddle-gateway-"));
  const bus = createInProcessBus();
  const store = await openStore(`sqlite:${join(folder, "log.db")}`);
  const key = tokenKeyOf(randomBytes(32));
  const services = [];
  const start = async (starter, options = {}) => {
    const service = await starter({
      bus,
      store,
      key,
      log: pino({ level: "error" }),
      metrics: new Registry(),
      ...options,
    });
    services.push(service);
    return service;
  };

  const committer = await start(startCommitter, { name: "test", settings: defaultCommitterSettings });
  await vi.waitUntil(() => committer.leading(), 60_000);
  await start(startAllocator, { settings: defaultAllocatorSettings, algorithms: [] });
  const gateway = await start(startGateway, gatewayOptions);
  const capacity = { cpuMilli: 64_000, memoryMiB: 64_000, gpuMilli: 0, named: [] };
  const node = { name: "n1", dataFolder: join(folder, "n1"), capacity, attributes: [], devices: [] };
  await start(startNode, { ...node, runAs: "self", endContainersOnStop: true });
  await vi.waitUntil(() => services.every((service) => service.ready()), 60_000);

  const token = (user: string, claims = {}) =>
    issueToken(key, { user, groups: [], role: "user", ttlMs: 3_600_000, ...claims });
  return {
    folder,
    bus,
    key,
    gateway,
    token,
    client: async (user: string) => new Client({ url: gateway.url, token: await token(user) }),
    startGateway: (options = {}) => start(startGateway, options),
    startNode: (options = {}) => start(startNode, { ...node, ...options }),
    async stop() {
      for (const service of services.reverse()) await service.stop();
      await bus.close();
      await assertVerified(store).finally(() => store.close());
      rmSync(folder, { recursive: true, force: true });
    },
  };
}
