/** A parsed `where`. `text` is the part of the source that it was read from, for explanations. */
export type NodeExpression = { readonly text: string } & (
  | { readonly type: "and" | "or"; readonly operands: readonly NodeExpression[] }
  | { readonly type: "not"; readonly operand: NodeExpression }
  | { readonly type: "present"; readonly name: string }
  | { readonly type: "in" | "notIn"; readonly name: string; readonly values: readonly string[] }
  | { readonly type: "<" | "<=" | ">" | ">="; readonly name: string; readonly value: number }
);

/** Whose containers a tag counts. */
export type Namespace =
  { readonly type: "self" | "not-self" | "all" } | { readonly type: "app-id" | "app-tag"; readonly name: string };

export interface Target {
  readonly namespace: Namespace;
  readonly tag: string;
}

/** A parsed `constraint`. IN is the range from 1 to Infinity, and NOTIN the range from 0 to 0. */
export type Constraint = { readonly text: string } & (
  | { readonly type: "and" | "or"; readonly operands: readonly Constraint[] }
  | {
      readonly type: "range";
      readonly scope: "NODE" | "RACK";
      readonly targets: readonly Target[];
      readonly min: number;
      readonly max: number;
    }
  | { readonly type: "attribute"; readonly expression: NodeExpression }
);
