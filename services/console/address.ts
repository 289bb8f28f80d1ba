/** All that is on screen follows from the address, which is the fragment: `#/applications/ID?at=TIME`. */
export interface Address {
  readonly path: readonly string[];
  readonly query: Readonly<Record<string, string>>;
}

/** Null or an empty text takes a parameter out. */
export type QueryChange = Readonly<Record<string, string | number | null | undefined>>;

/** Browsers limit how often the history may change, and a slider or a typist would pass that. */
const writeDelayMs = 200;

let current: Address = { path: [], query: {} };
let onChange = (): void => {};
let writeTimer: number | undefined;

export function address(): Address {
  return current;
}

/** Calls back at once, and at each change. A token in the fragment is handed over, and leaves the address bar. */
export function watchAddress(onToken: (token: string) => void, listener: () => void): void {
  onChange = listener;
  const read = (): void => {
    clearTimeout(writeTimer);
    const token = /^#token=(.*)/.exec(location.hash)?.[1];
    if (token !== undefined) {
      history.replaceState(null, "", hrefOf(current));
      onToken(token);
    }
    current = parseAddress(location.hash);
    onChange();
  };
  addEventListener("hashchange", read);
  read();
}

export function parseAddress(fragment: string): Address {
  const [, path = "", query = ""] = /^#?([^?]*)\??(.*)$/s.exec(fragment) ?? [];
  const decode = (part: string): string => new URLSearchParams(`part=${part}`).get("part") ?? "";
  return { path: path.split("/").filter(Boolean).map(decode), query: Object.fromEntries(new URLSearchParams(query)) };
}

export function hrefOf({ path, query }: Address): string {
  const search = String(new URLSearchParams(query)).replaceAll("%3A", ":");
  return `#/${path.map(encodeURIComponent).join("/")}${search && `?${search}`}`;
}

/** Another page at the same moment. */
export function hrefTo(path: readonly string[], change: QueryChange = {}): string {
  const { at, span } = current.query;
  return hrefOf({ path, query: queryOf({ at, span, ...change }) });
}

/** This page with other parameters. */
export function hrefWith(change: QueryChange): string {
  return hrefTo(current.path, { ...current.query, ...change });
}

/** Goes to an address of `hrefTo` or `hrefWith` as a link does, so that Back returns from it. */
export function visit(href: string): void {
  clearTimeout(writeTimer);
  history.replaceState(null, "", hrefOf(current));
  if (href !== hrefOf(current)) history.pushState(null, "", href);
  current = parseAddress(href);
  onChange();
}

/** Lists are paged forwards only, so `cursor` holds the cursors of all pages so far, with spaces between them. */
export function cursorsIn({ query }: Address): string[] {
  return query.cursor?.split(" ") ?? [];
}

/** Changes parameters without an entry in the browser's history. */
export function adjust(change: QueryChange): void {
  current = parseAddress(hrefWith(change));
  clearTimeout(writeTimer);
  const { hash } = location;
  writeTimer = setTimeout(() => {
    // A link may have been followed whose event is still to come.
    if (location.hash === hash) history.replaceState(null, "", hrefOf(current));
  }, writeDelayMs);
  onChange();
}

export function queryOf(change: QueryChange): Record<string, string> {
  return Object.fromEntries(
    Object.entries(change).flatMap(([name, value]) => ((value ?? "") === "" ? [] : [[name, String(value)]])),
  );
}
