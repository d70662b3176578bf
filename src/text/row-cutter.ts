import { isUtf8 } from "node:buffer";
import type { Input } from "./byte-input.js";
import { FileError } from "./file-error.js";
import { TextInput } from "./text-input.js";

/** How to turn a file's bytes into text. */
export interface TextOptions {
  /** Any label that `TextDecoder` knows, such as `"windows-1252"`. UTF-8 by default. A byte order mark overrides it. */
  readonly encoding?: string;
  /** The size past which a row or line is a bad one. 16 MiB by default. */
  readonly maxRowBytes?: number;
}

/** Where to carry on reading a text file: `rows` rows after the row that starts at `offset`, on `line`. */
export interface FileCursor {
  readonly offset: number;
  readonly line: number;
  /** Journals of 0.1.0 lack it. Their `line` is that of the next row, and their `offset` is of no use. */
  readonly rows?: number;
}

/** Finds where the rows of some text end, one after another. */
export interface RowScanner {
  /** The index after the row at `start`, or -1 if the text does not hold all of one. */
  next(start: number): number;
  /** How many line ends the rows so far have had. */
  readonly lines: number;
}

/** Makes a scanner. `text` has one character for each byte of UTF-8, and `ended` says that nothing follows it. */
export type RowSyntax = (text: string, ended: boolean) => RowScanner;

/** Whole rows as valid UTF-8. */
export interface Cut {
  bytes: Buffer;
  readonly offset: number;
  readonly line: number;
  rows: number;
  /** Whether some row has no letter or digit, as is true of any that is blank. */
  mayHaveBlanks: boolean;
  /** Set to the limit if this is one row that is past it. `bytes` is then only its beginning. */
  readonly exceeds: number | undefined;
}

/** The first rows of some bytes, and the index after them. */
interface Run extends Pick<Cut, "rows" | "mayHaveBlanks"> {
  readonly end: number;
  readonly lines: number;
}

const DEFAULT_MAX_ROW_BYTES = 16 * 1024 * 1024;
/** A row has to fit in a string, with room for the text around it. */
export const MAX_ROW_BYTES = 256 * 1024 * 1024;
/** Small enough for its rows to die young. */
const CUT_BYTES = 96 * 1024;
/** The first cuts are short and then grow, so that a small file has parts for all workers, and a writer soon has columns. */
const FIRST_CUTS = { rows: 512, share: 1 / 8 };
const PREVIEW_BYTES = 1024;
const LF = 10;

/** The index of `mark` in `text`, or else the length of `text`. */
export function find(text: string, mark: string, from: number): number {
  const index = text.indexOf(mark, from);
  return index < 0 ? text.length : index;
}

/** Rows that end at LF, CRLF or CR. */
export const LINES: RowSyntax = (text, ended) => new LineScanner(text, ended);

class LineScanner implements RowScanner {
  lines = 0;
  private lf = -1;
  private cr = -1;

  constructor(
    private readonly text: string,
    private readonly ended: boolean,
  ) {}

  next(start: number): number {
    const { text } = this;
    if (this.lf < start) this.lf = find(text, "\n", start);
    if (this.cr < start) this.cr = find(text, "\r", start);
    const last = this.cr + 1 < this.lf ? this.cr : this.lf;
    if (start === text.length || (last === text.length && !this.ended)) return -1;
    this.lines++;
    return Math.min(last + 1, text.length);
  }
}

/** The error for a row past the size limit. */
export function tooLarge(file: string, line: number, limit: number): FileError {
  const problem = `the row is larger than ${limit} bytes. Raise \`maxRowBytes\` if it is meant to be`;
  return new FileError("ROW_TOO_LARGE", file, line, problem);
}

/**
 * Cuts text into runs of whole rows without decoding or parsing it. In a file, where a cut ends depends only on where
 * it starts. A live input is cut as it arrives, so that no row waits for later ones.
 */
export class RowCutter {
  /** The line on which the next row starts. */
  line = 1;
  /** A cut ends with the row that reaches this size. */
  cutBytes = CUT_BYTES;
  /** A row that has not ended after this many bytes is taken to end with its line. */
  readonly searchLimit: number;
  private lastSize = 0;

  private constructor(
    readonly input: TextInput,
    readonly maxRowBytes: number,
  ) {
    this.searchLimit = Math.max(maxRowBytes, DEFAULT_MAX_ROW_BYTES);
  }

  static async open(input: Input, options: TextOptions): Promise<RowCutter> {
    return new RowCutter(await TextInput.open(input, options.encoding), options.maxRowBytes ?? DEFAULT_MAX_ROW_BYTES);
  }

