import { initParser, type Schema } from "udsv";
import { CsvScanner, rowPattern, type Dialect } from "./csv-scanner.js";
import { countOf } from "./lines.js";

const CR = 13;

/** Splits whole CSV rows into cells. Its public fields describe the row that is being handed over. */
export class CsvParser {
  /** Where the row starts in the text, and where its line end does. */
  private start = 0;
  private end = 0;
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
    return this.text.slice(this.start, this.end);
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
    let end = this.text[next - 1] === this.dialect.newline ? next - 1 : next;
    // Some Windows programs write two.
    while (end > this.next && this.text.charCodeAt(end - 1) === CR) end--;
    this.advance(end, next, scanner.lines - lines, scanner.broken);
    return this.split();
  }

  /**
   * Hands over every row. uDSV is fast because it takes the width and the quotes of a row on trust, so it is let read
   * only rows that match a pattern. Any other is split at the scanner's marks, and sets the width to expect next.
   */
  readAll(width: number, each: (cells: string[]) => void): void {
    const { text, dialect } = this;
    const { delimiter, newline, quote } = dialect;
    const row = newline === "\n" && text.endsWith("\r\n", text.indexOf("\n") + 1) ? "\r\n" : newline;
    const encl = text.includes(quote) ? quote : "";
    const schema = { skip: 0, col: delimiter, row, encl, esc: encl, trim: false, cols: { length: 0 } };
    const parser = initParser(schema as unknown as Schema);
    let pattern: RegExp | undefined;
    const nextMatches = (): boolean => {
      if (!pattern) return false;
      pattern.lastIndex = this.next;
      return pattern.test(text);
    };
    const accept = (cells: string[]): boolean => {
      const next = pattern!.lastIndex;
      this.advance(next - row.length, next, encl ? countOf(newline, text, this.next, next) : 1, false);
      each(cells);
      return nextMatches();
    };
    for (let cells; ; width = cells.length) {
      if (width !== schema.cols.length) {
        schema.cols.length = width;
        // With quotes about, uDSV takes a row of one field for an empty line.
        pattern = encl && width === 1 ? undefined : rowPattern({ ...dialect, quote: encl }, row, width);
      }
      if (nextMatches()) parser.stringArrs(text.slice(this.next), accept);
      if (!(cells = this.read())) return;
      each(cells);
    }
  }

  private advance(end: number, next: number, lines: number, broken: boolean): void {
    this.index++;
    this.linesBefore = this.linesAfter;
    this.linesAfter += lines;
    this.start = this.next;
    this.end = end;
    this.next = next;
    this.broken = broken;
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
