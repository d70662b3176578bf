import { CsvParser } from "./csv-parser.js";
import type { Dialect } from "./csv-scanner.js";
import { isUsualName, type SampleRow } from "./table-columns.js";
import { isBlank, isNumber, mostCommon } from "./table-rows.js";

/** How a CSV file is written. What is left out is found from its first rows. */
export interface DialectOptions {
  /** What separates fields: by default a comma, semicolon, tab, `|` or spaces. */
  readonly delimiter?: string;
  /** The mark around quoted values, or false for a file that never quotes, so that a quote mark is kept as text. */
  readonly quotes?: boolean | '"' | "'";
  /** Whether a quote mark inside quotes is written `\"`. */
  readonly backslashEscapes?: boolean;
  /** Removes white space around each value. By default, only if the header has a space after each delimiter. */
  readonly trim?: boolean;
}

/** Whole lines from the start of a file. */
export interface Sample {
  readonly text: string;
  readonly line: number;
  /** Whether they are all of it. */
  readonly ended: boolean;
}

/** A sample as one dialect reads it. */
export interface Reading {
  readonly dialect: Dialect;
  /** Without the blank ones. */
  readonly rows: (SampleRow & { readonly index: number; readonly text: string; readonly broken: boolean })[];
}

/** On a tie the earlier wins: commas turn up in values, as decimal marks too, far more often than tabs do. */
const DELIMITERS = ["\t", ";", ",", "|"];
export const SAMPLE_ROWS = 100;
const QUOTED = /"[^"]*(?:"|$)/g;
const SPELT_DATE = /^(?:\d\d? \p{L}{3,9}\.?|\p{L}{3,9}\.? \d\d?) \d{4}$/u;
const IN_SINGLE_QUOTES = /^'.*'$/s;

/** Picks the dialect under which the rows of a sample agree best. */
export function guessDialect(sample: Sample, options: DialectOptions): Reading {
  const { text } = sample;
  const lineEnds = text.includes("\r") ? text.slice(0, 65_536).replaceAll(QUOTED, "") : "";
  const newline = lineEnds.includes("\r") && !lineEnds.includes("\n") ? "\r" : "\n";
  const quote = options.quotes === false ? "" : options.quotes === "'" ? "'" : '"';
  const plain: Dialect = { delimiter: ",", newline, quote, backslash: options.backslashEscapes };
  const delimiters = options.delimiter ? [options.delimiter] : DELIMITERS.filter((mark) => text.includes(mark));
  // Any other mark is a delimiter if it stands between quoted values.
  const between = options.delimiter ? undefined : /^.*?["'] *([#:^~!*]) *["']/.exec(text.slice(0, 1024))?.[1];
  if (between) delimiters.push(between);
  const readings = delimiters.map((delimiter) => refine(sample, { ...plain, delimiter }, options));
  const scores = readings.map((reading) => score(reading, delimiters));
  const best = readings[scores.indexOf(Math.max(...scores))] as Reading | undefined;
  if (best && (options.delimiter || isSplit(best))) return best;
  const bySpaces = text.includes(" ") ? refine(sample, { ...plain, delimiter: " " }, options) : undefined;
  return bySpaces && isSpacedTable(bySpaces) ? bySpaces : refine(sample, plain, options);
}

export function readSample({ text, line, ended }: Sample, dialect: Dialect, most = SAMPLE_ROWS): Reading {
  const parser = new CsvParser(text, dialect, ended);
  const rows: Reading["rows"] = [];
  for (let cells; rows.length < most && (cells = parser.read());) {
    if (isBlank(cells) && !parser.hasQuotes) continue;
    const { index, rowText, broken } = parser;
    const quoted = dialect.quote !== "" && rowText.startsWith(dialect.quote);
    rows.push({ cells, line: line + parser.linesBefore, quoted, index, text: rowText, broken });
  }
  return { dialect, rows };
}

/** Finds the padding, escapes and quote mark that go with a delimiter. */
function refine(sample: Sample, dialect: Dialect, options: DialectOptions): Reading {
  const { text } = sample;
  const { delimiter, quote } = dialect;
  if (options.backslashEscapes === undefined && quote && text.includes(`\\${quote}`)) {
    const broken = (backslash: boolean): number =>
      readSample(sample, { ...dialect, backslash }, Infinity).rows.filter((row) => row.broken).length;
    const without = broken(false);
    if (without > 0 && broken(true) <= without / 4) dialect = { ...dialect, backslash: true };
  }
  let best = readSample(sample, dialect);
  const consider = (change: Partial<Dialect>, onATie: (other: Reading) => boolean): void => {
    const other = readSample(sample, { ...best.dialect, ...change });
    const gain = agreement(other) - agreement(best);
    if (gain > 0 || (gain === 0 && onATie(other))) best = other;
  };
  const header = widestEarlyRow(best);
  const spaced = header.split(delimiter).slice(1);
  if (delimiter === " " || (spaced.length > 0 && spaced.every((cell) => cell.startsWith(" ") || cell === ""))) {
    const padding = spaced.some((cell) => cell !== "") && delimiter !== " " && !isQuotedWhole(header, dialect);
    consider({ padded: true, trim: padding && options.trim !== false }, () => padding);
  } else if (header.includes(`${delimiter} `) && text.includes(`${delimiter} ${quote || "\0"}`)) {
    consider({ padded: true, trim: options.trim !== false }, ({ rows }) => rows[0].text.includes(`${delimiter} "`));
  }
  if (options.quotes === undefined && text.includes("'") && hasSingleQuotes(best)) {
    const before = best;
    consider({ quote: "'", backslash: text.includes("\\'") }, () => quotesAllText(before.rows.slice(0, 1)));
  }
  return best;
}

/** The text of the likely header: the first row that is as wide as most. */
function widestEarlyRow({ rows }: Reading): string {
  const width = mostCommon(rows.map((row) => row.cells.length));
  return (rows.find((row) => row.cells.length >= width && !row.text.startsWith("#")) ?? rows.at(0))?.text ?? "";
}

/** Whether each delimiter that has a space after it is inside quotes. */
function isQuotedWhole(row: string, { delimiter }: Dialect): boolean {
  return !row.replaceAll(QUOTED, "").includes(`${delimiter} `);
}

/** Whether some field starts with a single quote, and none with a double quote. */
function hasSingleQuotes({ rows, dialect }: Reading): boolean {
  const opens = (mark: string) => (row: { text: string }) =>
    row.text.split(dialect.delimiter).some((cell) => cell.trimStart().startsWith(mark));
  return rows.some(opens("'")) && !rows.some(opens('"'));
}

/** Whether these rows have several cells of text, and all are in single quotes. */
function quotesAllText(rows: Reading["rows"]): boolean {
  const text = rows.flatMap((row) => row.cells.filter((cell) => !/^[\d\s.,:/+-]*$|^\s*NULL$/.test(cell)));
  return text.length > 1 && text.every((cell) => IN_SINGLE_QUOTES.test(cell.trim()));
}

/** Whether single quotes may be quoting or text: all the values have them, the header has none, and nothing needs them. */
export function hasDoubtfulQuotes(reading: Reading): boolean {
  const { rows, dialect } = reading;
  if (dialect.quote !== '"' || rows.length < 3 || rows[0].cells.length === 1) return false;
  return rows[1].text.includes("'") && hasSingleQuotes(reading) && quotesAllText(rows.slice(1));
}

/** How many rows have the usual width, if that is more than one field. */
function agreement({ rows }: Reading): number {
  const widths = rows.filter((row) => !row.broken).map((row) => row.cells.length);
  const usual = mostCommon(widths.filter((width) => width > 1));
  return widths.filter((width) => width === usual).length;
}

function isSplit({ rows }: Reading): boolean {
  const table = rows.filter((row) => !row.text.startsWith("#"));
  return rows.at(0)?.cells.length !== 1 || table.filter((row) => row.cells.length > 1).length * 2 >= table.length;
}

/** A delimiter that occurs inside values leaves the true one, or half of a quoted name, in the header's cells. */
function score(reading: Reading, delimiters: readonly string[]): number {
  const { rows, dialect } = reading;
  const split = rows.filter((row) => row.cells.length > 1);
  const usual = mostCommon(split.map((row) => row.cells.length));
  const header = split.find((row) => row.cells.length >= usual);
  if (!header) return -Infinity;
  const bare = header.text.replaceAll(dialect.quote === "'" ? /'[^']*'/g : QUOTED, "");
  const count = (mark: string): number => bare.split(mark).length - 1;
  const own = count(dialect.delimiter);
  const other = Math.max(0, ...delimiters.filter((mark) => mark !== dialect.delimiter).map(count));
  const doubt = own === 0 && dialect.quote ? 2 : other > 2 * own ? 1.5 : other > 0 ? 0.75 : 0;
  return split.length + agreement(reading) - rows.length * doubt;
}

/** One column of text also splits at spaces, so this needs columns that text would not have: numbers, or quotes. */
function isSpacedTable(reading: Reading): boolean {
  const table = reading.rows.filter((row) => !row.text.startsWith("#"));
  const width = mostCommon(table.map((row) => row.cells.length));
  const rows = table.filter((row) => row.cells.length === width);
  if (width < 2 || rows.length < 2 || rows.length < table.length * 0.7) return false;
  if (rows[0].text.includes('" "')) return true;
  // Below a header of fewer words, these are the parts of one value, such as a phone number.
  if ((table[0].cells.length < width && rows[0].cells.some(isNumber)) || SPELT_DATE.test(rows[1].text)) return false;
  const numeric = rows[0].cells.filter((_, column) => rows.slice(1).every((row) => isNumber(row.cells[column])));
  const isAligned = rows.some((row) => row.text.includes("  ")) || rows[0].cells.every(isNumber);
  if (width === 2) return numeric.length === 2 && isAligned;
  // A street address starts with its one number.
  const isAddress = !isAligned && isNumber(rows[1].cells[0]) && !isUsualName(rows[0].cells[0]);
  return numeric.length > 1 || (numeric.length === 1 && rows[0] === table[0] && rows.length > 2 && !isAddress);
}

/** Whether the rows of a one-column reading all split alike at spaces or some other mark, which is then given. */
export function possibleDelimiter(sample: Sample, { dialect }: Reading): string | undefined {
  return [" ", ":", "#", "^", "~", "\x01", "\x1f"].find((delimiter) => {
    if (!sample.text.includes(delimiter)) return false;
    const { rows } = readSample(sample, { ...dialect, delimiter, padded: true });
    const width = rows.at(0)?.cells.length ?? 0;
    if (width < 2 || rows.length < 3 || rows.some((row) => row.cells.length !== width)) return false;
    const below = rows.slice(1);
    // "full name" above "Ann Lee" is as likely one column as two.
    const namesTwo = rows[0].cells.every(isUsualName) && !/^(?:name|id|code|type)$/i.test(rows[0].cells[1]);
    return (
      delimiter !== " " || width > 2 || namesTwo || [0, 1].some((at) => below.every((row) => isNumber(row.cells[at])))
    );
  });
}
