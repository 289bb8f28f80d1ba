import { expect, test } from "vitest";
import { personOf } from "./people.js";

const groupsByRole = { viewer: ["staff"], user: ["ml"], operator: ["ops"] };
const read = (claims, more = {}) =>
  personOf(claims, { userClaim: "sub", groupsClaim: "groups", groupsByRole, ...more });

test("the highest role of a person's groups holds", () => {
  expect(read({ sub: "ada", groups: ["ops", "staff", 7, " "] })).toEqual({
    user: "ada",
    groups: ["ops", "staff"],
    role: "operator",
  });
  expect(read({ sub: "ada", groups: "ml" }).role).toBe("user");
  expect(read({ sub: "ada" }, { groupsByRole: { ...groupsByRole, viewer: ["*"] } }).role).toBe("viewer");
});

test.each([
  [{ sub: "ada" }, {}, "none of the groups"],
  [{ sub: "ada", groups: ["*"] }, {}, "none of the groups"],
  [{ sub: "ada\n", groups: ["ml"] }, {}, "no user's name"],
  [{ sub: "ada", groups: ["ml"] }, { userClaim: "login" }, 'no claim "login"'],
  [{ email: "ada@example.org", groups: ["ml"] }, { userClaim: "email" }, "not verified"],
  [{ sub: "ada", groups: Array.from({ length: 900 }, (_, i) => `department-${i}`) }, {}, "more groups"],
])("case %# is refused with its cause", (claims, settings, cause) => {
  expect(() => read(claims, settings)).toThrow(cause);
});
