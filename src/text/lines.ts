import type { Input } from "./byte-input.js";
import { FileError } from "./file-error.js";
import { LINES, MAX_ROW_BYTES, RowCutter, tooLarge, type TextOptions } from "./row-cutter.js";

/** Splits whole lines at LF, CRLF and CR. */
export function splitLines(text: string): string[] {
  const lines = text.includes("\r") ? text.split(/\r\n|\n|\r/) : text.split("\n");
  if (lines.at(-1) === "") lines.pop();
  return lines;
}

/** The text of an input in pieces of whole lines, with their ends. Markup often comes as one very long line. */
export async function* readText(input: Input, options?: TextOptions): AsyncGenerator<string> {
  const cutter = await RowCutter.open(input, { ...options, maxRowBytes: options?.maxRowBytes ?? MAX_ROW_BYTES });
  try {
    for (let cut; (cut = await cutter.cut(LINES));) {
      if (cut.exceeds) throw tooLarge(cutter.input.name, cut.line, cut.exceeds);
      yield cut.bytes.toString();
    }
  } finally {
    cutter.input.close();
  }
}

/** Refuses text that was copied from Markdown with its fence, since those lines could pass as rows. */
export function refuseCodeFence(file: string, start: string, line: number): void {
  if (!/^\s*```[\w-]*[ \t]*[\r\n]/.test(start)) return;
  const problem = "the text is inside a Markdown code fence. Remove the lines that start with ```";
  throw new FileError("BAD_FORMAT", file, line, problem);
}

/** How often `character` occurs in `text` from `start` up to `end`. */
export function countOf(character: string, text: string, start: number, end: number): number {
  let count = 0;
  for (let at = start; at < end && (at = text.indexOf(character, at) + 1) > 0 && at <= end;) count++;
  return count;
}
