import type { Command } from "commander";
import { Client } from "../../client/client.js";
import { HeddleError } from "../../client/errors.js";
import { InputError } from "../../core/errors.js";
import { type ClusterFlags, contextFlag, flagsOf, urlFlag } from "../flags/cluster.js";
import { example } from "../flags/options.js";
import { readContext, saveContext } from "./contexts.js";
import { locate, selectedContext } from "./locate.js";

export function declare(command: Command): void {
  command
    .addOption(contextFlag())
    .addOption(urlFlag())
    .addHelpText("after", example("heddle logout", "heddle logout --context staging"))
    .action((_flags, invoked) => logout(flagsOf(invoked)));
}

async function logout(flags: ClusterFlags): Promise<void> {
  const context = selectedContext(flags);
  if (!context?.credentials) throw new InputError(`you are not signed in${context ? ` to ${context.name}` : ""}`);
  const client = new Client(locate(flags));
  try {
    await client.revoke({ tokenId: (await client.identity()).tokenId });
  } catch (error) {
    // A token that the cluster refuses needs no revoking. Any other is kept, so that it can still be revoked.
    if (!(error instanceof HeddleError && ["UNAUTHENTICATED", "FORBIDDEN"].includes(error.reason))) {
      throw new Error(
        `${(error as Error).message}. You are still signed in; "heddle context remove" only forgets the token.`,
      );
    }
  } finally {
    client.close();
  }
  saveContext({ ...readContext(context.name), credentials: null });
  console.log(`signed out of ${context.name}, and its token is revoked`);
}
