/** How much of the end of a stream is fetched and kept. */
export const tailBytes = 256 * 1024;

/** All that ECMA-48 gives a terminal to obey and not to show. A sequence at the very end may be incomplete. */
const terminalCodes = new RegExp(
  [
    String.raw`\x1b\[[0-?]*[ -/]*(?:[@-~]|$)`,
    String.raw`\x1b[\]PX^_][^\x07\x1b\n]*(?:\x07|\x1b\\|\x1b?$)`,
    String.raw`\x1b[ -/]*(?:[0-~]|$)`,
    String.raw`[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f]`,
  ].join("|"),
  "g",
);

/** The end of a stream that grows, read piece by piece. */
export class LogText {
  /** The next byte to ask for. */
  offset = 0;
  /** Whether earlier output is left out. */
  cut = false;
  #decoder = new TextDecoder();
  #raw = "";

  /** `offset` is where the bytes begin, which is later than asked if the stream has run ahead. */
  add(offset: number, bytes: ArrayBuffer | Uint8Array): void {
    const gap = offset > this.offset;
    if (gap) [this.#decoder, this.#raw] = [new TextDecoder(), ""];
    this.offset = offset + bytes.byteLength;
    const raw = this.#raw + this.#decoder.decode(bytes, { stream: true });
    const shortened = gap || raw.length > tailBytes;
    this.#raw = shortened ? raw.slice(-tailBytes).replace(/^[^\n]{0,1000}\n/, "") : raw;
    this.cut ||= shortened;
  }

  /** Without colours, and with only the last state of a line that was drawn over, as progress bars do. */
  get lines(): string[] {
    const lines = this.#raw.replace(terminalCodes, "").split("\n");
    if (lines.at(-1) === "") lines.pop();
    return lines.map((line) => line.split("\r").findLast(Boolean) ?? "");
  }
}
