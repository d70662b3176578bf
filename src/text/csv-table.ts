import { isUtf8 } from "node:buffer";
import type { Input } from "./byte-input.js";
import {
  guessDialect,
  hasDoubtfulQuotes,
  possibleDelimiter,
  readSample,
  SAMPLE_ROWS,
  type DialectOptions,
  type Sample,
} from "./csv-dialect.js";
import { CsvParser } from "./csv-parser.js";
import { CsvScanner, rowPattern, type Dialect } from "./csv-scanner.js";
import { FileError } from "./file-error.js";
import { countOf, refuseCodeFence } from "./lines.js";
import { LINES, RowCutter, tooLarge, validLines, type Cut, type RowSyntax, type TextOptions } from "./row-cutter.js";
import { FOOTER_PROBLEM, FooterFinder } from "./table-footer.js";
import { isBlank, misfit, type TableShape } from "./table-rows.js";
import { findShape, type ShapeOptions } from "./table-shape.js";

/** How to find the table in a CSV file. */
export interface CsvOptions extends TextOptions, DialectOptions, ShapeOptions {
  /** What to do with last rows such as `Total,,30` or `Source: SCB,,`. By default they are bad rows. */
  readonly totals?: "skip" | "keep";
}

/** All that is needed to read any rows of a CSV file. It is plain data. */
export interface CsvTable extends TableShape {
  readonly dialect: Dialect;
  /** The header as the file has it. */
  readonly header: { readonly cells: readonly string[]; readonly line: number; readonly quoted?: boolean } | undefined;
  /** How many fields the first row of data has. */
  readonly width: number;
  readonly totals: CsvOptions["totals"];
}

interface FoundTable {
  readonly table: CsvTable;
  readonly footer: FooterFinder;
  /** Whether its values have single quotes that were read as text, and may as well be quoting. */
  readonly hasDoubtfulQuotes: boolean;
}

const SAMPLE_BYTES = 65_536;
/** A sample grows until it has this many lines, but not past this size, so that large rows are not all held at once. */
const SAMPLE_LINES = 32;
const MAX_SAMPLE_BYTES = 1024 * 1024;
/** A live input that has sent a header and a row, and then nothing for this long, is not waited for. */
const PAUSE_MS = 250;
const FOOTER_BYTES = 4096;
/** Excel's way to declare the delimiter. */
export const SEPARATOR_LINE = /^"?sep=([^"\r\n])"?[\r\n]/i;

/** Works out a file's dialect and shape, and moves to its first row of data. An empty file has no table. */
export async function findTable(
  cutter: RowCutter,
  options: CsvOptions,
  log?: (message: string) => void,
): Promise<FoundTable | undefined> {
  const file = cutter.input.name;
  await cutter.skip(LINES, options.skipLines ?? 0);
  let sample = await takeSample(cutter);
  refuseCodeFence(file, sample.text, sample.line);
  const declared = SEPARATOR_LINE.exec(sample.text)?.[1];
  if (declared) {
    await cutter.skip(LINES, 1);
    sample = await takeSample(cutter);
  }
  const { delimiter = declared, totals } = options;
  const reading = guessDialect(sample, { ...options, delimiter });
  const { dialect } = reading;
  const { rows } = reading.rows.length > 0 ? reading : readSample({ ...sample, ended: true }, dialect);
  if (rows.length === 0) {
    await cutter.skip(csvSyntax(dialect), countOf(dialect.newline, sample.text, 0, sample.text.length) || 1);
    return sample.ended ? undefined : findTable(cutter, { ...options, skipLines: options.skipLines && 0 }, log);
  }
  const { firstRow, header, ...shape } = findShape(file, rows, options, log);
  await cutter.skip(csvSyntax(dialect), header ? rows[firstRow - 1].index + 1 : rows[firstRow].index);
  if (header?.broken) throw new FileError("BAD_HEADER", file, header.line, BROKEN_QUOTES);
  const other = shape.names.length === 1 && !delimiter && !options.columns && possibleDelimiter(sample, reading);
  if (other) {
    const problem = `every row splits alike at ${JSON.stringify(other)}. Set \`delimiter: ${JSON.stringify(other)}\` if that separates columns, or \`delimiter: ","\` if there is only one`;
    throw new FileError("BAD_HEADER", file, rows[0].line, problem);
  }
  const table = {
    ...shape,
    dialect,
    header: header && { cells: header.cells.map((cell) => cell.trim()), line: header.line, quoted: header.quoted },
    width: rows.at(firstRow)?.cells.length ?? shape.names.length,
    totals,
  };
  const isWhole = sample.ended && rows.length < SAMPLE_ROWS;
  const footer = new FooterFinder(rows.slice(firstRow), shape.names.length, isWhole);
  return { table, footer, hasDoubtfulQuotes: options.quotes === undefined && hasDoubtfulQuotes(reading) };
}

