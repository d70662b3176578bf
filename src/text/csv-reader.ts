import { parseRecords, quotedFields, type Dialect } from "./csv-parser.js";
import { FileError } from "./file-error.js";
import { countOf, type FileCursor } from "./lines.js";
import type { TextBuffer } from "./text-buffer.js";
import { DEFAULT_MAX_ROW_BYTES } from "./text-input.js";

/** Consecutive records, without the empty ones. */
export interface RecordBatch {
  readonly records: string[][];
  /** The line on which each record starts. */
  readonly lines: number[];
  /** Set if the batch stands for one record that could not be parsed. */
  readonly error: FileError | undefined;
  /** A record as it is written in the file. */
  textOf(index: number): string;
  /** Whether each field of a record has quotes around it. */
  quotedIn(index: number): boolean[];
  cursorAfter(index: number): FileCursor;
}

/** How much text is parsed at once. It doubles while a record does not fit, which keeps the total cost linear. */
const WINDOW = 65_536;
const SPACE = 32;
const PADDED_DELIMITER = /^\S $/;

/** Splits text into CSV records. After a broken one it carries on with the next line. */
export class CsvReader {
  /** Shrinks after a broken record, as the parser scans on to the end of its text for each one. */
  private window = WINDOW;

  constructor(
    private readonly buffer: TextBuffer,
    private readonly dialect: Dialect,
    private line: number,
  ) {}

  async read(): Promise<RecordBatch | undefined> {
    const { buffer, dialect } = this;
    const { newline } = dialect;
    const searchLimit = Math.max(buffer.input.maxRowBytes, DEFAULT_MAX_ROW_BYTES);
    for (let { window } = this; ;) {
      const windowEnd = buffer.text.indexOf(newline, window) + 1;
      const whole = windowEnd === 0 || windowEnd === buffer.text.length;
      const text = whole ? this.wholeRecords() : buffer.text.slice(0, windowEnd);
      const { records, ends, brokenAt } = parseRecords(text, dialect);
      if (records.length > 0) {
        window = this.window = Math.min(2 * this.window, WINDOW);
        const batch = this.accept(text, records, ends);
        if (batch.records.length > 0) return batch;
      } else if (brokenAt !== undefined) {
        return this.rejectQuotes(
          brokenAt,
          'a quoted field is not closed, or has a quote in it that is not doubled ("")',
        );
      } else if (text.length > searchLimit || (whole && buffer.exhausted && text !== "")) {
        // One more quote closes the open field and the one after it is broken, which tells where the field starts.
        const openedAt = parseRecords(`${text}"?${newline}`, dialect).brokenAt ?? 0;
        return this.rejectQuotes(openedAt, "a quoted field is never closed");
      } else if (!whole) {
        window = text.length * 2;
      } else if (text === "" && buffer.text.length > searchLimit) {
        throw new FileError("BAD_FORMAT", buffer.input.name, this.line, "the kind of line end changes here");
      } else if (!buffer.exhausted) {
        const { length } = buffer.text;
        await buffer.fill(length < WINDOW ? length + 1 : length + Math.min(length, searchLimit / 8), this.line);
      } else {
        return this.rejectOversizedLine();
      }
    }
  }

  /** All the buffered text that ends in a newline. The last line of a file is given one. */
  private wholeRecords(): string {
    const { text, exhausted } = this.buffer;
    const { newline } = this.dialect;
    if (text === "" || text.endsWith(newline)) return text;
    return exhausted ? text + newline : text.slice(0, text.lastIndexOf(newline) + 1);
  }

  private accept(text: string, parsed: string[][], parsedEnds: number[]): RecordBatch {
    const { newline, delimiter, quotes } = this.dialect;
    const padded = quotes && PADDED_DELIMITER.test(delimiter);
    const records: string[][] = [];
    const lines: number[] = [];
    const starts: number[] = [];
    const ends: number[] = [];
    let start = 0;
    for (let index = 0; index < parsed.length; index++) {
      const end = parsedEnds[index];
      const lineCount = countOf(newline, text, start, end);
      const error = lineCount > 1 || padded ? this.check(parsed[index], text.slice(start, end)) : undefined;
      if (error) {
        if (start > 0) break;
        this.window = 1;
        return this.reject(end, error);
      }
      if (!isEmptyRow(parsed[index], text, start, end)) {
        records.push(parsed[index]);
        lines.push(this.line);
        starts.push(start);
        ends.push(end);
      }
      this.line += lineCount;
      start = end;
    }
    const positionAt = this.buffer.consume(start);
    return {
      records,
      lines,
      error: undefined,
      textOf: (index) => withoutLineEnd(text.slice(starts[index], ends[index])),
      quotedIn: (index) => quotedFields(records[index], text.slice(starts[index], ends[index]), this.dialect),
      cursorAfter: (index) => ({
        ...positionAt(ends[index]),
        line: lines[index] + countOf(newline, text, starts[index], ends[index]),
      }),
    };
  }

  /** The faults that the parser lets through. The size of a record of one line has been checked already. */
  private check(record: string[], text: string): FileError | undefined {
    const { input } = this.buffer;
    const { delimiter } = this.dialect;
    if (3 * text.length > input.maxRowBytes && Buffer.byteLength(text) > input.maxRowBytes)
      return input.tooLarge(this.line);
    if (!PADDED_DELIMITER.test(delimiter) || !text.includes(`${delimiter[0]}"`)) return undefined;
    const quoted = quotedFields(record, text, this.dialect);
    if (!record.some((field, index) => !quoted[index] && field.includes(`${delimiter[0]}"`))) return undefined;
    const problem = `the first rows have a space after each "${delimiter[0]}", but a quoted field here has none`;
    return new FileError("BAD_ROW", input.name, this.line, problem);
  }

  /** Where a field with broken quotes was meant to end is unknown. Ending it with its line loses no good row. */
  private rejectQuotes(fieldStart: number, problem: string): RecordBatch {
    this.window = 1;
    const { text, input } = this.buffer;
    const end = text.indexOf(this.dialect.newline, fieldStart) + 1 || text.length;
    return this.reject(end, new FileError("BAD_ROW", input.name, this.line, problem));
  }

  private reject(end: number, error: FileError): RecordBatch {
    const text = this.buffer.text.slice(0, end);
    const position = this.buffer.consume(end)(end);
    return this.badBatch(text, error, { ...position, line: this.line + countOf(this.dialect.newline, text, 0, end) });
  }

  private rejectOversizedLine(): RecordBatch | undefined {
    const block = this.buffer.takeOversized();
    return (
      block && this.badBatch(block.text, this.buffer.input.tooLarge(this.line), { ...block.end, line: this.line + 1 })
    );
  }

  private badBatch(text: string, error: FileError, after: FileCursor): RecordBatch {
    const lines = [this.line];
    this.line = after.line;
    return {
      records: [[]],
      lines,
      error,
      textOf: () => withoutLineEnd(text),
      quotedIn: () => [],
      cursorAfter: () => after,
    };
  }
}

/** Spreadsheets save an empty row as bare separators. Quotes show that empty values are meant. */
export function isEmptyRow(record: string[], text: string, start: number, end: number): boolean {
  const first = record[0].charCodeAt(0);
  if (first > SPACE && first < 127) return false;
  return record.every((field) => field.trim() === "") && !text.slice(start, end).includes('"');
}

function withoutLineEnd(text: string): string {
  return text.replace(/(?:\r\n|\n|\r)$/, "");
}
