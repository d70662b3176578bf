import { preview } from "../errors/message.js";
import { BOOLEAN, type Rule } from "../errors/option-rules.js";
import { csvField } from "../text/csv-field.js";
import type { OutputBuffer } from "../text/output-buffer.js";
import type { Collector } from "../index.js";
import { CsvRowEncoder, type CsvStyle } from "./csv-bytes.js";
import { fileCollector, type RowEncoder, type WrittenFile } from "./file-collector.js";
import { errorText, isRecord, simplify, toJson, Unwritable } from "../text/json-text.js";
import { checkOptions, COLUMNS, DELIMITER, toPath } from "./options.js";

/** Options of {@link writeCsv}. */
export interface WriteCsvOptions {
  /** The header, in order. By default the keys of the first row. A row with any other key is an error. */
  readonly columns?: readonly string[];
  /** Set to false to leave the header out. */
  readonly header?: boolean;
  /** By default a comma, or a tab if the file's extension is `.tsv`. */
  readonly delimiter?: string;
  /** `"\n"` by default. */
  readonly newline?: "\n" | "\r\n";
  /** Starts the file with a byte order mark, without which Excel does not take it for UTF-8. */
  readonly bom?: boolean;
  /** By default, text that a spreadsheet would run as a formula gets a leading `'`, which `readCsv` takes off. */
  readonly escapeFormulas?: boolean;
}

const NEWLINE: Rule = ['"\\n" or "\\r\\n"', (value) => value === "\n" || value === "\r\n"];
const RULES = {
  columns: COLUMNS,
  header: BOOLEAN,
  delimiter: DELIMITER,
  newline: NEWLINE,
  bom: BOOLEAN,
  escapeFormulas: BOOLEAN,
};

/**
 * Writes each result, an object or an array, as a row of CSV. The file appears, or replaces the old one, only if the
 * join succeeds. As `onError` it writes the columns `input` and `error`. A path that ends in `.gz` is compressed, and
 * `-` is standard output.
 */
export function writeCsv(path: string | URL, options: WriteCsvOptions = {}): Collector<object, WrittenFile> {
  const file = toPath("writeCsv", path);
  checkOptions("writeCsv", options, RULES);
  const { delimiter = /\.tsv(?:\.gz)?$/i.test(file) ? "\t" : ",", newline = "\n", escapeFormulas = true } = options;
  const style = { delimiter, newline, escapeFormulas };
  return fileCollector<Columns>(file, (columns) => new CsvEncoder(columns ?? options.columns ?? null, style, options));
}

/** In a header or a lone column, any usual delimiter left bare could be taken for the file's own. */
const HAS_DELIMITER = /^[^"]*[,;\t|]/;
/** A space before a name could also be taken for layout, and all the values be trimmed. */
const UNCLEAR_NAME = /^ |^[^"]*[,;\t|]/;
/** A lone value that is the name of its column would be taken for a second header. */
const UNQUOTED = /^(?!")/;

/** `null` until the first row has decided them. */
type Columns = readonly string[] | null;

class CsvEncoder implements RowEncoder<Columns> {
  readonly opening: string;
  private usualRows: CsvRowEncoder | undefined;
  private positions: Map<string, number> | undefined;

  constructor(
    private columns: Columns,
    private readonly style: CsvStyle,
    private readonly options: WriteCsvOptions,
  ) {
    this.opening = (options.bom ? "\ufeff" : "") + this.begin(columns);
  }

  state(): Columns {
    return this.columns;
  }

  encode(row: unknown, buffer: OutputBuffer): void {
    if (this.usualRows && buffer.tryEncode(this.usualRows, row)) return;
    if (Array.isArray(row)) {
      if (this.columns && row.length !== this.columns.length) {
        throw new Unwritable(`it has ${row.length} values, but the header has ${this.columns.length} columns`);
      }
      return buffer.append(this.line(row));
    }
    if (!isRecord(row)) throw new Unwritable(`a row must be an object or an array, but this is ${preview(row)}`);
    if (!this.columns) {
      const columns = Object.keys(row);
      if (columns.length === 0) throw new Unwritable("it has no keys to make a header of. Pass `columns`");
      buffer.append(this.begin(columns));
    }
    this.encode(this.valuesOf(row, this.columns!), buffer);
  }

  /** Sets the columns, and returns the header. */
  private begin(columns: Columns): string {
    this.columns = columns;
    this.usualRows = CsvRowEncoder.for(columns, this.style, (value, index) => this.textOf(value, index));
    if (!columns || this.options.header === false) return "";
    const fields = columns.map((name, index) => quoteIf(UNCLEAR_NAME, this.field(name, index)));
    return fields.join(this.style.delimiter) + this.style.newline;
  }

  private valuesOf(row: Record<string, unknown>, columns: readonly string[]): unknown[] {
    const keys = Object.keys(row);
    const values = Object.values(row);
    let inOrder = keys.length === columns.length;
    for (let index = 0; inOrder && index < keys.length; index++) inOrder = keys[index] === columns[index];
    if (inOrder) return values;

    const positions = (this.positions ??= new Map(columns.map((name, position) => [name, position])));
    for (let index = 0; index < keys.length; index++) {
      if (positions.has(keys[index]) || values[index] === undefined) continue;
      const hint = this.options.columns
        ? "Add it to `columns`, or drop it in a step"
        : "The first row made the header: list every column in `columns`";
      throw new Unwritable(`the header has no column ${preview(keys[index])}. ${hint}`);
    }
    // A class's getter counts as a value, but `constructor` and the like do not.
    return columns.map((name) => (name in Object.prototype && !Object.hasOwn(row, name) ? undefined : row[name]));
  }

  private line(values: readonly unknown[]): string {
    let line = "";
    for (let index = 0; index < values.length; index++) {
      const field = this.field(values[index], index);
      line = index === 0 ? field : line + this.style.delimiter + field;
    }
    if (values.length === 1) line = quoteIf(line.trim() === this.columns?.[0].trim() ? UNQUOTED : HAS_DELIMITER, line);
    // Readers skip a row of bare separators and spaces as an empty one.
    if (values.every(isBlank) && !line.includes('"')) {
      const first = this.field(values[0], 0);
      line = `"${first}"${line.slice(first.length)}`;
    }
    return line + this.style.newline;
  }

  private field(value: unknown, index: number): string {
    const text = this.textOf(value, index);
    if (text.isWellFormed()) return csvField(text, this.style.delimiter, this.style.escapeFormulas);
    const problem = "has half of a character, as when `slice` cuts an emoji, which UTF-8 cannot hold";
    throw new Unwritable(`${this.pathOf(index)} ${problem}. \`toWellFormed()\` replaces it`);
  }

  private textOf(value: unknown, index: number): string {
    if (typeof value === "string") return value;
    if (value === undefined || value === null) return "";
    if (typeof value === "number" || typeof value === "boolean" || typeof value === "bigint") return String(value);
    if (value instanceof Error) return errorText(value).toWellFormed();
    const path = this.pathOf(index);
    const plain = typeof value === "object" ? simplify(value, path) : value;
    return typeof plain === "string" ? plain : toJson(plain, path);
  }

  private pathOf(index: number): string {
    return `row.${this.columns?.[index] ?? index}`;
  }
}

function quoteIf(pattern: RegExp, field: string): string {
  return pattern.test(field) ? `"${field}"` : field;
}

function isBlank(value: unknown): boolean {
  return value === undefined || value === null || (typeof value === "string" && value.trim() === "");
}
