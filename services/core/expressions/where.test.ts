import fc from "fast-check";
import { expect, test } from "vitest";
import { InputError } from "../errors.js";
import { limits } from "../limits.js";
import { parseWhere, satisfies } from "./where.js";

const node = new Map(
  Object.entries({
    ssd: "true",
    spot: "false",
    zone: "us-east-1a",
    java: "1.70",
    "gpu.model": "NVIDIA-H100",
    "example.com/room": "Hall B, (east)",
    city: "Zürich",
    cores: "64",
    empty: "",
    mask: "0x10",
    in: "in",
  }),
);

test.each([
  ["ssd", true],
  ["spot", false],
  ["missing", false],
  ["empty", true],
  ["zone=us-east-1a && gpu.model = NVIDIA-H100", true],
  ["zone=US-EAST-1A", false],
  ["java=1.7", false],
  ["java<=1.7 && java>=1.7", true],
  ["java<1.7 || java>1.7", false],
  ["cores>9 && cores>-1 && cores<1e3", true],
  ["zone>0 || zone<=0 || empty>=0 || mask>0", false],
  ["missing!=a", true],
  ["missing=a || missing in (a) || missing<1 || missing>=1", false],
  ["zone!=us-east-1a", false],
  ["zone IN (b, 'us-east-1a')", true],
  [`example.com/room="Hall B, (east)" && empty='' && city=Zürich`, true],
  ["in in(in)", true],
  ["ssd || spot && missing", true],
  ["(ssd || spot) && missing", false],
  ["!ssd && spot", false],
  ["!zone=b", true],
  ["\tssd\r\n&&\u00a0!!ssd\n", true],
])("%j is %s", (text, expected) => {
  expect(satisfies(parseWhere(text), node)).toBe(expected);
});

test("each part keeps its own text", () => {
  expect(parseWhere(" ( a = 1 || b ) && !c ")).toMatchObject({
    text: "( a = 1 || b ) && !c",
    operands: [{ text: "a = 1 || b", operands: [{ text: "a = 1" }, { text: "b" }] }, { text: "!c" }],
  });
});

test.each([
  ["^", 'expected an attribute name, "!" or "(", but the expression ends'],
  ["ssd && ^|| a", "expected an attribute name"],
  ["zone=^", "expected a value"],
  ["zone^==a", 'expected a single "="'],
  ["ssd ^& a", 'expected "&&", "||" or the end'],
  ["ssd ^and a", 'expected "&&", "||" or the end'],
  ["ssd^)", 'expected "&&", "||" or the end'],
  ["(ssd^", 'expected "&&", "||" or ")"'],
  ["zone=a^,b", "write name in (a, b)"],
  ["zone ^not in (a)", "write !(name in (a, b))"],
  ["model=Tesla ^T4", "needs quotes"],
  ["zone in ^a", 'expected "("'],
  ["zone in (^)", "expected a value"],
  ["zone in (a ^b)", 'expected "," or ")"'],
  ['zone=^"a', 'this " is never closed'],
  ["zone=^“a”", "expected a value"],
  ["memory>=^16Gi", 'expected a plain number after ">="'],
  ["memory<^1e999", "expected a plain number"],
])("marks the place in %j", (marked, cause) => {
  const text = marked.replace("^", "");
  expect(() => parseWhere(text)).toThrow(cause);
  expect(() => parseWhere(text)).toThrow(`\n  ${text}\n  ${" ".repeat(marked.indexOf("^"))}^`);
});

test("an error shows only the part around the place, without control characters", () => {
  const shown = `...${"a &&\n".repeat(10).replaceAll("\n", " ")}\ufffd[2J${"x".repeat(46)}...`;
  const text = `${"a &&\n".repeat(100)}\x1b[2J${"x".repeat(100)}`;
  expect(() => parseWhere(text)).toThrow(`\n  ${shown}\n  ${" ".repeat(53)}^`);
});

test("length and depth are limited", () => {
  const nest = (depth) => `${"(".repeat(depth)}ssd${")".repeat(depth)}`;
  expect(parseWhere(`${nest(limits.expressionDepth)} && ${nest(limits.expressionDepth)}`).type).toBe("and");
  expect(() => parseWhere(nest(limits.expressionDepth + 1))).toThrow("nested more than 32 levels");
  expect(() => parseWhere(`${"!".repeat(4000)}a`)).toThrow("nested more than 32 levels");
  expect(parseWhere("a".padEnd(limits.expressionLength)).type).toBe("present");
  expect(() => parseWhere("a".padEnd(limits.expressionLength + 1))).toThrow("4097 characters, and the limit is 4096");
});

test("operators bind as JavaScript's do", () => {
  const leaves = { ssd: true, spot: false, "cores>8": true, "zone=b": false, "zone!=b": true, "java in (8,9)": false };
  const { formula } = fc.letrec((tie) => ({
    formula: fc.oneof(
      { maxDepth: 6 },
      fc.constantFrom(...Object.keys(leaves)).map((leaf) => [leaf]),
      tie("formula").map((inner) => ["!", ...inner]),
      tie("formula").map((inner) => ["(", ...inner, ")"]),
      fc.tuple(tie("formula"), fc.constantFrom("&&", "||"), tie("formula")).map((parts) => parts.flat()),
    ),
  }));
  const property = fc.property(formula, fc.constantFrom("", " "), (tokens, blank) => {
    const expected = new Function(`return ${tokens.map((token) => leaves[token] ?? token).join(" ")}`)();
    expect(satisfies(parseWhere(tokens.join(blank)), node)).toBe(expected);
  });
  fc.assert(property, { seed: 1, numRuns: 1000 });
});

test("any text gives an InputError with a mark, or an expression whose text means the same", () => {
  const token = fc.constantFrom(..."a b 1 in ! && || ( ) , = != < >= ' \" é \0".split(" "), " ");
  const property = fc.property(fc.string({ unit: token, maxLength: 8 }), (text) => {
    let parsed: ReturnType<typeof parseWhere>;
    try {
      parsed = parseWhere(text);
    } catch (error) {
      return error instanceof InputError && /^.+\n.*\n +\^$/.test(error.message);
    }
    expect(parseWhere(parsed.text)).toEqual(parsed);
  });
  fc.assert(property, { seed: 2, numRuns: 5000 });
});
