import type { Input } from "./byte-input.js";
import type { FileError } from "./file-error.js";
import {
  advance,
  MAX_ROW_BYTES,
  TextInput,
  type TextBlock,
  type TextOptions,
  type TextPosition,
} from "./text-input.js";

/** Where to carry on reading a text file, and the number of the line there. */
export interface FileCursor extends TextPosition {
  readonly line: number;
}

/** Consecutive lines without their ends. */
export interface LineBatch {
  readonly lines: string[];
  /** The same lines with their ends. */
  readonly text: string;
  readonly firstLine: number;
  /** Set if the batch is the beginning of one line that is past the size limit. */
  readonly error: FileError | undefined;
  readonly cursorAfter: (index: number) => FileCursor;
}

const LINE_END = /\r\n|\n|\r/g;

/** Splits whole lines at LF, CRLF and CR. */
export function splitLines(text: string): string[] {
  const lines = text.includes("\r") ? text.split(LINE_END) : text.split("\n");
  if (lines.at(-1) === "") lines.pop();
  return lines;
}

/** The index in `text` after its first `count` lines. */
export function indexAfterLines(text: string, count: number): number {
  LINE_END.lastIndex = 0;
  for (let line = 0; line < count; line++) if (!LINE_END.test(text)) return text.length;
  return LINE_END.lastIndex;
}

/** Numbered lines, a block at a time. */
export class LineReader {
  constructor(
    private readonly input: TextInput,
    private line = 1,
  ) {}

  async read(): Promise<LineBatch | undefined> {
    const firstLine = this.line;
    const block = await this.input.read(firstLine);
    if (!block) return undefined;
    const lines = splitLines(block.text);
    this.line += lines.length;
    return {
      lines,
      text: block.text,
      firstLine,
      error: block.oversized ? this.input.tooLarge(firstLine) : undefined,
      cursorAfter: (index) => ({ ...positionAfterLines(block, index + 1), line: firstLine + index + 1 }),
    };
  }

  close(): void {
    this.input.close();
  }
}

function positionAfterLines(block: TextBlock, count: number): TextPosition {
  return block.oversized ? block.end : advance(block.start, indexAfterLines(block.text, count));
}

/** The text of an input in pieces of whole lines, with their ends. Markup often comes as one very long line. */
export async function* readText(input: Input, options?: TextOptions): AsyncGenerator<string> {
  const text = await TextInput.open(input, { ...options, maxRowBytes: options?.maxRowBytes ?? MAX_ROW_BYTES });
  try {
    for (let block, line = 1; (block = await text.read(line));) {
      if (block.oversized) throw text.tooLarge(line);
      line += countOf(block.text.includes("\n") ? "\n" : "\r", block.text, 0, block.text.length);
      yield block.text;
    }
  } finally {
    text.close();
  }
}

/** How often `character` occurs in `text` from `start` up to `end`. */
export function countOf(character: string, text: string, start: number, end: number): number {
  let count = 0;
  for (let at = start; at < end && (at = text.indexOf(character, at) + 1) > 0 && at <= end;) count++;
  return count;
}
