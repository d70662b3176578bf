import { guardFormula } from "../text/csv-field.js";
import type { ByteEncoder } from "../text/output-buffer.js";
import { DECLINED, encodeAscii, encodeNumber, encodeText, escapes, type Escapes } from "../text/text-bytes.js";

/** How the rows of one file are written. */
export interface CsvStyle {
  readonly delimiter: string;
  readonly newline: string;
  readonly escapeFormulas: boolean;
}

const QUOTE = 0x22;
/** None of these is a part of a number or a boolean. */
const USUAL_DELIMITERS = [",", ";", "\t", "|"];
const QUOTED = escapes({ '"': '""' });
const BARE = new Map(USUAL_DELIMITERS.map((delimiter) => [delimiter, escapes({}, `"\r\n${delimiter}`)]));
const BARE_ALONE = escapes({}, `"\r\n${USUAL_DELIMITERS.join("")}`);

/** Writes the usual row straight to UTF-8: an array, or a plain object whose keys are in the order of the columns. */
export class CsvRowEncoder implements ByteEncoder {
  private readonly separator: number;
  /** A value that needs quotes because it would look like the header. */
  private readonly loneName: string | undefined;

  private constructor(
    private readonly columns: readonly string[] | null,
    private readonly style: CsvStyle,
    private readonly bare: Escapes,
    private readonly textOf: (value: unknown, column: number) => string,
  ) {
    this.separator = style.delimiter.charCodeAt(0);
    this.loneName = columns?.length === 1 ? columns[0].trim() : undefined;
  }

  /** `undefined` for an unusual delimiter. `textOf` gives the text of an object or a BigInt. */
  static for(
    columns: readonly string[] | null,
    style: CsvStyle,
    textOf: (value: unknown, column: number) => string,
  ): CsvRowEncoder | undefined {
    const bare = BARE.get(style.delimiter);
    return bare && new CsvRowEncoder(columns, style, columns?.length === 1 ? BARE_ALONE : bare, textOf);
  }

  encode(row: unknown, bytes: Buffer, start: number): number {
    if (typeof row !== "object" || row === null) return DECLINED;
    const end = Array.isArray(row)
      ? this.array(row, bytes, start)
      : this.object(row as Record<string, unknown>, bytes, start);
    return end === DECLINED || this.mayBeBlank(bytes, start, end)
      ? DECLINED
      : encodeAscii(this.style.newline, bytes, end);
  }

  private array(values: unknown[], bytes: Buffer, at: number): number {
    if (this.columns ? values.length !== this.columns.length : values.length < 2) return DECLINED;
    for (let column = 0; column < values.length && at !== DECLINED; column++) {
      if (column > 0) bytes[at++] = this.separator;
      at = this.field(values[column], column, bytes, at);
    }
    return at;
  }

  private object(row: Record<string, unknown>, bytes: Buffer, at: number): number {
    const { columns, separator } = this;
    if (!columns || Object.getPrototypeOf(row) !== Object.prototype) return DECLINED;
    let column = 0;
    for (const key in row) {
      for (; column < columns.length && columns[column] !== key; column++) bytes[at++] = separator;
      if (column === columns.length) return DECLINED;
      at = this.field(row[key], column++, bytes, at);
      if (at === DECLINED) return DECLINED;
      bytes[at++] = separator;
    }
    for (; column < columns.length; column++) bytes[at++] = separator;
    // Each field has a separator after it, which the last must lose.
    return at - 1;
  }

  private field(value: unknown, column: number, bytes: Buffer, at: number): number {
    if (typeof value === "string") return this.text(value, bytes, at);
    if (value === undefined || value === null) return at;
    if (typeof value === "number" && this.loneName === undefined) return encodeNumber(value, bytes, at);
    return this.text(this.textOf(value, column), bytes, at);
  }

  private text(value: string, bytes: Buffer, at: number): number {
    if (this.loneName !== undefined && value.trim() === this.loneName) return DECLINED;
    const text = this.style.escapeFormulas ? guardFormula(value) : value;
    let end = encodeText(text, this.bare, bytes, at);
    const startsWithMark = end > at + 2 && bytes[at] === 0xef && text.startsWith("\ufeff");
    if (end !== DECLINED && !startsWithMark) return end;
    end = encodeText(text, QUOTED, bytes, at + 1);
    if (end === DECLINED) return DECLINED;
    bytes[at] = bytes[end] = QUOTE;
    return end + 1;
  }

  /** A row of only white space needs quotes. Outside ASCII, white space starts with C2, E1 to E3, or EF. */
  private mayBeBlank(bytes: Buffer, start: number, end: number): boolean {
    for (let at = start; at < end; at++) {
      const byte = bytes[at];
      const visible =
        byte < 0x80
          ? byte > 0x20 && byte !== this.separator
          : byte > 0xc2 && byte !== 0xef && (byte < 0xe1 || byte > 0xe3);
      if (visible) return false;
    }
    return true;
  }
}
