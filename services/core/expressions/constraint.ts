import { limits } from "../limits.js";
import { idPattern } from "./names.js";
import { Scanner } from "./scanner.js";
import type { Constraint, Namespace, Target } from "./syntax.js";

/*
 * YARN's placement expression. Keywords and scopes may be in any case.
 *
 * term   := ("IN" | "NOTIN") "," scope ("," target)+
 *         | "CARDINALITY" "," scope ("," target)+ "," min "," max
 *         | ("AND" | "OR") "(" term (":" term)* ")"
 *         | name ("=" | "!=") value ("," value)*
 * scope  := "NODE" | "RACK"
 * target := [ ("self" | "not-self" | "all" | "app-id/" id | "app-tag/" tag) "/" ] tag
 */

const wordPattern = /[\p{L}\p{M}\p{N}_.@+/-]+/uy;
const expectedTerm = "IN, NOTIN, CARDINALITY, AND(...), OR(...) or name=value";

interface Word {
  readonly text: string;
  readonly position: number;
}

/** Throws an InputError that marks the place. */
export function parseConstraint(text: string): Constraint {
  const scanner = new Scanner(text, wordPattern);
  const constraint = readTerm(scanner);
  if (scanner.sees(":")) throw scanner.expected("the end; to combine constraints, write AND(first:second)");
  if (!scanner.atEnd) throw scanner.expected("the end");
  return constraint;
}

function readTerm(scanner: Scanner): Constraint {
  const start = scanner.position;
  const name = scanner.attributeName(expectedTerm);
  const keyword = name.toUpperCase();

  const test = scanner.take("=") ? "in" : scanner.take("!=") ? "notIn" : null;
  if (test !== null) {
    const values = scanner.list(",", () => scanner.value());
    const text = scanner.textFrom(start);
    return { type: "attribute", expression: { type: test, name, values, text }, text };
  }
  if (keyword === "AND" || keyword === "OR") {
    if (!scanner.take("(")) throw scanner.expected('"("');
    const operands = scanner.nested(() => scanner.list(":", () => readTerm(scanner)));
    if (!scanner.take(")")) throw scanner.expected('":" or ")"');
    return { type: keyword === "AND" ? "and" : "or", operands, text: scanner.textFrom(start) };
  }
  if (keyword === "IN" || keyword === "NOTIN" || keyword === "CARDINALITY") return readRange(scanner, keyword, start);
  if (scanner.take("(") && /^\d+$/.test(scanner.peekWord())) {
    throw scanner.error(
      "write only the expression that follows tag(n), since the request has its own tags and count",
      start,
    );
  }
  throw scanner.error(`expected ${expectedTerm}`, start);
}

function readRange(scanner: Scanner, keyword: "IN" | "NOTIN" | "CARDINALITY", start: number): Constraint {
  if (!scanner.take(",")) throw scanner.expected('"," and then NODE or RACK');
  const scope = scanner.peekWord().toUpperCase();
  if (scope !== "NODE" && scope !== "RACK") throw scanner.expected("NODE or RACK");
  scanner.word("a scope");
  if (!scanner.take(",")) throw scanner.expected('"," and then a tag');
  const what = keyword === "CARDINALITY" ? "a tag or a bound" : "a tag";
  const words = scanner.list(",", (): Word => ({ position: scanner.position, text: scanner.word(what) }));

  let [min, max] = keyword === "IN" ? [1, Number.POSITIVE_INFINITY] : [0, 0];
  if (keyword === "CARDINALITY") {
    const [first] = words;
    const [low, high] = words.splice(-2);
    if (low === undefined || high === undefined || words.length === 0) {
      throw scanner.error("expected a tag, a minimum and a maximum, as in CARDINALITY,NODE,web,0,3", first.position);
    }
    [min, max] = [boundIn(scanner, low, "minimum"), boundIn(scanner, high, "maximum")];
    if (min > max) throw scanner.error(`the minimum, ${min}, is above the maximum, ${max}`, low.position);
  }
  const targets = words.map((word) => targetIn(scanner, word));
  return { type: "range", scope, targets, min, max, text: scanner.textFrom(start) };
}

function boundIn(scanner: Scanner, word: Word, what: string): number {
  if (/^\d{1,15}$/.test(word.text)) return Number(word.text);
  throw scanner.error(`expected the ${what}, a whole number from 0 with at most 15 digits`, word.position);
}

function targetIn(scanner: Scanner, word: Word): Target {
  const prefix = word.text.split("/");
  const tag = prefix.pop() ?? "";
  const namespace = namespaceIn(prefix);
  if (namespace === null) {
    throw scanner.error(
      "expected a tag, alone or after self/, not-self/, all/, app-id/ID/ or app-tag/TAG/",
      word.position,
    );
  }
  if (!isId(tag)) {
    throw scanner.error(
      `expected a tag: up to ${limits.idLength} ASCII letters, digits and _ . @ + -, starting with a letter, digit or _`,
      word.position + word.text.length - tag.length,
    );
  }
  return { namespace, tag };
}

function namespaceIn([type = "self", name, ...rest]: readonly string[]): Namespace | null {
  if (name === undefined) return type === "self" || type === "not-self" || type === "all" ? { type } : null;
  return (type === "app-id" || type === "app-tag") && isId(name) && rest.length === 0 ? { type, name } : null;
}

function isId(text: string): boolean {
  return text.length <= limits.idLength && idPattern.test(text);
}
