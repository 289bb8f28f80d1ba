/**
 * Sessions: the WebSockets that reach into a running container. Binary frames carry bytes, and from the server each
 * begins with its channel. Text frames carry the messages below, as JSON.
 */
import * as z from "zod";
import { limits } from "../core/limits.js";
import { containerPath } from "./containers.js";
import * as parameter from "./parameters.js";

const side = z.int().min(1).max(limits.terminalSide);

export const clientMessage = z.discriminatedUnion("type", [
  // No more bytes will come. A socket that closes without it has been cut.
  z.object({ type: z.literal("end") }),
  z.object({ type: z.literal("resize"), rows: side, columns: side }),
]);
export type ClientMessage = z.infer<typeof clientMessage>;

export type ServerMessage =
  /** The first on a container's input: how many bytes of it the container has been given before. */
  | { readonly type: "offset"; readonly offset: number }
  /** A port has sent its last byte. */
  | { readonly type: "end" }
  /** The last of a command, after all its output. */
  | { readonly type: "exit"; readonly exitCode: number };

const command = z.string("must be given once").transform((text, context) => {
  const words = z.array(z.string().regex(/^[^\0]*$/)).min(1);
  try {
    return words.parse(JSON.parse(text));
  } catch {
    context.addIssue("must be a JSON array of the program and its arguments");
    return z.NEVER;
  }
});

const sideParameter = parameter.wholeNumber().refine((count) => side.safeParse(count).success, {
  error: `must be from 1 to ${limits.terminalSide}`,
});

export const execQuery = z.object({
  command: command.describe("The program and its arguments, as a JSON array."),
  term: parameter.optional(
    z.string().regex(/^[\w.+-]{1,64}$/, "must be a terminal's type"),
    "Gives it a terminal with this TERM.",
  ),
  rows: parameter.optional(sideParameter, "Of the terminal. 24 by default."),
  columns: parameter.optional(sideParameter, "Of the terminal. 80 by default."),
});

export const useQuery = z.object({
  use: parameter.optional(parameter.text, "A random name. Connections that share it within an hour are one event."),
});

export const portPath = containerPath.extend({
  port: parameter.text.describe("One of the container's ports, by name."),
});
