import { InputError } from "../errors.js";
import { limits } from "../limits.js";
import { prefixedNamePattern } from "./names.js";

const blanks = /\s*/y;
const shownAround = 50;

/** A cursor over an expression, which always stands at the start of a token or at the end of the text. */
export class Scanner {
  readonly #text: string;
  readonly #wordPattern: RegExp;
  #position = 0;
  #tokenEnd = 0;
  #depth = 0;

  /** `wordPattern` is sticky, and says what a name or an unquoted value is made of. */
  constructor(text: string, wordPattern: RegExp) {
    if (text.length > limits.expressionLength) {
      throw new InputError(`the expression has ${text.length} characters, and the limit is ${limits.expressionLength}`);
    }
    this.#text = text;
    this.#wordPattern = wordPattern;
    this.#advance(0);
  }

  get position(): number {
    return this.#position;
  }

  get atEnd(): boolean {
    return this.#position === this.#text.length;
  }

  /** The source from there to the end of the last token taken. */
  textFrom(start: number): string {
    return this.#text.slice(start, this.#tokenEnd);
  }

  sees(symbol: string): boolean {
    return this.#text.startsWith(symbol, this.#position);
  }

  take(symbol: string): boolean {
    if (!this.sees(symbol)) return false;
    this.#advance(symbol.length);
    return true;
  }

  /** Empty if no word stands here. */
  peekWord(): string {
    this.#wordPattern.lastIndex = this.#position;
    return this.#wordPattern.exec(this.#text)?.[0] ?? "";
  }

  word(what: string): string {
    const word = this.peekWord();
    if (word === "") throw this.expected(what);
    this.#advance(word.length);
    return word;
  }

  attributeName(what: string): string {
    if (!prefixedNamePattern.test(this.peekWord())) throw this.expected(what);
    return this.word(what);
  }

  /** A word, or any text in single or double quotes. There are no escapes. */
  value(): string {
    const quote = ['"', "'"].find((mark) => this.sees(mark));
    if (quote === undefined) return this.word("a value");
    const close = this.#text.indexOf(quote, this.#position + 1);
    if (close < 0) throw this.error(`this ${quote} is never closed`);
    const value = this.#text.slice(this.#position + 1, close);
    this.#advance(value.length + 2);
    return value;
  }

  /** One item or more, with the separator between them. */
  list<T>(separator: string, read: () => T): [T, ...T[]] {
    const items: [T, ...T[]] = [read()];
    while (this.take(separator)) items.push(read());
    return items;
  }

  /** Every recursion of a parser goes through here, which bounds the stack of all code that walks the result. */
  nested<T>(read: () => T): T {
    if (++this.#depth > limits.expressionDepth) {
      throw this.error(`the expression is nested more than ${limits.expressionDepth} levels deep`);
    }
    const result = read();
    this.#depth--;
    return result;
  }

  expected(what: string): InputError {
    return this.error(`expected ${what}${this.atEnd ? ", but the expression ends" : ""}`);
  }

  /** The message, then the text with a mark under the place. Nothing in it can control a terminal. */
  error(message: string, position = this.#position): InputError {
    const [from, to] = [Math.max(0, position - shownAround), position + shownAround];
    const before = printable(`${from > 0 ? "..." : ""}${this.#text.slice(from, position)}`);
    const after = printable(`${this.#text.slice(position, to)}${to < this.#text.length ? "..." : ""}`);
    return new InputError(`${message}\n  ${before}${after}\n  ${" ".repeat([...before].length)}^`);
  }

  #advance(length: number): void {
    this.#tokenEnd = this.#position + length;
    blanks.lastIndex = this.#tokenEnd;
    blanks.test(this.#text);
    this.#position = blanks.lastIndex;
  }
}

function printable(text: string): string {
  return text.replace(/\s/g, " ").replace(/[\p{Cc}\p{Cf}\p{Cs}]/gu, "\ufffd");
}
