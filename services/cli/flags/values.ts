import { InputError } from "../../core/errors.js";

/** Reads a flag's text, if it was given, and names the flag in the parser's complaint. */
export function parsed<T>(flag: string, text: string, parse: (text: string) => T): T;
export function parsed<T>(flag: string, text: string | undefined, parse: (text: string) => T): T | undefined;
export function parsed<T>(flag: string, text: string | undefined, parse: (text: string) => T): T | undefined {
  try {
    return text === undefined ? undefined : parse(text);
  } catch (error) {
    throw error instanceof InputError ? new InputError(`${flag}: ${error.message}`) : error;
  }
}

/** From `a, b` or from a flag given several times. Each word comes once. */
export function commaList(texts: string | readonly string[] | undefined): string[] {
  const words = [texts ?? []].flat().flatMap((text) => text.split(","));
  return [...new Set(words.map((word) => word.trim()).filter(Boolean))];
}
