import * as z from "zod";
import { limits } from "../core/limits.js";
import { listOf, text, view, whole } from "./fields.js";

const sha256 = z
  .string("sha256 must be text")
  .regex(/^[0-9a-f]{64}$/, "must be a SHA-256: 64 hexadecimal digits, in lower case");

export const uploadPath = z.object({ sha256: sha256.describe("Of the body.") });

export const archive = view("Archive", {
  sha256,
  bytes: z.int("bytes must be a whole number").min(1, "bytes must be at least 1"),
});
export type Archive = z.infer<typeof archive>;

export const uploadOffer = z.object({
  archives: z
    .array(archive, "archives must be a list of {sha256, bytes}")
    .max(limits.uploadArchives, `an upload has at most ${limits.uploadArchives} archives`),
});

export const missingArchives = view("MissingArchives", {
  missing: listOf(text).describe("The SHA-256 of each archive that has to be sent."),
});
export type MissingArchives = z.infer<typeof missingArchives>;

export const removedFiles = view("RemovedFiles", { bytes: whole });
export type RemovedFiles = z.infer<typeof removedFiles>;
