import { find, type RowScanner } from "./row-cutter.js";

/** How a CSV file is written. */
export interface Dialect {
  readonly delimiter: string;
  /** A CR before an LF counts as part of it. */
  readonly newline: "\n" | "\r";
  /** Empty if no value is quoted. */
  readonly quote: string;
  /** Whether a backslash escapes a quote mark, or itself, inside quotes. */
  readonly backslash?: boolean;
  /** Whether spaces may come before a field, to line it up. */
  readonly padded?: boolean;
  /** Whether white space around unquoted values is layout. */
  readonly trim?: boolean;
}

const [TAB, CR, SPACE, BACKSLASH] = [9, 13, 32, 92];

/** Neighbouring rows of `width` fields each. */
export interface Run {
  readonly width: number;
  readonly maxRows: number;
  readonly hasLineBreaks: boolean;
}

/**
 * A sticky pattern for a row as RFC 4180 has it, or for a run of them. Other dialects have none. Its repeats are
 * bounded, since each takes room on the stack.
 */
export function rowPattern(dialect: Dialect, lineEnd: string, run?: Run): RegExp | undefined {
  const { delimiter, quote: q, backslash, padded, trim } = dialect;
  if (delimiter.length > 1 || backslash || padded || trim) return undefined;
  const d = `\\u${delimiter.charCodeAt(0).toString(16).padStart(4, "0")}`;
  const bare = `[^${d}${q}\\r\\n]*`;
  const quoted = `${q}[^${q}${run?.hasLineBreaks === false ? "\\r\\n" : ""}]*${q}`;
  const field = q ? `(?:${quoted}(?:${quoted}){0,999}|${bare})` : bare;
  const row = `(?![\\r\\n\\ufeff])${field}(?:${d}${field}){${run ? run.width - 1 : "0,999"}}${lineEnd}`;
  return new RegExp(run ? `(?:${row}){1,${run.maxRows}}` : row, "y");
}

/**
 * Finds where CSV rows end by hopping from quote to quote, and checks those quotes. A quote opens a value only at the
 * start of a field. Its public fields describe the latest row.
 */
export class CsvScanner implements RowScanner {
  lines = 0;
  /** The indexes of the opening and the closing quote of each quoted value, up to `quoteCount`. */
  readonly quotes: number[] = [];
  quoteCount = 0;
  /** Whether a value's quotes do not match. Where it was meant to end is unknown; ending with its line loses no row. */
  broken = false;
  private nextQuote: number;
  private readonly quoteCode: number;
  private readonly newlineCode: number;
  private readonly delimiterCode: number;

  constructor(
    private readonly text: string,
    private readonly dialect: Dialect,
    private readonly ended: boolean,
    /** Rows that match are passed over without noting their quotes, several times as fast. */
    private readonly plainRow?: RegExp,
  ) {
    this.nextQuote = dialect.quote ? -1 : text.length;
    this.quoteCode = dialect.quote.charCodeAt(0) || -1;
    this.newlineCode = dialect.newline.charCodeAt(0);
    this.delimiterCode = dialect.delimiter.length === 1 ? dialect.delimiter.charCodeAt(0) : -1;
  }

  next(start: number): number {
    const { text } = this;
    if (start === text.length) return -1;
    this.quoteCount = 0;
    this.broken = false;
    let end = find(text, this.dialect.newline, start);
    if (this.nextQuote < start) this.nextQuote = find(text, this.dialect.quote, start);
    if (this.nextQuote < end) end = this.passPlainRow(start, end) ?? this.passQuotes(start, end);
    if (end === text.length && !this.ended) return -1;
    this.lines++;
    return Math.min(end + 1, text.length);
  }

  /** As `passQuotes`, if the row matches the pattern. */
  private passPlainRow(start: number, end: number): number | undefined {
    const { plainRow, text } = this;
    if (!plainRow) return undefined;
    plainRow.lastIndex = start;
    if (!plainRow.test(text)) return undefined;
    for (; end < plainRow.lastIndex - 1; this.lines++) end = find(text, this.dialect.newline, end + 1);
    return end;
  }

  /** Gives the index of the row's line end, or the length of the text if that does not show it. */
  private passQuotes(start: number, end: number): number {
    const { text, quoteCode, quotes } = this;
    const { quote, newline, delimiter } = this.dialect;
    let open = this.nextQuote;
    while (open < end) {
      let from = open + 1;
      if (this.startsField(open, start)) {
        const close = this.closingQuote(open);
        let after = close + 1;
        while (after < text.length && !this.endsField(after) && isSpace(text.charCodeAt(after))) after++;
        if (after >= text.length || !this.endsField(after)) {
          if (!this.ended && after + delimiter.length > text.length) return text.length;
          this.broken = after !== text.length;
          if (this.broken) break;
        }
        quotes[this.quoteCount++] = open;
        quotes[this.quoteCount++] = close;
        for (; end < close; this.lines++) end = find(text, newline, end + 1);
        from = after + 1;
      }
      open = from < text.length && text.charCodeAt(from) === quoteCode ? from : find(text, quote, from);
    }
    this.nextQuote = open;
    return end;
  }

  private startsField(at: number, rowStart: number): boolean {
    const { text } = this;
    if (at === rowStart || text.charCodeAt(at - 1) === this.delimiterCode) return true;
    if (text.endsWith(this.dialect.delimiter, at)) return true;
    while (this.dialect.padded && at > rowStart && text.charCodeAt(at - 1) === SPACE) at--;
    return at === rowStart || text.endsWith(this.dialect.delimiter, at);
  }

  private endsField(at: number): boolean {
    const code = this.text.charCodeAt(at);
    if (code === this.delimiterCode || code === this.newlineCode) return true;
    return this.delimiterCode < 0 && this.text.startsWith(this.dialect.delimiter, at);
  }

  private closingQuote(open: number): number {
    const { text } = this;
    const { quote, backslash } = this.dialect;
    for (let at = open; ;) {
      at = find(text, quote, at + 1);
      if (at === text.length) return at;
      let run = 0;
      while (backslash && text.charCodeAt(at - run - 1) === BACKSLASH) run++;
      if (run % 2 === 1) continue;
      if (at + 1 === text.length || text.charCodeAt(at + 1) !== this.quoteCode) return at;
      at++;
    }
  }
}

function isSpace(code: number): boolean {
  return code === SPACE || code === CR || code === TAB;
}
