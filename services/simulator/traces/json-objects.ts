import { quote } from "../../formats/fields.js";
import { lineError } from "./trace.js";

export type Fields = Readonly<Record<string, unknown>>;

/** JSON objects one after another, as Hadoop writes them, or in one list. Each comes with its first line. */
export function* jsonObjects(text: string, fileName: string): Generator<{ line: number; fields: Fields }> {
  let line = 1;
  for (let start = 0; start < text.length; start++) {
    const character = text.charAt(start);
    if (character === "\n") line++;
    if (/[\s,[\]]/.test(character)) continue;
    if (character !== "{") {
      const found = quote(
        text
          .slice(start, start + 40)
          .split("\n", 1)
          .join(),
      );
      throw lineError(fileName, line, `expected a JSON object, and found ${found}`);
    }
    const object = text.slice(start, endOfObject(text, start));
    yield { line, fields: parse(object, fileName, line) };
    line += lineBreaks(object);
    start += object.length - 1;
  }
}

function endOfObject(text: string, start: number): number {
  let depth = 0;
  let inString = false;
  for (let at = start; at < text.length; at++) {
    const character = text[at];
    if (character === '"') inString = !inString;
    else if (inString) at += character === "\\" ? 1 : 0;
    else if (character === "{") depth++;
    else if (character === "}" && --depth === 0) return at + 1;
  }
  return text.length;
}

function parse(object: string, fileName: string, line: number): Fields {
  try {
    return JSON.parse(object);
  } catch (error) {
    const [cause = "", position] = (error as Error).message.split(/ in JSON at position (\d+)/);
    if (position === undefined || Number(position) >= object.trimEnd().length) {
      const what = position === undefined ? `is not JSON: ${cause.replace(/\s+/g, " ")}` : "is never closed";
      throw lineError(fileName, line, `the object that starts here ${what}`);
    }
    throw lineError(fileName, line + lineBreaks(object.slice(0, Number(position))), `this is not JSON: ${cause}`);
  }
}

function lineBreaks(text: string): number {
  let count = 0;
  for (let at = text.indexOf("\n"); at >= 0; at = text.indexOf("\n", at + 1)) count++;
  return count;
}
