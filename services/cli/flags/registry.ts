import type { Command } from "commander";
import { SchemaRegistry } from "../../platform/codec/registry.js";
import { flag } from "./options.js";

export interface RegistryFlags {
  readonly schemaRegistry?: string;
}

export function addRegistryFlag(command: Command): Command {
  const description = "a Schema Registry, for callers that use Confluent's framing";
  return command.addOption(flag("--schema-registry <url>", description).helpGroup("Kafka:"));
}

export function registryFromFlags({ schemaRegistry }: RegistryFlags): SchemaRegistry | null {
  return schemaRegistry ? new SchemaRegistry(schemaRegistry) : null;
}

/** Registers the schemas of the masters' two topics with this prefix, and says so. */
export async function registerSchemas(registry: SchemaRegistry, prefix: string): Promise<void> {
  const callId = await registry.publishCall(prefix);
  const replyId = [...(await registry.publishReplies(prefix)).values()].at(-1);
  console.log(
    `\nSchemas at ${registry.name}: ${prefix}requests-value (id ${callId}), ${prefix}replies-value (id ${replyId})`,
  );
}
