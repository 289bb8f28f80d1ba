import type { InputError } from "../errors.js";
import { Scanner } from "./scanner.js";
import type { NodeExpression } from "./syntax.js";

/*
 * or    := and ("||" and)*
 * and   := unary ("&&" unary)*
 * unary := "!" unary | "(" or ")" | test
 * test  := name [ ("=" | "!=") value | "in" "(" value ("," value)* ")" | ("<" | "<=" | ">" | ">=") number ]
 */

const wordPattern = /[\p{L}\p{M}\p{N}_.@+/:-]+/uy;
const decimalPattern = /^[+-]?(\d+(\.\d*)?|\.\d+)(e[+-]?\d+)?$/i;
const comparisons = ["<=", ">=", "<", ">"] as const;

/** Throws an InputError that marks the place. */
export function parseWhere(text: string): NodeExpression {
  const scanner = new Scanner(text, wordPattern);
  const expression = readOr(scanner);
  if (!scanner.atEnd) throw unexpected(scanner, '"&&", "||" or the end');
  return expression;
}

/** With its attribute missing, every test but `!=` is false. So is a numeric test of a value that is no number. */
export function satisfies(expression: NodeExpression, attributes: ReadonlyMap<string, string>): boolean {
  switch (expression.type) {
    case "and":
      return expression.operands.every((operand) => satisfies(operand, attributes));
    case "or":
      return expression.operands.some((operand) => satisfies(operand, attributes));
    case "not":
      return !satisfies(expression.operand, attributes);
  }
  const value = attributes.get(expression.name);
  if (value === undefined) return expression.type === "notIn";
  switch (expression.type) {
    case "present":
      return value !== "false";
    case "in":
      return expression.values.includes(value);
    case "notIn":
      return !expression.values.includes(value);
    case "<":
      return numberIn(value) < expression.value;
    case "<=":
      return numberIn(value) <= expression.value;
    case ">":
      return numberIn(value) > expression.value;
    case ">=":
      return numberIn(value) >= expression.value;
  }
}

/** `Number` alone would also read "" as 0 and "0x10" as 16. */
function numberIn(text: string): number {
  return decimalPattern.test(text) ? Number(text) : Number.NaN;
}

function readOr(scanner: Scanner): NodeExpression {
  return readChain(scanner, "or", "||", () => readChain(scanner, "and", "&&", () => readUnary(scanner)));
}

function readChain(scanner: Scanner, type: "and" | "or", symbol: string, read: () => NodeExpression): NodeExpression {
  const start = scanner.position;
  const operands = scanner.list(symbol, read);
  return operands.length === 1 ? operands[0] : { type, operands, text: scanner.textFrom(start) };
}

function readUnary(scanner: Scanner): NodeExpression {
  const start = scanner.position;
  if (scanner.take("!")) {
    return { type: "not", operand: scanner.nested(() => readUnary(scanner)), text: scanner.textFrom(start) };
  }
  if (!scanner.take("(")) return readTest(scanner);
  const inner = scanner.nested(() => readOr(scanner));
  if (!scanner.take(")")) throw unexpected(scanner, '"&&", "||" or ")"');
  return inner;
}

function readTest(scanner: Scanner): NodeExpression {
  const start = scanner.position;
  const name = scanner.attributeName('an attribute name, "!" or "("');
  if (scanner.sees("==")) throw scanner.expected('a single "="');
  if (scanner.take("=")) return { type: "in", name, values: [scanner.value()], text: scanner.textFrom(start) };
  if (scanner.take("!=")) return { type: "notIn", name, values: [scanner.value()], text: scanner.textFrom(start) };
  if (scanner.peekWord().toLowerCase() === "in") {
    scanner.word("in");
    if (!scanner.take("(")) throw scanner.expected('"(" and a list of values');
    const values = scanner.list(",", () => scanner.value());
    if (!scanner.take(")")) throw scanner.expected('"," or ")"');
    return { type: "in", name, values, text: scanner.textFrom(start) };
  }
  const type = comparisons.find((symbol) => scanner.take(symbol));
  if (type === undefined) return { type: "present", name, text: name };
  const value = numberIn(scanner.peekWord());
  if (!Number.isFinite(value)) throw scanner.expected(`a plain number after "${type}"`);
  scanner.word("a number");
  return { type, name, value, text: scanner.textFrom(start) };
}

/** Says what to write instead, for the habits that people bring from other languages. */
function unexpected(scanner: Scanner, what: string): InputError {
  const word = scanner.peekWord().toLowerCase();
  if (scanner.sees(",")) return scanner.expected(`${what}; for several values, write name in (a, b)`);
  if (word === "not" || word === "notin")
    return scanner.expected(`${what}; to exclude values, write !(name in (a, b))`);
  if (word === "" || word === "and" || word === "or") return scanner.expected(what);
  return scanner.expected(`${what}; a value with spaces needs quotes`);
}
