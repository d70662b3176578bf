import { parseRecords, quotedFields, type Dialect } from "./csv-parser.js";
import { isEmptyRow } from "./csv-reader.js";
import { countOf } from "./lines.js";

/** What the first lines of a file suggest. */
export interface Guess {
  readonly dialect: Dialect;
  /** Whether the first two records agree so well that no more need be seen. */
  readonly certain: boolean;
  /** How many lines come before the table, if they look like a title. */
  readonly titleLines: number;
}

interface SampleRow {
  readonly width: number;
  readonly filled: number;
  /** Whether only the first cell has text. */
  readonly lone: boolean;
  /** Whether a field has a quote mark in it but none around it, as when a quoted one is split. */
  readonly strayQuote: boolean;
  readonly linesBefore: number;
}

/** On a tie the earlier wins: commas turn up in values, as decimal marks too, far more often than tabs do. */
const DELIMITERS = ["\t", "; ", ";", ", ", ",", "|"];
const QUOTED = /"[^"]*(?:"|$)/g;

/** Of the delimiters that suit the quotes of the header, picks the one that splits the most records of `sample` into the same number of fields. */
export function guessDialect(sample: string, delimiter: string | undefined, quotes: boolean): Guess {
  const lineEnds = sample.includes("\r") ? sample.replaceAll(QUOTED, "") : "";
  const newline = lineEnds.includes("\r") && !lineEnds.includes("\n") ? "\r" : "\n";
  const candidates = (delimiter === undefined ? DELIMITERS : [delimiter]).map((delimiter) => {
    const dialect: Dialect = { delimiter, newline, quotes };
    const rows = sample.includes(delimiter) ? sampleRows(sample, dialect) : [];
    const width = rows.at(0)?.width ?? 0;
    const stray = Number(rows.at(0)?.strayQuote);
    return { dialect, rows, width, stray, agreeing: rows.filter((row) => row.width === width).length };
  });
  // A space belongs to the delimiter only if it follows every one in the first record, and precedes every quote.
  const spaceBelongs = (index: number): boolean =>
    candidates[index].width >= candidates[index + 1].width && !sample.includes(`${DELIMITERS[index + 1]}"`);
  const plausible = candidates.filter(
    ({ dialect, width }, index) =>
      width > 1 && (delimiter !== undefined || dialect.delimiter.length === 1 || spaceBelongs(index)),
  );
  const best = plausible.toSorted((a, b) => a.stray - b.stray || b.agreeing - a.agreeing || b.width - a.width).at(0);
  const first = best?.rows[0];
  if (best && !first?.lone && (best.agreeing > 1 || best.rows.length < 3)) {
    const rivals = plausible.filter(({ dialect }) => dialect.delimiter !== best.dialect.delimiter);
    return { dialect: best.dialect, certain: rivals.length === 0 && best.rows[1]?.width === best.width, titleLines: 0 };
  }
  const titleLines = Math.max(...candidates.map(({ rows }) => linesAboveTable(rows)));
  return { dialect: best?.dialect ?? { delimiter: delimiter ?? ",", newline, quotes }, certain: false, titleLines };
}

function sampleRows(sample: string, dialect: Dialect): SampleRow[] {
  const text = sample + dialect.newline;
  const { records, ends } = parseRecords(text, dialect);
  return records.flatMap((record, index) => {
    const start = index === 0 ? 0 : ends[index - 1];
    if (isEmptyRow(record, text, start, ends[index])) return [];
    const filled = record.filter((field) => field.trim() !== "").length;
    const lone = filled === 1 && record[0].trim() !== "";
    const quoted = quotedFields(record, text.slice(start, ends[index]), dialect);
    const strayQuote = dialect.quotes && record.some((field, column) => !quoted[column] && field.includes('"'));
    return { width: record.length, filled, lone, strayQuote, linesBefore: countOf(dialect.newline, text, 0, start) };
  });
}

/** A table is two or more rows of one width, the first of them full, that take up most of the rest of the sample. */
function linesAboveTable(rows: SampleRow[]): number {
  const header = rows.findIndex(({ width, filled }, index) => {
    const below = rows.slice(index + 1);
    const agreeing = below.filter((row) => row.width === width).length;
    return filled > 1 && filled >= width - 1 && below[0]?.width === width && agreeing >= below.length * 0.8;
  });
  const narrower = header > 0 && rows.slice(0, header).every(({ filled }) => filled < rows[header].filled);
  return narrower ? rows[header].linesBefore : 0;
}
