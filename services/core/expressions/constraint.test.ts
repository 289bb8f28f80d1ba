import fc from "fast-check";
import { expect, test } from "vitest";
import { InputError } from "../errors.js";
import { limits } from "../limits.js";
import { parseConstraint } from "./constraint.js";

const own = (tag) => ({ namespace: { type: "self" }, tag });

test.each([
  ["IN,NODE,zk", { type: "range", scope: "NODE", targets: [own("zk")], min: 1, max: Number.POSITIVE_INFINITY }],
  [" notin , Rack , a , b\n", { scope: "RACK", targets: [own("a"), own("b")], min: 0, max: 0 }],
  ["cardinality,node,foo,bar,0,100", { targets: [own("foo"), own("bar")], min: 0, max: 100 }],
  ["CARDINALITY,NODE,7,2,2147483647", { targets: [own("7")], min: 2, max: 2147483647 }],
  [
    "rm.yarn.io/foo!=abc",
    { type: "attribute", expression: { type: "notIn", name: "rm.yarn.io/foo", values: ["abc"] } },
  ],
  ["java=1.7,1.8", { type: "attribute", expression: { type: "in", name: "java", values: ["1.7", "1.8"] } }],
  ["OR(in=1:room='a:b)')", { operands: [{ expression: { name: "in" } }, { expression: { values: ["a:b)"] } }] }],
  [
    "and(notin,node,bar:or(in,node,foo:in,node,moo))",
    { type: "and", operands: [{ text: "notin,node,bar" }, { type: "or", text: "or(in,node,foo:in,node,moo)" }] },
  ],
])("reads %j", (text, expected) => {
  expect(parseConstraint(text)).toMatchObject({ ...expected, text: text.trim() });
});

test.each([
  ["^", "expected IN, NOTIN, CARDINALITY, AND(...), OR(...) or name=value"],
  ["^foobar", "expected IN, NOTIN"],
  ["^zk(3),NOTIN,NODE,zk", "write only the expression that follows tag(n)"],
  ["^foo(3)", "write only the expression that follows tag(n)"],
  ["IN ^NODE", 'expected "," and then NODE or RACK'],
  ["cardinality,^NOWHERE,foo,0,1", "expected NODE or RACK"],
  ["IN,NODE^", 'expected "," and then a tag'],
  ["IN,NODE,a,^", "expected a tag"],
  ["cardinality,NODE,^0,1", "expected a tag, a minimum and a maximum"],
  ["CARDINALITY,NODE,a,^b,1", "expected the minimum"],
  ["CARDINALITY,NODE,a,^-1,1", "expected the minimum"],
  ["CARDINALITY,NODE,a,0,^1.5", "expected the maximum"],
  ["CARDINALITY,NODE,a,^3,2", "the minimum, 3, is above the maximum, 2"],
  ["notin,node,^bar/moo", "alone or after self/, not-self/, all/, app-id/ID/ or app-tag/TAG/"],
  ["notin,node,^app-id/moo", "alone or after self/"],
  ["notin,node,^app-id//moo", "alone or after self/"],
  ["notin,node,^all/a/moo", "alone or after self/"],
  ["notin,node,^app-tag/a/b/moo", "alone or after self/"],
  ["notin,node,all/^", "expected a tag: up to 128"],
  ["notin,node,^größe", "ASCII letters"],
  ["IN,NODE,a^:IN,NODE,b", "write AND(first:second)"],
  ["AND^,IN,NODE,a", 'expected "("'],
  ["AND(^)", "expected IN, NOTIN"],
  ["AND(IN,NODE,a^;IN,NODE,b)", 'expected ":" or ")"'],
  ["IN,NODE,a^)", "expected the end"],
  ["java=^", "expected a value"],
])("marks the place in %j", (marked, cause) => {
  const text = marked.replace("^", "");
  expect(() => parseConstraint(text)).toThrow(cause);
  expect(() => parseConstraint(text)).toThrow(`\n  ${text}\n  ${" ".repeat(marked.indexOf("^"))}^`);
});

test("length and depth are limited", () => {
  const nest = (depth) => `${"OR(".repeat(depth)}a=1${")".repeat(depth)}`;
  expect(parseConstraint(nest(limits.expressionDepth)).type).toBe("or");
  expect(() => parseConstraint(nest(limits.expressionDepth + 1))).toThrow("nested more than 32 levels");
  expect(() => parseConstraint(`IN,NODE${",a".repeat(3000)}`)).toThrow("the limit is 4096");
});

const id = fc.oneof(fc.stringMatching(/^\w[\w.@+-]{0,6}$/), fc.constantFrom("all", "self", "NODE", "AND", "3"));
const namespace = fc.oneof(
  fc.record({ type: fc.constantFrom("self", "not-self", "all") }),
  fc.record({ type: fc.constantFrom("app-id", "app-tag"), name: id }),
);
const some = (item) => fc.array(item, { minLength: 1, maxLength: 3 });

const range = fc
  .tuple(fc.constantFrom("NODE", "RACK"), some(fc.record({ namespace, tag: id })), fc.nat(9), fc.nat(9))
  .map(([scope, targets, min, more]) => {
    const tags = targets.map(({ namespace: { type, name }, tag }) => [type, name, tag].filter(Boolean).join("/"));
    const text = `CARDINALITY,${scope},${tags.join(" , ")},${min},${min + more}`;
    return { type: "range", scope, targets, min, max: min + more, text };
  });

const attribute = fc.tuple(fc.constantFrom("in", "notIn"), id, some(id)).map(([type, name, values]) => {
  const text = `${name}${type === "in" ? "=" : "!="}${values}`;
  return { type: "attribute", expression: { type, name, values, text }, text };
});

const { constraint } = fc.letrec((tie) => ({
  constraint: fc.oneof(
    { maxDepth: 3 },
    range,
    attribute,
    fc
      .tuple(fc.constantFrom("and", "or"), some(tie("constraint")))
      .map(([type, operands]) => ({ type, operands, text: `${type}(${operands.map(({ text }) => text).join(":")})` })),
  ),
}));

test("any constraint is read back from its text, in all five namespaces", () => {
  const property = fc.property(constraint, (expected) => {
    expect(parseConstraint(expected.text)).toEqual(expected);
  });
  fc.assert(property, { seed: 1, numRuns: 500 });
});

test("a typing mistake gives an InputError with a mark, or a constraint that leaves out none of the text", () => {
  const property = fc.property(constraint, fc.nat(), fc.string({ maxLength: 2 }), ({ text }, place, typed) => {
    const changed = text.slice(0, place % text.length) + typed + text.slice((place % text.length) + 1);
    try {
      return parseConstraint(changed).text === changed.trim();
    } catch (error) {
      return error instanceof InputError && /^.+\n.*\n +\^$/.test(error.message);
    }
  });
  fc.assert(property, { seed: 2, numRuns: 2000 });
});
