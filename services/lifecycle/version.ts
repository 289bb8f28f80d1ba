import { readFileSync } from "node:fs";

/** Of this installation of Heddle, such as 1.2.0. */
export const heddleVersion: string = JSON.parse(
  readFileSync(new URL("../../package.json", import.meta.url), "utf8"),
).version;
