/**
 * From a YAML document to plain values, in one pass. The package's own `toJS` searches the document for each alias,
 * and does not count what aliases expand to, which is what the readers after it pay for.
 */
import { type Alias, isAlias, isMap, isNode, isScalar, isSeq, type Node, type YAMLMap, type YAMLSeq } from "yaml";
import { type Fault, mostMistakes, refusal } from "./faults.js";
import type { SizeLimits } from "./size-limits.js";
import { quoteIt, type Syntax } from "./yaml-syntax.js";

type Size = Record<"values" | "mappings" | "characters", number>;

interface Anchor {
  value: unknown;
  /** Null while its value is being read. */
  size: Size | null;
}

const measures = ["values", "mappings", "characters"] as const;

export class YamlValues {
  /** Numbers and booleans stay the text that was typed, so `1.10` and `007` lose nothing. */
  readonly root: unknown;
  /** What YAML would take silently, but no user means. */
  readonly faults: Fault[] = [];
  readonly #syntax: Syntax;
  readonly #name: string;
  readonly #limits: SizeLimits;
  readonly #anchors = new Map<string, Anchor>();
  readonly #size: Size = { values: 0, mappings: 0, characters: 0 };
  /** For each list its items, and for each mapping its keys, where they were typed. */
  readonly #places = new Map<unknown, readonly unknown[] | Map<string, Node>>();

  constructor(syntax: Syntax, name: string, limits: SizeLimits) {
    this.#syntax = syntax;
    this.#name = name;
    this.#limits = limits;
    this.root = this.#read(syntax.document.contents);
  }

  /** The line of the value at the path, or of the nearest one around it. It follows aliases and merge keys. */
  lineOf(path: readonly (string | number)[]): number {
    let value = this.root;
    let node: unknown = this.#syntax.document.contents;
    for (const step of path) {
      const places = this.#places.get(value);
      const place = places instanceof Map ? places.get(String(step)) : places?.[Number(step)];
      if (!place) break;
      node = place;
      value = (value as Record<string | number, unknown>)[step];
    }
    return this.#lineOfNode(node);
  }

  #read(node: unknown): unknown {
    if (!isNode(node)) return null;
    if (isAlias(node)) return this.#readAlias(node);
    if (node.tag?.startsWith("!")) this.#fault(node, `YAML gives a leading ! a meaning of its own; ${quoteIt}`);
    if (!node.anchor) return this.#readContent(node);
    const anchor: Anchor = { value: null, size: null };
    this.#anchors.set(node.anchor, anchor);
    const size = { ...this.#size };
    anchor.value = this.#readContent(node);
    for (const measure of measures) size[measure] = this.#size[measure] - size[measure];
    anchor.size = size;
    return anchor.value;
  }

  #readAlias(alias: Alias): unknown {
    const anchor = this.#anchors.get(alias.source);
    if (!anchor) this.#fault(alias, `there is no anchor &${alias.source} above; if this is text, ${quoteIt}`);
    else if (!anchor.size) this.#fault(alias, `*${alias.source} stands inside the value that it names`);
    else for (const measure of measures) this.#count(measure, anchor.size[measure], alias);
    return anchor?.value ?? null;
  }

  #readContent(node: Exclude<Node, Alias>): unknown {
    this.#count("values", 1, node);
    if (isMap(node)) return this.#readMapping(node);
    if (isSeq(node)) return this.#readList(node);
    if (node.value === null) return null;
    const text = node.source ?? "";
    this.#count("characters", text.length, node);
    return text;
  }

  #readList({ items }: YAMLSeq): unknown[] {
    const list = items.map((item) => this.#read(item));
    this.#places.set(list, items);
    return list;
  }

  #readMapping(node: YAMLMap): Record<string, unknown> {
    this.#count("mappings", 1, node);
    const entries = new Map<string, unknown>();
    const places = new Map<string, Node>();
    const typed = new Map<string, Node>();
    for (const pair of node.items) {
      const { key } = pair;
      const name = this.#readKey(key, node);
      const value = this.#read(pair.value);
      if (!isScalar(key)) continue;
      if (typeof key.value === "symbol") {
        for (const other of Array.isArray(value) ? value : [value]) this.#merge(other, key, entries, places);
        continue;
      }
      const earlier = typed.get(name);
      if (earlier) this.#fault(key, `${JSON.stringify(name)} is already set on line ${this.#lineOfNode(earlier)}`);
      typed.set(name, key);
      places.set(name, key);
      entries.set(name, value);
    }
    const mapping = Object.fromEntries(entries);
    this.#places.set(mapping, places);
    return mapping;
  }

  #readKey(key: unknown, mapping: Node): string {
    if (isScalar(key)) return String(this.#read(key) ?? key.source ?? "");
    this.#fault(mapping, `a key must be plain text; if the braces belong to a value, ${quoteIt}`);
    this.#read(key);
    return "";
  }

  /** Keys that are already there stay. */
  #merge(other: unknown, mergeKey: Node, entries: Map<string, unknown>, places: Map<string, Node>): void {
    const otherPlaces = this.#places.get(other);
    if (!(otherPlaces instanceof Map)) {
      // A syntax error or a missing anchor would be the cause, and says more.
      if (!this.#syntax.error && this.faults.length === 0)
        this.#fault(mergeKey, "<< takes a mapping, or a list of them");
      return;
    }
    for (const [name, place] of otherPlaces) {
      if (entries.has(name)) continue;
      entries.set(name, (other as Record<string, unknown>)[name]);
      places.set(name, place);
    }
  }

  #count(measure: keyof Size, amount: number, node: Node): void {
    this.#size[measure] += amount;
    if (this.#size[measure] <= this.#limits[measure]) return;
    const aliases = this.#anchors.size > 0 ? ", when each alias counts as all that it stands for" : "";
    const message = `the file has more than ${this.#limits[measure]} ${measure}${aliases}`;
    throw refusal(this.#name, [{ line: this.#lineOfNode(node), message }]);
  }

  #fault(node: Node, message: string): void {
    if (this.faults.length < mostMistakes) this.faults.push({ line: this.#lineOfNode(node), message });
  }

  #lineOfNode(node: unknown): number {
    return this.#syntax.lineAt((isNode(node) && node.range?.[0]) || 0);
  }
}
