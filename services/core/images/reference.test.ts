import { expect, test } from "vitest";
import { parseImage } from "./reference.js";

const digest = `sha256:${"a".repeat(64)}`;

test.each([
  ["python", "docker.io", "library/python", "latest", null],
  ["python:3.12-slim", "docker.io", "library/python", "3.12-slim", null],
  ["pytorch/pytorch", "docker.io", "pytorch/pytorch", "latest", null],
  ["localhost/a", "localhost", "a", "latest", null],
  ["127.0.0.1:5000/a/b_c:V1", "127.0.0.1:5000", "a/b_c", "V1", null],
  ["[::1]:5000/a", "[::1]:5000", "a", "latest", null],
  [`GHCR.io/a:1@${digest}`, "ghcr.io", "a", "1", digest],
])("%s names an image", (text, registry, repository, tag, digest) => {
  expect(parseImage(text)).toEqual({ registry, repository, tag, digest });
});

test.each([
  "",
  "Python",
  "a b",
  "a:",
  "a/",
  "https://ghcr.io/a",
  "ghcr.io/../a",
  "-a",
  "a@sha256:12",
  "u:p@host/a",
  "a\n",
])("%j does not", (text) => expect(parseImage(text)).toBeNull());
