import { mkdir } from "node:fs/promises";
import { join } from "node:path";
import type { Command } from "commander";
import { loadKey } from "../../auth/key-file.js";
import { readTextFile } from "../../formats/text-file.js";
import { startGateway } from "../../gateway/gateway.js";
import { openStore } from "../../platform/store/open.js";
import { dataFolder, defaultPort } from "../flags/cluster.js";
import { addKafkaFlags, connectFromFlags, type KafkaFlags } from "../flags/kafka.js";
import { example, flag, parsePort } from "../flags/options.js";
import { type ServiceFlags, withServiceFlags, withStoreFlag } from "../flags/service.js";
import { type FileFlags, fileOptions, withFileFlags } from "./file-flags.js";
import { addOidcFlags, type OidcFlags, signInSettings } from "./oidc-flags.js";
import { runService } from "./service-process.js";
import { readTls, type TlsFlags } from "./tls-files.js";

interface GatewayFlags extends ServiceFlags, KafkaFlags, TlsFlags, OidcFlags, FileFlags {
  readonly store: string;
  readonly key?: string;
  readonly data?: string;
  readonly host: string;
  readonly port: number;
  readonly nodeCa?: string;
}

export function declare(command: Command): void {
  withStoreFlag(command)
    .addOption(flag("--key <file>", "the cluster's key (default: the file `key` in the data folder)"))
    .addOption(
      flag("--data <folder>", "keeps users' files, and an index that saves reading the whole log at each start"),
    )
    .addOption(flag("--host <address>", "the address to listen on").default("127.0.0.1"))
    .addOption(flag("--port <port>", "the port; 0 takes any that is free").argParser(parsePort).default(defaultPort))
    .addOption(flag("--tls-cert <file>", "serve https with this PEM certificate"))
    .addOption(flag("--tls-key <file>", "its PEM key"))
    .addOption(flag("--node-ca <file>", "the PEM certificates to trust when it fetches logs from nodes"));
  withServiceFlags(addKafkaFlags(addOidcFlags(withFileFlags(command))))
    .addHelpText(
      "after",
      example(
        "heddle gateway --brokers kafka:9092 --store postgres://db/heddle --key cluster.key --data /var/lib/heddle",
      ),
    )
    .action(runGateway);
}

function runGateway(flags: GatewayFlags): Promise<never> {
  return runService("gateway", flags, async ({ log, metrics, defer }) => {
    const { host, port, data } = flags;
    const files = fileOptions(flags, dataFolder(flags));
    const signIn = signInSettings(flags);
    const key = await loadKey(flags.key ?? join(dataFolder(flags), "key"));
    const tls = (await readTls(flags)) ?? undefined;
    const nodeCa = flags.nodeCa ? await readTextFile(flags.nodeCa) : undefined;
    if (!tls && !/^(127\.|::1$|localhost$)/.test(host))
      log.warn("without --tls-cert, tokens cross the network as they are");
    if (data) await mkdir(data, { recursive: true, mode: 0o700 });
    const historyPath = data ? join(data, "history.db") : undefined;

    const store = await openStore(flags.store, { create: false });
    defer(() => store.close());
    const bus = await connectFromFlags(flags, { log, role: "gateway" });
    defer(() => bus.close());
    return startGateway({ bus, store, key, log, metrics, host, port, tls, nodeCa, historyPath, files, signIn });
  });
}
