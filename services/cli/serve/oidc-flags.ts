import type { Command } from "commander";
import { InputError } from "../../core/errors.js";
import { parseDuration } from "../../formats/units.js";
import type { SignInSettings } from "../../gateway/sign-in/sessions.js";
import { flag } from "../flags/options.js";
import { commaList, parsed } from "../flags/values.js";

export interface OidcFlags {
  readonly oidcIssuer?: string;
  readonly oidcClient?: string;
  readonly oidcClientSecret?: string;
  readonly oidcScopes?: string;
  readonly oidcUserClaim: string;
  readonly oidcGroupsClaim: string;
  readonly oidcOperators: string;
  readonly oidcUsers: string;
  readonly oidcViewers: string;
  readonly oidcTokenTtl: string;
}

export function addOidcFlags(command: Command): Command {
  const flags = [
    flag("--oidc-issuer <url>", "let people sign in at this OpenID Connect provider"),
    flag("--oidc-client <id>", "Heddle's client id there"),
    flag("--oidc-client-secret <secret>", "its secret, if it has one; prefer the variable"),
    flag(
      "--oidc-scopes <names>",
      "scopes to ask for (default: profile, email, groups and offline_access, where offered)",
    ),
    flag("--oidc-user-claim <name>", "the claim that names a user; people must not be able to change it").default(
      "sub",
    ),
    flag("--oidc-groups-claim <name>", "the claim that lists a user's groups").default("groups"),
    flag("--oidc-operators <groups>", "the groups whose members are operators").default("heddle-operators"),
    flag("--oidc-users <groups>", "the groups whose members may run work; * is everyone").default("heddle-users"),
    flag("--oidc-viewers <groups>", "the groups whose members may read").default("heddle-viewers"),
    flag("--oidc-token-ttl <duration>", "the longest time before the provider is asked about a person again").default(
      "1h",
    ),
  ];
  for (const option of flags) command.addOption(option.helpGroup("Single sign-on:"));
  return command;
}

export function signInSettings(flags: OidcFlags): SignInSettings | undefined {
  const { oidcIssuer, oidcClient: client, oidcScopes } = flags;
  if (!oidcIssuer && !client) return undefined;
  if (!oidcIssuer || !client) throw new InputError("--oidc-issuer and --oidc-client go together");
  const issuer = URL.canParse(oidcIssuer) ? new URL(oidcIssuer) : null;
  const isLocal = issuer?.protocol === "http:" && /^(127(\.\d+){3}|\[::1\]|localhost)$/.test(issuer.hostname);
  if (issuer === null || !(issuer.protocol === "https:" || isLocal)) {
    throw new InputError("--oidc-issuer: must be an https address, or an http one on this machine");
  }
  const tokenLifetimeMs = parsed("--oidc-token-ttl", flags.oidcTokenTtl, parseDuration);
  if (tokenLifetimeMs < 1_000 || tokenLifetimeMs > 86_400_000) {
    throw new InputError("--oidc-token-ttl: must be from one second to one day");
  }
  return {
    issuer,
    client,
    clientSecret: flags.oidcClientSecret || undefined,
    scopes: oidcScopes === undefined ? undefined : commaList(oidcScopes.split(" ")),
    userClaim: flags.oidcUserClaim,
    groupsClaim: flags.oidcGroupsClaim,
    groupsByRole: {
      viewer: commaList(flags.oidcViewers),
      user: commaList(flags.oidcUsers),
      operator: commaList(flags.oidcOperators),
    },
    tokenLifetimeMs,
  };
}
