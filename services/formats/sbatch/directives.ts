/** Reads the `#SBATCH` lines of a script as `sbatch` does. */
import { InputError } from "../../core/errors.js";
import { quote } from "../../core/validation/problem.js";
import { type Fault, mostMistakes, refusal } from "../faults.js";
import { advice, harmlessSwitches, harmlessWithValue, honoured, type OptionName, otherNames } from "./options.js";

const longNames = [...honoured, ...harmlessWithValue, ...harmlessSwitches, ...advice.keys()];

export class Directives {
  /** What the user should know, though the job can run. */
  readonly notes: Fault[] = [];
  readonly #faults: Fault[] = [];
  readonly #given = new Map<string, { readonly value: string; readonly line: number }>();
  readonly #fileName: string;

  constructor(script: string, fileName: string) {
    this.#fileName = fileName;
    if (!/^#![ \t]*\S/.test(script)) {
      this.refuseAt(1, "the first line must be #! and the path of an interpreter, such as #!/bin/bash");
    }
    const readsOthers = !/^#SBATCH.*--ignore-pbs/m.test(script);
    let isHeader = true;
    for (const [index, text] of script.split("\n").entries()) {
      const line = index + 1;
      if (isHeader && text.startsWith("#SBATCH")) this.#attempt(line, () => this.#readLine(text.slice(7), line));
      else if (isHeader && readsOthers && /^#(PBS|BSUB)\s/.test(text)) {
        this.refuseAt(line, "only #SBATCH lines can be honoured; rewrite this one, or add #SBATCH --ignore-pbs");
      } else if (/^\s*#SBATCH/.test(text)) {
        this.#note(line, `ignored, as by sbatch, because it ${isHeader ? "is indented" : "follows a command"}`);
      } else if (!/^\s*(#|$)/.test(text)) isHeader = false;
    }
    const ignored = harmlessWithValue.filter((name) => this.#given.has(name)).map((name) => `--${name}`);
    if (ignored.length > 0) this.notes.push({ line: null, message: `without effect here: ${ignored.join(", ")}` });
  }

  has(name: OptionName): boolean {
    return this.#given.has(name);
  }

  /** The last value of an option. If `parse` throws an `InputError`, that is kept as a fault of its line. */
  read<T>(name: OptionName, parse: (text: string) => T): T | undefined {
    const given = this.#given.get(name);
    return given && this.#attempt(given.line, () => parse(given.value), `--${name}: `);
  }

  text(name: OptionName): string | undefined {
    return this.#given.get(name)?.value;
  }

  refuse(name: OptionName, cause: string): void {
    this.refuseAt(this.#given.get(name)?.line ?? null, `--${name}: ${cause}`);
  }

  refuseAt(line: number | null, message: string): void {
    if (this.#faults.length < mostMistakes) this.#faults.push({ line, message });
  }

  /** Throws one `InputError` with a line for each fault so far, if there are any. */
  demandNoFaults(): void {
    if (this.#faults.length > 0) throw refusal(this.#fileName, this.#faults);
  }

  #note(line: number, message: string): void {
    if (this.notes.length < 20) this.notes.push({ line, message });
  }

  #attempt<T>(line: number, work: () => T, prefix = ""): T | undefined {
    try {
      return work();
    } catch (error) {
      if (!(error instanceof InputError)) throw error;
      this.refuseAt(line, prefix + error.message);
      return undefined;
    }
  }

  #readLine(text: string, line: number): void {
    const words = wordsOf(text).reverse();
    for (let word = words.pop(); word !== undefined; word = words.pop()) {
      const { name, attached } = optionOf(word);
      if (harmlessSwitches.includes(name)) continue;
      const value = attached ?? words.pop();
      if (!value && harmlessWithValue.includes(name)) continue;
      if (!value) throw new InputError(`--${name} needs a value`);
      this.#given.set(name, { value, line });
    }
  }
}

/** Quotes group, a backslash takes the next character as it is, and `#` starts a comment. Nothing is expanded. */
function wordsOf(text: string): string[] {
  const words: string[] = [];
  let word: string | null = null;
  let openQuote: string | null = null;
  for (const [piece] of text.matchAll(/\\?./gsu)) {
    if (openQuote === null && piece === "#") break;
    if (openQuote === null && /^\s$/.test(piece)) {
      if (word !== null) words.push(word);
      word = null;
      continue;
    }
    word ??= "";
    if (piece === openQuote) openQuote = null;
    else if (openQuote === null && (piece === '"' || piece === "'")) openQuote = piece;
    else if (openQuote === null && /[“”‘’]/.test(piece))
      throw new InputError(`${piece} is no plain quote; type " or '`);
    else word += piece.replace(/^\\(?=.)/su, "");
  }
  if (openQuote !== null) throw new InputError(`a ${openQuote} is not closed`);
  return word === null ? words : [...words, word];
}

function optionOf(word: string): { name: string; attached: string | undefined } {
  if (/^-?\p{Pd}/u.test(word) && !/^--?[^\p{Pd}]/u.test(word) && word !== "--") {
    throw new InputError(`${quote(word)} does not start with plain hyphens; type them again`);
  }
  if (word === "hetjob" || word === "packjob")
    throw new InputError(`${word} cannot be honoured; use a job file's gang`);
  const long = /^--([^=]+)(?:=(.*))?$/s.exec(word);
  const [, typed, attached] = long ?? /^-([^-])(.+)?$/s.exec(word) ?? [];
  if (typed === undefined) throw new InputError(`${quote(word)} is not an option. Quote a value that has spaces`);
  const name = long ? longNameOf(typed) : otherNames.get(typed);
  if (name === undefined) throw new InputError(`${long ? "--" : "-"}${typed} is unknown, or cannot be honoured`);
  if (advice.has(name)) throw new InputError(`--${name} cannot be honoured: ${advice.get(name)}`);
  return { name, attached };
}

/** Like `sbatch`, it takes any beginning of a name that only one option has. */
function longNameOf(typed: string): string | undefined {
  if (longNames.includes(typed)) return typed;
  const [only, ...others] = longNames.filter((name) => name.startsWith(typed));
  if (others.length > 0) throw new InputError(`--${typed} could be --${[only, ...others].join(" or --")}`);
  return only ?? (typed.length > 1 ? otherNames.get(typed) : undefined);
}
