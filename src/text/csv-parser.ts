import { initParser, type Schema } from "udsv";
import { CsvScanner, rowPattern, type Dialect } from "./csv-scanner.js";
import { countOf } from "./lines.js";

const CR = 13;
/**
 * With longer runs V8 compiles uDSV's loop twice: once while it runs, and once for later calls. Those whose values may
 * hold line breaks are shorter still, since each value is searched for them.
 */
const RUNS = [
  { maxRows: 256, hasLineBreaks: false },
  { maxRows: 16, hasLineBreaks: true },
];

/** Splits whole CSV rows into cells. Its public fields describe the row that is being handed over. */
export class CsvParser {
  /** Where the line that has `located` others before it starts. Within a run, these catch up only for `rowText`. */
  private start = 0;
  private located = 0;
  /** Where the row's line end starts, or -1 within a run. */
  private end = 0;
  /** Where the text after the row, or after its run, starts. */
  private next = 0;
  private linesAfter = 0;
  /** How many rows, and how many line ends, come before it. */
  index = -1;
  linesBefore = 0;
  /** Whether its quotes do not match. Its one cell is then its text. */
  broken = false;
  private readonly scanner: CsvScanner;

  constructor(
    private readonly text: string,
    private readonly dialect: Dialect,
    ended = true,
  ) {
    this.scanner = new CsvScanner(text, dialect, ended);
  }

  /** The row as it is written. */
  get rowText(): string {
    const { text, dialect } = this;
    if (this.end >= 0) return text.slice(this.start, this.end);
    for (; this.located < this.linesBefore; this.located++) this.start = text.indexOf(dialect.newline, this.start) + 1;
    let next = this.start;
    for (let line = this.linesBefore; line < this.linesAfter; line++) next = text.indexOf(dialect.newline, next) + 1;
    return text.slice(this.start, this.endBefore(next));
  }

  get hasQuotes(): boolean {
    return this.dialect.quote !== "" && this.rowText.includes(this.dialect.quote);
  }

  /** The cells of the next row, if there is one. */
  read(): string[] | undefined {
    const { scanner } = this;
    const { lines } = scanner;
    const next = scanner.next(this.next);
    if (next < 0) return undefined;
    this.start = this.next;
    this.end = this.endBefore(next);
    this.next = next;
    this.broken = scanner.broken;
    this.advance(scanner.lines - lines);
    return this.split();
  }

  private endBefore(next: number): number {
    let end = this.text[next - 1] === this.dialect.newline ? next - 1 : next;
    // Some Windows programs write two.
    while (end > this.start && this.text.charCodeAt(end - 1) === CR) end--;
    return end;
  }

  /**
   * Hands over every row. uDSV is fast, but checks neither widths nor quotes, so it gets only runs of rows that match a
   * pattern. Any other row is split with the scanner's help, and its width is the one expected next.
   */
  readAll(width: number, each: (cells: string[]) => void): void {
    const { text, dialect } = this;
    const { delimiter, newline, quote } = dialect;
    const row = newline === "\n" && text.endsWith("\r\n", text.indexOf("\n") + 1) ? "\r\n" : newline;
    const used = { ...dialect, quote: text.includes(quote) ? quote : "" };
    const schema = { skip: 0, col: delimiter, row, encl: quote, trim: false, cols: { length: 0 } };
    const parser = initParser(schema as unknown as Schema);
    let hasLineBreaks = false;
    const addBreaks = (lines: number, cell: string): number => lines + countOf(newline, cell, 0, cell.length);
    const accept = (cells: string[]): boolean => {
      this.advance(hasLineBreaks ? cells.reduce(addBreaks, 1) : 1);
      each(cells);
      return true;
    };
    for (let patterns: (RegExp | undefined)[] = [], cells; ; width = cells.length) {
      if (width !== schema.cols.length) {
        schema.cols.length = width;
        // When it looks for quotes, uDSV takes a row of one field for an empty line.
        schema.encl = width === 1 ? "" : quote;
        patterns = used.quote && width === 1 ? [] : RUNS.map((run) => rowPattern(used, row, { ...run, width }));
      }
      for (let kind; (kind = patterns.findIndex((pattern) => pattern && this.takeRun(pattern))) >= 0;) {
        ({ hasLineBreaks } = RUNS[kind]);
        parser.stringArrs(text.slice(this.start, this.next), accept);
      }
      if (!(cells = this.read())) return;
      each(cells);
    }
  }

  private takeRun(pattern: RegExp): boolean {
    pattern.lastIndex = this.next;
    if (!pattern.test(this.text)) return false;
    this.start = this.next;
    this.located = this.linesAfter;
    this.end = -1;
    this.next = pattern.lastIndex;
    this.broken = false;
    return true;
  }

  private advance(lines: number): void {
    this.index++;
    this.linesBefore = this.linesAfter;
    this.linesAfter += lines;
  }

  private split(): string[] {
    const { text, scanner } = this;
    const { delimiter, quote, backslash, padded, trim } = this.dialect;
    if (scanner.broken) return [this.rowText];
    const aligned = padded && delimiter === " ";
    const cells: string[] = [];
    for (let mark = 0, at = this.start; ; mark += 2) {
      const last = mark === scanner.quoteCount;
      // The pieces beside a quoted value are its padding.
      const pieces = text.slice(at, last ? this.end : scanner.quotes[mark]).split(delimiter);
      for (let piece = mark > 0 ? 1 : 0; piece < pieces.length - (last ? 0 : 1); piece++) {
        if (!aligned || pieces[piece] !== "") cells.push(trim ? pieces[piece].trim() : pieces[piece]);
      }
      if (last) return cells.length > 0 ? cells : [""];
      at = scanner.quotes[mark + 1] + 1;
      const value = text.slice(scanner.quotes[mark] + 1, at - 1);
      const unescaped = backslash
        ? value.replace(quote === '"' ? /\\(["\\])|"(")/g : /\\(['\\])|'(')/g, "$1$2")
        : value.replaceAll(quote + quote, quote);
      cells.push(pieces.at(-1)!.trim() + unescaped);
    }
  }
}

/** The cells of one row, or `undefined` if its quotes do not match. */
export function splitRow(text: string, delimiter: string): string[] | undefined {
  const parser = new CsvParser(text, { delimiter, newline: "\n", quote: '"' });
  const cells = parser.read();
  return parser.broken ? undefined : cells;
}
