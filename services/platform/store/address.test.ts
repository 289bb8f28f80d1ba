import { homedir } from "node:os";
import { expect, test } from "vitest";
import { InputError } from "../../core/errors.js";
import { parseStoreUrl } from "./address.js";

test.each([
  ["sqlite:a b.db", `sqlite:${process.cwd()}/a b.db`],
  ["sqlite:///data/a.db", "sqlite:/data/a.db"],
  ["sqlite:~/a.db", `sqlite:${homedir()}/a.db`],
  [" postgres://me:secret@db:5432/heddle\r\n", "postgres://db:5432/heddle"],
  ["postgresql://me:se@cret@db/heddle?password=secret", "postgresql://db/heddle"],
  ["esdb+discover://me:secret@a:2113,b:2113?tls=true", "esdb+discover://a:2113,b:2113"],
])("%j is named without its secrets", (url, name) => {
  expect(parseStoreUrl(url).name).toBe(name);
});

test.each(["", "heddle.db", "sqlite:", "sqlite://a.db", "mysql://me:secret@db/x", "postgres://me:secret/1@db/x"])(
  "%j is refused without being repeated",
  (url) => {
    expect(() => parseStoreUrl(url)).toThrow(InputError);
    expect(() => parseStoreUrl(url)).not.toThrow(/secret/);
  },
);
