import { homedir } from "node:os";
import { resolve } from "node:path";
import { InputError } from "../../core/errors.js";

export type StoreAddress =
  | { readonly kind: "sqlite"; readonly name: string; readonly path: string }
  | { readonly kind: "postgres" | "esdb"; readonly name: string; readonly url: string };

const forms = "sqlite:PATH, postgres://USER:PASSWORD@HOST/DATABASE or esdb://HOST:2113";

/** `name` is the address without its secrets: the only form that may appear in a message. */
export function parseStoreUrl(text: string): StoreAddress {
  const url = text.trim();
  if (url.startsWith("sqlite:")) {
    const path = sqlitePath(url.slice("sqlite:".length));
    return { kind: "sqlite", name: `sqlite:${path}`, path };
  }
  const [, scheme, rest] = /^(postgres|postgresql|(?:esdb|kurrentdb)(?:\+discover)?):\/\/(.*)$/s.exec(url) ?? [];
  // Text of an unknown form is not repeated, because nobody can say where in it a password stands.
  if (scheme === undefined || rest === undefined) throw new InputError(`a store's address is ${forms}`);
  // A driver would take part of such a password for the host or the path, and name it in its errors.
  if (/[/?#].*@/s.test(rest)) {
    throw new InputError(
      "a store's address has an @ after a /, ? or #: in a user name, password or option, write them as %40, %2F, %3F and %23",
    );
  }
  const place = rest.slice(rest.lastIndexOf("@") + 1).replace(/[?#].*/s, "");
  return { kind: scheme.startsWith("postgres") ? "postgres" : "esdb", name: `${scheme}://${place}`, url };
}

function sqlitePath(path: string): string {
  if (path === "" || /^\/\/(?!\/)/.test(path)) {
    throw new InputError("a SQLite store's address is sqlite:PATH, such as sqlite:heddle.db or sqlite:/data/heddle.db");
  }
  // A shell does not expand a tilde that follows "sqlite:".
  return path.startsWith("~/") ? resolve(homedir(), path.slice(2)) : resolve(path);
}
