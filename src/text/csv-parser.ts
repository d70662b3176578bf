import { createRequire } from "node:module";
import type Papa from "papaparse";
import { countOf } from "./lines.js";

/** What separates the fields and the records of a CSV file. A CR before an LF counts as part of it. */
export interface Dialect {
  readonly delimiter: string;
  readonly newline: "\n" | "\r";
  /** If false, a quote mark is a character like any other. */
  readonly quotes: boolean;
}

/** The records at the start of some text. */
export interface ParsedRecords {
  readonly records: string[][];
  /** The index in the text after each record. */
  readonly ends: number[];
  /** If the record after those has text behind a closing quote: the index at which that field starts. */
  readonly brokenAt: number | undefined;
}

const CR = 13;
/** Longer text is searched for a broken field before it is parsed. */
const LONG_TEXT = 1024 * 1024;
const SPACES = /\s*/y;
let papa: typeof Papa | undefined;

/** Parses whole lines, and stops before a record that is broken or has a quote still open. */
export function parseRecords(text: string, dialect: Dialect): ParsedRecords {
  // Papa Parse reads a broken record to its end, keeping an error for each quote: 500 MB for a line of 16 MB.
  const end = dialect.quotes && text.length > LONG_TEXT ? endOfFirstBreak(text, dialect) : undefined;
  const start = end === undefined ? undefined : parseWithPapa(text.slice(0, end), dialect);
  return start?.brokenAt === undefined ? parseWithPapa(text, dialect) : start;
}

/** Whether each field of a record has quotes around it in the record's text. */
export function quotedFields(record: readonly string[], text: string, { delimiter, quotes }: Dialect): boolean[] {
  let at = 0;
  return record.map((field) => {
    const quoted = quotes && text[at] === '"';
    const length = quoted ? field.length + countOf('"', field, 0, field.length) + 2 : field.length;
    at = text.indexOf(delimiter, at + length) + delimiter.length;
    return quoted;
  });
}

/** An index just past the first closing quote that has text behind it. */
function endOfFirstBreak(text: string, { delimiter, newline }: Dialect): number | undefined {
  for (let at = text.indexOf('"'); at >= 0; at = text.indexOf('"', at + 1)) {
    if (at > 0 && text[at - 1] !== newline && !text.endsWith(delimiter, at)) continue;
    while ((at = text.indexOf('"', at + 1)) >= 0 && text[at + 1] === '"') at++;
    if (at < 0) break;
    SPACES.lastIndex = at + 1;
    SPACES.test(text);
    const behind = text.slice(at + 1, SPACES.lastIndex + delimiter.length);
    if (!behind.includes(delimiter) && !behind.includes(newline)) return at + 1 + behind.length;
  }
  return undefined;
}

/** Drives Papa Parse's core alone: its streaming layer guesses line ends from the first chunk. */
function parseWithPapa(text: string, { delimiter, newline, quotes }: Dialect): ParsedRecords {
  papa ??= createRequire(import.meta.url)("papaparse") as typeof Papa;
  let records: string[][] = [];
  let ends: number[] = [];
  let brokenAt: number | undefined;
  const parser = new papa.Parser({
    delimiter,
    newline,
    // "Fast" mode ignores quotes. It uses `split`, and measures slower even on text that has none.
    fastMode: !quotes,
    step({ data, errors, meta }: Papa.ParseStepResult<string[][]>) {
      if (errors.length > 0) {
        brokenAt = errors[0].index;
        parser.abort();
        return;
      }
      if (text.charCodeAt(meta.cursor - 2) === CR) dropCarriageReturns(data[0], text, meta.cursor - 1);
      records.push(data[0]);
      ends.push(meta.cursor);
    },
  });
  const { errors } = parser.parse(text, 0, true) as Papa.ParseResult<never>;
  const parsed = { records, ends, brokenAt: brokenAt ?? errors.at(0)?.index };
  // V8 allocates the parser's methods as long-lived. Whatever `step` still refers to would be copied by every minor
  // garbage collection until the next major one, which doubles the cost of reading.
  [records, ends, text] = [[], [], ""];
  return parsed;
}

/** The CR of a CRLF (two, from some Windows programs) is left on the last field, unless that was quoted. */
function dropCarriageReturns(record: string[], text: string, end: number): void {
  const last = record[record.length - 1];
  let length = last.length;
  while (length > 0 && last.charCodeAt(length - 1) === CR) length--;
  if (length === last.length) return;
  // A field that ends in a CR of its own has a closing quote straight after that.
  while (text.charCodeAt(end - 1) === CR) end--;
  if (!text.endsWith('\r"', end)) record[record.length - 1] = last.slice(0, length);
}
