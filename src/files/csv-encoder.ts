import { csvField, unguardFormula } from "../text/csv-field.js";
import { isRecord, toText, Unwritable } from "../text/json-text.js";
import { ColumnOrder } from "./column-order.js";
import type { Columns, Layout, RowEncoder } from "./text-collector.js";

/** How the rows of one file are written. */
export interface CsvStyle {
  readonly format: "csv";
  readonly delimiter: string;
  readonly newline: string;
  readonly escapeFormulas: boolean;
  readonly header: boolean;
  readonly bom: boolean;
}

/** In a header or a lone column, any usual delimiter left bare could be taken for the file's own. */
const HAS_DELIMITER = /^[^"]*[,;\t|]/;
/** A space before a name could also be taken for layout, and all the values be trimmed. */
const UNCLEAR_NAME = /^ |^[^"]*[,;\t|]/;
/** For a lone value that equals its column's name: left unquoted, it would be taken for a second header. */
const UNQUOTED = /^(?!")/;

/** Turns objects and arrays into lines of CSV. */
export class CsvEncoder implements RowEncoder {
  private order: ColumnOrder | undefined;
  /** Finds text that may need quotes, a guard or a refusal. Most has nothing of the kind. */
  private readonly special: RegExp;
  private readonly delimiterInNumbers: boolean;

  constructor(
    columns: Columns,
    private readonly style: CsvStyle,
  ) {
    this.order = columns ? new ColumnOrder(columns) : undefined;
    const delimiter = style.delimiter.replace(/[\\\]^-]/g, "\\$&");
    this.special = new RegExp(`^[\\s'=+\\-@＝＋－＠]|["\\r\\n\\ud800-\\udfff${delimiter}]`);
    this.delimiterInNumbers = /[\w.+-]/.test(style.delimiter);
  }

  get layout(): Layout<CsvStyle> {
    return { columns: this.order?.names ?? null, style: this.style };
  }

  opening(): string {
    return (this.style.bom ? "\ufeff" : "") + this.header();
  }

  encode(row: unknown, rowsBefore: number): string {
    if (this.order) return this.line(this.order.valuesOf(row));
    if (Array.isArray(row)) return this.line(row);
    if (isRecord(row) && rowsBefore > 0 && this.style.header) {
      throw new Unwritable("it is an object, but the rows before it were arrays with no header. Pass `columns`");
    }
    this.order = ColumnOrder.of(row);
    try {
      return this.header() + this.encode(row, rowsBefore);
    } catch (error) {
      this.order = undefined;
      throw error;
    }
  }

  private header(): string {
    if (!this.order || !this.style.header) return "";
    const fields = this.order.names.map((name, index) => quoteIf(UNCLEAR_NAME, this.field(name, index)));
    return fields.join(this.style.delimiter) + this.style.newline;
  }

  private line(values: readonly unknown[]): string {
    const { delimiter, newline } = this.style;
    const first = this.field(values[0], 0);
    let line = first;
    for (let index = 1; index < values.length; index++) line = line + delimiter + this.field(values[index], index);
    if (values.length === 1)
      line = quoteIf(line.trim() === this.order?.names[0].trim() ? UNQUOTED : HAS_DELIMITER, line);
    // Readers skip a row of bare separators and spaces as an empty one.
    if (isBlank(values[0]) && values.every(isBlank) && !line.includes('"'))
      line = `"${first}"${line.slice(first.length)}`;
    return line + newline;
  }

  private field(value: unknown, index: number): string {
    if (typeof value === "string" && !this.special.test(value)) return value;
    return typeof value === "number" && !this.delimiterInNumbers ? value.toString() : this.otherField(value, index);
  }

  private otherField(value: unknown, index: number): string {
    if (value === undefined || value === null) return "";
    const text = typeof value === "string" ? value : toText(value, this.pathOf(index));
    if (typeof value !== "string" && !this.special.test(text)) return text;
    if (!text.isWellFormed()) throw Unwritable.halfCharacter(this.pathOf(index));
    return csvField(text, this.style.delimiter, this.style.escapeFormulas);
  }

  private pathOf(index: number): string {
    return this.order?.paths[index] ?? `row.${index}`;
  }
}

function quoteIf(pattern: RegExp, field: string): string {
  return pattern.test(field) ? `"${field}"` : field;
}

function isBlank(value: unknown): boolean {
  if (typeof value !== "string") return value === undefined || value === null;
  return value === "" || ((value.charCodeAt(0) <= 32 || value.charCodeAt(0) >= 128) && value.trim() === "");
}

/** The exact inverse of {@link CsvEncoder}, which `readCsv` is not: that skips titles, totals and repeated headers. */
export async function* decodeCsv(
  text: AsyncIterable<string> | Iterable<string>,
  { columns, style }: Layout<CsvStyle>,
  hasOpening: boolean,
): AsyncGenerator<unknown> {
  let opening = hasOpening ? new CsvEncoder(columns, style).opening() : "";
  let unfinished = "";
  for await (const piece of text) {
    if (!piece.startsWith(opening.slice(0, piece.length))) throw new Unwritable("their header has another form");
    const lines = splitOutsideQuotes(unfinished + piece.slice(opening.length), style.newline);
    opening = opening.slice(piece.length);
    unfinished = lines.pop()!;
    for (const line of lines) {
      const values = splitOutsideQuotes(line, style.delimiter).map((field) => {
        const value = field.startsWith('"') ? field.slice(1, -1).replaceAll('""', '"') : field;
        return (style.escapeFormulas ? unguardFormula(value) : value) || undefined;
      });
      if (columns?.length !== values.length) yield values;
      else yield Object.fromEntries(columns.map((name, index) => [name, values[index]]));
    }
  }
  if (unfinished !== "") throw new Unwritable("their lines end in another way");
}

/** The encoder leaves no stray quote mark, so a separator is inside quotes if an odd number of them come before it. */
function splitOutsideQuotes(text: string, separator: string): string[] {
  const pieces: string[] = [];
  let inQuotes = false;
  for (const piece of text.split(separator)) {
    pieces.push(inQuotes ? pieces.pop()! + separator + piece : piece);
    if (piece.split('"').length % 2 === 0) inQuotes = !inQuotes;
  }
  return pieces;
}
