import { mkdir } from "node:fs/promises";
import { join } from "node:path";
import { startGateway } from "../gateway/gateway.js";
import { readTextFile } from "../platform/files/text-file.js";
import { openStore } from "../platform/store/open.js";
import { loadKey } from "../platform/tokens.js";
import { dataFolder } from "./cluster-flags.js";
import { connectFromFlags, type KafkaFlags } from "./kafka-flags.js";
import type { ServiceFlags } from "./service-flags.js";
import { runService } from "./service-process.js";
import { readTls, type TlsFlags } from "./tls-files.js";

interface GatewayFlags extends ServiceFlags, KafkaFlags, TlsFlags {
  readonly store: string;
  readonly key?: string;
  readonly data?: string;
  readonly host: string;
  readonly port: number;
  readonly nodeCa?: string;
}

export function runGateway(flags: GatewayFlags): Promise<never> {
  return runService("gateway", flags, async ({ log, metrics, defer }) => {
    const { host, port, data } = flags;
    const key = await loadKey(flags.key ?? join(dataFolder(flags), "key"));
    const tls = (await readTls(flags)) ?? undefined;
    const nodeCa = flags.nodeCa ? await readTextFile(flags.nodeCa) : undefined;
    if (!tls && !/^(127\.|::1$|localhost$)/.test(host))
      log.warn("without --tls-cert, tokens cross the network as they are");
    if (data) await mkdir(data, { recursive: true, mode: 0o700 });
    const historyPath = data ? join(data, "history.db") : undefined;

    const store = await openStore(flags.store, { create: false });
    defer(() => store.close());
    const bus = await connectFromFlags(flags, log);
    defer(() => bus.close());
    return startGateway({ bus, store, key, log, metrics, host, port, tls, nodeCa, historyPath });
  });
}
