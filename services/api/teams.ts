import * as z from "zod";
import { text } from "./fields.js";

const names = z.array(text).readonly();

const bindings = {
  users: names.describe("Whom it may call as."),
  groups: names.describe("The groups that it may claim for them."),
  queues: names.describe("Paths. Each covers the queues below it."),
};

export const teamBindings = z.strictObject(bindings).describe("All that calls on the team's topic may name.");
export type TeamBindings = z.infer<typeof teamBindings>;

export const teamsView = z.object({ teams: z.array(z.object({ name: z.string(), ...bindings })) });
export type TeamsView = z.infer<typeof teamsView>;
