import { createRequire } from "node:module";
import type Papa from "papaparse";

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
let papa: typeof Papa | undefined;

/**
 * Parses whole lines, and stops before a record that is broken or has a quote still open. This drives Papa Parse's
 * core alone: its streaming layer guesses line ends from the first chunk, and reads on through broken quotes.
 */
export function parseRecords(text: string, { delimiter, newline, quotes }: Dialect): ParsedRecords {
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