/** The first lines, left unread. How many depends on the content alone, so a resumed run finds the same table. */
async function takeSample({ input, line, searchLimit, maxRowBytes }: RowCutter): Promise<Sample> {
  for (let size = SAMPLE_BYTES, seen = 0; ; size *= seen < size ? 1 : 2) {
    let paused = false;
    await input.fill(size, async (length) => (paused = length > seen && (await input.pauses(PAUSE_MS))));
    const bytes = input.buffer.subarray(0, size);
    const ended = input.ended && bytes.length === input.buffer.length;
    const whole = ended ? bytes : bytes.subarray(0, Math.max(bytes.lastIndexOf(10), bytes.lastIndexOf(13)) + 1);
    if (!isUtf8(whole)) throw input.invalid(line + validLines(whole).lines);
    const text = whole.toString();
    const wanted = size > searchLimit ? 1 : paused || size >= MAX_SAMPLE_BYTES ? 2 : SAMPLE_LINES;
    const scanner = LINES(text, true);
    for (let at = 0; at >= 0 && scanner.lines < wanted;) at = scanner.next(at);
    if (ended || scanner.lines === wanted) return { text, line, ended };
    if (size > searchLimit) throw tooLarge(input.name, line, maxRowBytes);
    seen = bytes.length;
  }
}

export function csvSyntax(dialect: Dialect): RowSyntax {
  const inBytes = { ...dialect, delimiter: Buffer.from(dialect.delimiter).toString("latin1") };
  const plainRow = rowPattern(inBytes, dialect.newline === "\n" ? "\r?\n" : "\r");
  return (text, ended) => new CsvScanner(text, inBytes, ended, plainRow);
}

/**
 * If the table's footer starts in this cut, adds the rest of it to the cut, and gives the index of its first row. Only if
 * the last rows look like a footer does this wait to see what follows.
 */
export async function takeFooter(
  cutter: RowCutter,
  cut: Cut,
  { table, footer }: FoundTable,
): Promise<number | undefined> {
  const { input } = cutter;
  const { dialect, totals } = table;
  if (totals === "keep" || cut.exceeds || input.buffer.length > FOOTER_BYTES) return undefined;
  const cellsOf = (line: string): string[] => new CsvParser(line, dialect).read() ?? [""];
  const lastLines = cut.bytes.toString("utf8", Math.max(0, cut.bytes.length - FOOTER_BYTES)).split(dialect.newline);
  if (footer.lengthIn(lastLines, cellsOf, cutter.line) === 0) return undefined;
  await input.fill(FOOTER_BYTES, (_, chunk) => /\w/.test(chunk.toString("latin1", 0, FOOTER_BYTES)));
  if (!input.ended || input.buffer.length > FOOTER_BYTES) return undefined;
  const rest = input.buffer.toString().split(dialect.newline);
  if (!rest.every((line) => footer.mayHold(cellsOf(line)))) return undefined;
  await cutter.addRest(csvSyntax(dialect), cut);
  const rows = [];
  for (let parser = new CsvParser(cut.bytes.toString(), dialect), cells; (cells = parser.read());) rows.push(cells);
  const length = footer.lengthIn(rows, (cells) => cells, cutter.line);
  return length > 0 ? rows.length - length : undefined;
}

