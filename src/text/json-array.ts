import type { RowScanner } from "./row-cutter.js";

const [LF, QUOTE, COMMA, BACKSLASH, OPEN_ARRAY, CLOSE_ARRAY, OPEN_OBJECT, CLOSE_OBJECT] = Array.from(
  '\n",\\[]{}',
  (mark) => mark.charCodeAt(0),
);

/**
 * Finds the items of a JSON array by counting brackets; `JSON.parse` checks them. A row is an item with the `[` or the
 * comma before it, so that any row shows where it stands. The last row is the closing `]`.
 */
export class JsonArrayScanner implements RowScanner {
  lines = 0;

  constructor(
    private readonly text: string,
    private readonly ended: boolean,
  ) {}

  next(start: number): number {
    const { text } = this;
    const closing = text.charCodeAt(start) === CLOSE_ARRAY;
    for (let at = start + 1, depth = 0; at < text.length; at++) {
      const code = text.charCodeAt(at);
      if (code === LF) this.lines++;
      else if (closing) continue;
      else if (code === QUOTE) at = this.endOfString(at);
      else if (code === OPEN_ARRAY || code === OPEN_OBJECT) depth++;
      else if (depth === 0 && (code === COMMA || code === CLOSE_ARRAY)) return at;
      else if (depth > 0 && (code === CLOSE_ARRAY || code === CLOSE_OBJECT)) depth--;
    }
    return this.ended && start < text.length ? text.length : -1;
  }

  /** A string that is not closed ends with its line. */
  private endOfString(open: number): number {
    const { text } = this;
    for (let at = open + 1; at < text.length; at++) {
      const code = text.charCodeAt(at);
      if (code === QUOTE) return at;
      if (code === LF) return at - 1;
      if (code === BACKSLASH && text.charCodeAt(at + 1) !== LF) at++;
    }
    return text.length;
  }
}