  /** The next rows, or `undefined` at the end. They are at most `maxRows`, and start before `endLine`. */
  async cut(syntax: RowSyntax, maxRows = Infinity, endLine = Infinity): Promise<Cut | undefined> {
    const { input, line } = this;
    // The size doubles while a row does not fit, which keeps the cost linear. Long rows tend to be alike.
    const grown = (size: number): number =>
      Math.min(Math.max(2 * size, this.lastSize + this.cutBytes), this.searchLimit + 1);
    for (let size = this.cutBytes, seen = 0; ; size = seen < size ? size : grown(size)) {
      await input.fill(size, (length, last) => length > seen && (length < this.cutBytes || last.at(-1) === LF));
      const held = input.buffer.subarray(0, size);
      const ended = input.ended && held.length === input.buffer.length;
      const givenUp = held.length > this.searchLimit;
      let run = this.scan(held, syntax, ended || givenUp, givenUp ? 1 : maxRows, endLine - line, Infinity);
      seen = held.length;
      if (run.rows === 0 && ended) return undefined;
      if (run.rows === 0) continue;
      const exceeds = run.rows === 1 && run.end > this.maxRowBytes ? this.maxRowBytes : undefined;
      if (!exceeds && !isUtf8(input.buffer.subarray(0, run.end))) {
        const valid = validLines(input.buffer.subarray(0, run.end));
        run = this.scan(held, syntax, ended, run.rows, Infinity, valid.end);
        if (run.rows === 0) throw input.invalid(line + valid.lines);
      }
      const { offset } = input;
      const bytes = input.take(run.end).subarray(0, exceeds && PREVIEW_BYTES);
      this.line += run.lines;
      this.lastSize = run.end;
      if (givenUp && run.end === held.length && held.at(-1) !== LF) await this.dropRestOfLine();
      return { bytes, offset, line, rows: run.rows, mayHaveBlanks: run.mayHaveBlanks, exceeds };
    }
  }

  /** Adds the rows that are left to the latest cut. They must have been read, and be few. */
  async addRest(syntax: RowSyntax, to: Cut): Promise<void> {
    if (to.exceeds || this.input.buffer.length > this.maxRowBytes) return;
    for (let rest; (rest = await this.cut(syntax));) {
      to.bytes = Buffer.concat([to.bytes, rest.bytes]);
      to.rows += rest.rows;
      to.mayHaveBlanks ||= rest.mayHaveBlanks;
    }
  }

  async skip(syntax: RowSyntax, rows: number, endLine = Infinity): Promise<void> {
    for (let cut; rows > 0 && this.line < endLine && (cut = await this.cut(syntax, rows, endLine));) rows -= cut.rows;
  }

  async seek(syntax: RowSyntax, { offset, line, rows }: FileCursor): Promise<void> {
    if (rows === undefined) return this.skip(syntax, Infinity, line);
    await this.input.seek(offset);
    this.line = line;
    await this.skip(syntax, rows);
  }

  /**
   * A row past the size limit is a run of its own. The bytes become text a window at a time, since V8 maps fresh memory
   * for each large string, which costs more than scanning it.
   */
  private scan(
    bytes: Buffer,
    syntax: RowSyntax,
    ended: boolean,
    maxRows: number,
    maxLines: number,
    maxEnd: number,
  ): Run {
    const run = { end: 0, rows: 0, lines: 0, mayHaveBlanks: false };
    const enough = this.input.offset * FIRST_CUTS.share;
    for (let window = CUT_BYTES; ;) {
      const { end: start, lines: linesBefore } = run;
      const text = bytes.toString("latin1", start, start + window);
      const isLast = start + window >= bytes.length;
      const scanner = syntax(text, ended && isLast);
      for (let at = 0, next; (next = scanner.next(at)) >= 0; at = next) {
        const oversized = next - at > this.maxRowBytes;
        if (start + next > maxEnd || (oversized && run.rows > 0)) return run;
        run.mayHaveBlanks ||= !hasLetterOrDigit(text, at, next);
        run.end = start + next;
        run.lines = linesBefore + scanner.lines;
        run.rows++;
        const isLongEnough = run.end >= this.cutBytes || (run.end >= enough && run.rows >= FIRST_CUTS.rows);
        if (oversized || isLongEnough || run.rows >= maxRows || run.lines >= maxLines) return run;
      }
      if (isLast) return run;
      if (run.end === start) window = bytes.length;
    }
  }

  private async dropRestOfLine(): Promise<void> {
    const { input } = this;
    for (let end = -1; end < 0 && !(input.ended && input.buffer.length === 0);) {
      await input.fill(1);
      end = LINES(input.buffer.toString("latin1"), input.ended).next(0);
      // The last byte stays, as it may be the CR of a CRLF.
      input.take(end < 0 ? Math.max(0, input.buffer.length - 1) : end);
    }
  }
}

/** `text` has a character for each byte. Most other letters count too, by the first bytes that no white space starts with. */
function hasLetterOrDigit(text: string, from: number, to: number): boolean {
  for (let at = from; at < to; at++) {
    const code = text.charCodeAt(at);
    if ((code >= 48 && code <= 57) || ((code | 32) >= 97 && (code | 32) <= 122)) return true;
    if ((code >= 0xc3 && code <= 0xe0) || (code >= 0xe4 && code <= 0xee)) return true;
  }
  return false;
}

/** The lines before the first one that is not UTF-8. */
export function validLines(bytes: Buffer): { end: number; lines: number } {
  const scanner = LINES(bytes.toString("latin1"), true);
  let end = 0;
  for (let next; (next = scanner.next(end)) >= 0 && isUtf8(bytes.subarray(end, next));) end = next;
  return { end, lines: scanner.lines - 1 };
}
