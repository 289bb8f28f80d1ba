/** Turns a provider's claims into a user, groups and a role. */
import { type Identity, type Role, roles } from "../../auth/tokens.js";
import { limits } from "../../core/limits.js";
import { nameProblem } from "../../core/validation/index.js";
import { HttpError } from "../../http/http-error.js";

export interface ClaimSettings {
  readonly userClaim: string;
  readonly groupsClaim: string;
  /** The groups that give each role. `*` is everyone whom the provider signs in. */
  readonly groupsByRole: Readonly<Record<Role, readonly string[]>>;
}

export type Person = Pick<Identity, "user" | "groups" | "role">;

export function personOf(claims: Readonly<Record<string, unknown>>, settings: ClaimSettings): Person {
  const { userClaim, groupsClaim, groupsByRole } = settings;
  const user = claims[userClaim];
  if (typeof user !== "string") throw refused(`the sign-in provider gave no claim "${userClaim}" to name the user`);
  const problem = nameProblem(user);
  if (problem) throw refused(`the claim "${userClaim}" is no user's name: it ${problem.message}`);
  if (userClaim === "email" && String(claims.email_verified) !== "true") {
    throw refused("the sign-in provider has not verified this e-mail address");
  }
  // Some providers give a lone group as text. A name that no queue could list is of no use here.
  const groups = [claims[groupsClaim] ?? []]
    .flat()
    .filter((group): group is string => typeof group === "string" && nameProblem(group) === null);
  if (groups.length > limits.groups || JSON.stringify(groups).length > limits.signInGroupsLength) {
    throw refused(`${user} is in more groups than a token can hold; have the provider give only Heddle's`);
  }
  const role = roles.findLast((each) => groupsByRole[each].some((group) => group === "*" || groups.includes(group)));
  if (role === undefined) {
    throw refused(
      `${user} is in none of the groups that may use this cluster: ${Object.values(groupsByRole).flat().join(", ")}`,
    );
  }
  return { user, groups, role };
}

function refused(message: string): HttpError {
  return new HttpError("FORBIDDEN", message);
}