const BROKEN_QUOTES = 'a quoted field is never closed, or has a quote in it that is not doubled ("")';

/** Hands over each row of `text` that is not blank, with what is wrong with it, if anything. */
export function readRows(
  text: string,
  table: CsvTable,
  footerRow: number,
  each: (cells: string[], row: CsvParser, problem: string | undefined) => void,
): void {
  const { dialect, header } = table;
  const parser = new CsvParser(text, dialect);
  parser.readAll(table.width, (cells) => {
    // Quotes show that empty values are meant.
    if (isBlank(cells) && !parser.hasQuotes) return;
    if (parser.index >= footerRow) return table.totals === "skip" ? undefined : each(cells, parser, FOOTER_PROBLEM);
    if (parser.broken) {
      const hint = cells[0].includes('\\"') ? ". Set `backslashEscapes: true` if the file writes it so" : "";
      return each(cells, parser, BROKEN_QUOTES + hint);
    }
    // A list of words may well hold the name of its one column. `writeCsv` then quotes it, unlike the header.
    const repeats =
      header && isSameRow(header.cells, cells) && !(cells.length === 1 && parser.hasQuotes && !header.quoted);
    each(cells, parser, repeats ? "the row repeats the header, as when two files are joined" : misfit(table, cells));
  });
}

function isSameRow(header: readonly string[], cells: readonly string[]): boolean {
  if (cells.length !== header.length) return false;
  const last = cells.length - 1;
  // This runs for every row, and one character nearly always settles it.
  const first = last > 0 && cells[last] !== "" ? cells[last].charCodeAt(0) : 0;
  if (first > 32 && first < 127 && first !== (header[last] || " ").charCodeAt(0)) return false;
  for (let column = last; column >= 0; column--) {
    const cell = cells[column].trim();
    // After the second file's byte order mark, which `trim` drops, the quotes of its first field are read as text.
    if (cell !== header[column] && (column > 0 || cell !== `"${header[0]}"`)) return false;
  }
  return true;
}

/** Some rows of a table, with the line on which each starts. */
interface RecordBatch {
  readonly records: string[][];
  readonly lines: number[];
  readonly delimiter: string;
  /** What `readCsv` would call the columns, were the first row a header. */
  readonly names: readonly string[];
}

/**
 * For a caller that decides for itself whether there is a header: the table's first row, and then the others. Rows that
 * fit the shape are brought to its width, and others are given as they are. So are totals. Broken quotes throw.
 */
export async function* readCsvRecords(
  input: Input,
  options: Omit<CsvOptions, "header" | "columns" | "totals"> = {},
  log?: (message: string) => void,
): AsyncGenerator<RecordBatch> {
  const cutter = await RowCutter.open(input, options);
  const file = cutter.input.name;
  try {
    const table = (await findTable(cutter, { ...options, header: true }, log))?.table;
    if (!table) return;
    const { names, dialect } = table;
    const { cells: first, line } = table.header!;
    const { delimiter } = dialect;
    const shifted = first.length < names.length && first[0] !== "" && names[0] !== first[0];
    yield { records: [shifted ? ["", ...first] : [...first]], lines: [line], delimiter, names };
    for (let cut; (cut = await cutter.cut(csvSyntax(dialect)));) {
      if (cut.exceeds) throw tooLarge(file, cut.line, cut.exceeds);
      const batch: RecordBatch = { records: [], lines: [], delimiter, names };
      const firstLine = cut.line;
      readRows(cut.bytes.toString(), table, Infinity, (cells, row, problem) => {
        if (row.broken) throw new FileError("BAD_ROW", file, firstLine + row.linesBefore, problem!);
        while (!problem && cells.length < names.length) cells.push("");
        if (!problem && cells.length > names.length) cells.length = names.length;
        batch.records.push(cells);
        batch.lines.push(firstLine + row.linesBefore);
      });
      yield batch;
    }
  } finally {
    cutter.input.close();
  }
}
