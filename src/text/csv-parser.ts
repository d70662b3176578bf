import { initParser, type Schema } from "udsv";
import { CsvScanner, type Dialect } from "./csv-scanner.js";
import { find } from "./row-cutter.js";

const CR = 13;
const BYTE_ORDER_MARK = 0xfeff;

/** Splits whole CSV rows into cells. Its public fields describe the row that is being handed over. */
export class CsvParser {
  /** Where the row starts in the text, and where its line end does. */
  private start = 0;
  private end = 0;
  private next = 0;
  private nextReturn = -1;
  /** How many rows, and how many line ends, come before it. */
  index = -1;
  linesBefore = 0;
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

  /** Whether its quotes do not match. Its one cell is then its text. */
  get broken(): boolean {
    return this.scanner.broken;
  }

  get hasQuotes(): boolean {
    return this.scanner.quoteCount > 0;
  }

  /** The cells of the next row, if there is one. */
  read(): string[] | undefined {
    return this.advance() ? this.split() : undefined;
  }

  /**
   * Hands over every row. uDSV is fast because it takes the width of a row on trust, so each row that it gives is
   * checked against the scanner. One that fails is split at the scanner's marks, and uDSV starts again after it.
   */
  readAll(width: number, each: (cells: string[]) => void): void {
    const { text } = this;
    const { delimiter, newline, quote, backslash, padded, trim } = this.dialect;
    const usable = delimiter.length === 1 && !backslash && !padded && !trim;
    const crlf = newline === "\n" && text.endsWith("\r\n", text.indexOf("\n") + 1);
    const row = crlf ? "\r\n" : newline;
    const encl = text.includes(quote) ? quote : "";
    const schema = { skip: 0, col: delimiter, row, encl, esc: encl, trim: false, cols: { length: width } };
    const parser = initParser(schema as unknown as Schema);
    const check = (cells: string[]): boolean => {
      if (!this.advance()) return false;
      const right = cells.length === schema.cols.length && this.isRegular(row) && this.accountsFor(cells);
      each(right ? cells : this.split());
      return right;
    };
    // With quotes about, it takes every row of one field for an empty line.
    const narrowest = encl ? 2 : 1;
    if (usable && width >= narrowest) parser.stringArrs(text, check);
    for (let cells; (cells = this.read());) {
      schema.cols.length = cells.length;
      each(cells);
      if (usable && cells.length >= narrowest && this.isRegular(row)) parser.stringArrs(text.slice(this.next), check);
    }
  }

  private advance(): boolean {
    const { text, scanner } = this;
    const { lines } = scanner;
    const next = scanner.next(this.next);
    if (next < 0) return false;
    this.index++;
    this.linesBefore = lines;
    this.start = this.next;
    this.next = next;
    let end = text[next - 1] === this.dialect.newline ? next - 1 : next;
    // Some Windows programs write two.
    while (end > this.start && text.charCodeAt(end - 1) === CR) end--;
    this.end = end;
    return true;
  }

  /**
   * Whether uDSV reads this kind of row rightly, given its width. It drops a byte order mark and a row of one quoted
   * field, and takes any CR in CRLF text for a line end.
   */
  private isRegular(lineEnd: string): boolean {
    const { text, scanner, start, end } = this;
    if (scanner.broken || scanner.unusual || end === start || text.charCodeAt(start) === BYTE_ORDER_MARK) return false;
    if (scanner.quoteCount === 2 && scanner.quotes[0] === start && scanner.quotes[1] === end - 1) return false;
    if (this.next - end !== lineEnd.length || text[this.next - 1] !== this.dialect.newline) return false;
    if (lineEnd.length === 2 && this.nextReturn < start) this.nextReturn = find(text, "\r", start);
    return lineEnd.length === 1 || this.nextReturn === end;
  }

  /** A short row makes the cells too long, by padding or by running on. A long one leaves delimiters in the last. */
  private accountsFor(cells: string[]): boolean {
    const { quotes, quoteCount, doubled } = this.scanner;
    const { delimiter, quote } = this.dialect;
    let length = cells.length - 1 + quoteCount + doubled;
    for (let column = 0; column < cells.length; column++) length += cells[column].length;
    if (length !== this.end - this.start) return false;
    const last = cells[cells.length - 1];
    // A long row may also have stopped at a line break inside quotes.
    if (this.scanner.lines > this.linesBefore + 1 && last.includes(delimiter + quote)) return false;
    const lastIsQuoted = quoteCount > 0 && quotes[quoteCount - 1] === this.end - 1;
    return lastIsQuoted || !last.includes(delimiter);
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
        : scanner.doubled > 0
          ? value.replaceAll(quote + quote, quote)
          : value;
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
