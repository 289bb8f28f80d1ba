/** From text to the `yaml` package's document, stopping as soon as the text passes a limit. */
import { Composer, CST, type Document, Lexer, Parser, YAMLParseError } from "yaml";
import { type Fault, refusal, withoutStackTraces } from "./faults.js";
import { deepestNesting, type SizeLimits } from "./size-limits.js";

export interface Syntax {
  readonly document: Document;
  /** Only the first, because one syntax error sets off others that mislead. */
  readonly error: Fault | null;
  lineAt(offset: number): number;
}

export const quoteIt = "put the whole value in quotes";
export const nestedTooDeep = `values are nested more than ${deepestNesting} deep`;
export const foreignComment = /^\s*\/[/*]/;

/** Of lines in a row with at most a comment, the parser is given only so many: it takes time quadratic in their number. */
const mostEmptyLines = 50;

const syntaxCauses = new Map([
  ["TAB_AS_INDENT", "this line is indented with a tab; YAML needs spaces"],
  ["MULTIPLE_DOCS", "a second document starts here; a file holds one"],
  ["BLOCK_AS_IMPLICIT_KEY", `check the indentation, or if a value holds ": ", ${quoteIt}`],
  ["TAG_RESOLVE_FAILED", `YAML gives a leading ! a meaning of its own; ${quoteIt}`],
  ["BAD_ALIAS", `YAML gives a leading * or & a meaning of its own; ${quoteIt}`],
  ["MULTILINE_IMPLICIT_KEY", 'expected "key: value" on this line, with a space after the colon'],
]);

/** What comes along from web pages and chats, by the look of the line that fails. */
const pastedCauses: readonly [RegExp, string][] = [
  [/^\s*```/, "remove the ``` lines around the file"],
  [foreignComment, "a comment starts with #"],
  [/\u00A0/, "this line has a no-break space; type a plain space in its place"],
];

/** `text` has only \n for line ends. */
export function parseYaml(text: string, name: string, sizeLimits: SizeLimits): Syntax {
  const lineAt = lineFinder(text);
  const tokens = parseTokens(text, sizeLimits, (offset, message) => refusal(name, [{ line: lineAt(offset), message }]));
  const composer = new Composer({ schema: "core", resolveKnownTags: false, merge: true, uniqueKeys: false });
  const [first, second] = withoutStackTraces(() => {
    const [one, two] = composer.compose(tokens, true, text.length);
    return [one as Document.Parsed, two] as const;
  });
  if (second) first.errors.push(new YAMLParseError([second.range[0], second.range[1]], "MULTIPLE_DOCS", ""));
  if (first.errors.length === 0) return { document: first, error: null, lineAt };

  const { pos, code, message } = first.errors.reduce((a, b) => (b.pos[0] < a.pos[0] ? b : a));
  const lineStart = pos[0] === 0 ? 0 : text.lastIndexOf("\n", pos[0] - 1) + 1;
  const [typed = ""] = text.slice(lineStart).split("\n", 1);
  const pasted = pastedCauses.find(([pattern]) => pattern.test(typed))?.[1];
  const error = { line: lineAt(pos[0]), message: pasted ?? syntaxCauses.get(code) ?? message };
  return { document: first, error, lineAt };
}

function* parseTokens(
  text: string,
  { tokens: mostTokens, characters: mostCharacters }: SizeLimits,
  refuse: (offset: number, message: string) => Error,
): Generator<CST.Token> {
  const parser = new Parser();
  let tokens = 0;
  let characters = 0;
  let inScalar = false;
  let emptyLines = 0;
  /** The spaces and comment of a line that is skipped unless something else follows on it. */
  let held: string[] = [];
  for (const lexeme of new Lexer().lex(text)) {
    const type: CST.TokenType | null = inScalar ? null : CST.tokenType(lexeme);
    inScalar = type === "scalar";
    const isBlank = type === "space" || type === "comment";
    if (!inScalar) tokens += 1 + (type === "newline" ? 0 : lineEndsIn(lexeme).length);
    if (tokens > mostTokens) {
      throw refuse(parser.offset, `the file has more than ${mostTokens} tokens (words, marks, line ends and spaces)`);
    }
    if (!isBlank && lexeme.length > 1) characters += lexeme.length;
    if (characters > mostCharacters) {
      throw refuse(parser.offset, `the file has more than ${mostCharacters} characters in its keys and values`);
    }
    if (emptyLines > mostEmptyLines && isBlank) {
      held.push(lexeme);
    } else if (emptyLines > mostEmptyLines && type === "newline") {
      parser.offset += held.join("").length + lexeme.length;
      held = [];
    } else {
      while (held.length > 0) yield* parser.next(held.shift() ?? "");
      yield* parser.next(lexeme);
      if (!isBlank) emptyLines = type === "newline" ? emptyLines + 1 : 0;
    }
    // The stack also has the document, and the scalar being read.
    if (parser.stack.length > deepestNesting + 2) throw refuse(parser.offset, nestedTooDeep);
  }
  yield* parser.end();
}

/** Lines are counted only once one is asked for, which a correct file never does. */
function lineFinder(text: string): (offset: number) => number {
  let ends: number[] | undefined;
  return (offset) => {
    ends ??= lineEndsIn(text);
    let [low, high] = [0, ends.length];
    while (low < high) {
      const middle = (low + high) >> 1;
      if ((ends[middle] ?? 0) < offset) low = middle + 1;
      else high = middle;
    }
    return low + 1;
  };
}

function lineEndsIn(text: string): number[] {
  const ends: number[] = [];
  for (let end = text.indexOf("\n"); end >= 0; end = text.indexOf("\n", end + 1)) ends.push(end);
  return ends;
}
