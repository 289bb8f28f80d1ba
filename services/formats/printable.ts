/** Users' text must not send control codes to the terminal, or break a listing's line. */
export function oneLine(text: string): string {
  return text.replace(/[\r\n\t]+/g, " ").replace(/[\p{Cc}\u2028-\u202e\u2066-\u2069]/gu, "\uFFFD");
}

/** JSON.stringify escapes most control characters, but not all that a terminal obeys. */
export function jsonText(value: unknown, indent = 0): string {
  const escaped = (character: string): string => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`;
  return JSON.stringify(value, null, indent).replace(/[\x7f-\x9f\u2028-\u202e\u2066-\u2069]/g, escaped);
}

/** A spreadsheet runs a cell that starts like a formula, even inside quotes. An apostrophe makes it text. */
export function csvText(text: string): string {
  const cell = oneLine(text).replace(/^(?=\s*[-=+@＝＋－＠])/, "'");
  return /[",;]/.test(cell) ? `"${cell.replaceAll('"', '""')}"` : cell;
}
