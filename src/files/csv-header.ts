import { preview } from "../errors/message.js";
import { unguardFormula } from "../text/csv-field.js";
import type { RecordBatch } from "../text/csv-reader.js";
import { FileError } from "../text/file-error.js";
import { BadItem } from "../index.js";
import { RowShape } from "./row-shape.js";

type Row = Record<string, string>;

/** What is done to each value. */
interface ValueOptions {
  readonly trim?: boolean;
  readonly escapeFormulas?: boolean;
}

const APOSTROPHE = 0x27;

/** The columns of a CSV file. Turns records into rows, or into bad items where they do not fit. */
export class CsvHeader {
  private readonly shape: RowShape;

  constructor(
    private readonly file: string,
    private readonly names: readonly string[],
    private readonly options: ValueOptions,
    /** How many fields the header has, counting nameless ones at its end. */
    private readonly width = names.length,
    /** Whether a space follows every delimiter in the header, which shows that such spaces are layout. */
    private readonly padded = false,
    private readonly startsWithQuote = false,
  ) {
    this.shape = new RowShape(names);
  }

  /** Reads the header from the first record of a batch. */
  static from(file: string, batch: RecordBatch, options: ValueOptions, spaceInDelimiter: boolean): CsvHeader {
    const { records, lines, error } = batch;
    if (error) throw error;
    const names = records[0].map((name) =>
      options.escapeFormulas === false ? name.trim() : unguardFormula(name.trim()),
    );
    while (names.at(-1) === "") names.pop();
    const seen = new Set<string>();
    for (const name of names) {
      if (seen.has(name)) {
        const fault = name === "" ? "several columns have no name" : `the column ${preview(name)} is there twice`;
        const problem = `${fault}. Fix the header, or name the columns yourself with \`columns\` and \`skipLines: ${lines[0]}\``;
        throw new FileError("BAD_HEADER", file, lines[0], problem);
      }
      seen.add(name);
    }
    const quoted = batch.quotedIn(0);
    const isPadded = (name: string, index: number): boolean => name.startsWith(" ") && !quoted[index + 1];
    const padded = spaceInDelimiter || (names.length > 1 && records[0].slice(1, names.length).every(isPadded));
    return new CsvHeader(file, names, options, records[0].length, padded, quoted[0]);
  }

  /** The rows of a batch, leaving out the first `from` records. */
  toRows(batch: RecordBatch, from: number): (Row | BadItem)[] {
    const { names, shape } = this;
    const { trim = this.padded, escapeFormulas = true } = this.options;
    const rows: (Row | BadItem)[] = [];
    for (let index = from; index < batch.records.length; index++) {
      const record = batch.records[index];
      const error = batch.error ?? this.check(batch, index);
      if (error) {
        rows.push(new BadItem(batch.textOf(index), error));
        continue;
      }
      if (trim) trimFields(record, this.options.trim ? undefined : () => batch.quotedIn(index));
      const row = shape.create<string>();
      for (let column = 0; column < names.length; column++) {
        let value = record[column];
        if (escapeFormulas && value !== "" && value.charCodeAt(0) === APOSTROPHE) value = unguardFormula(value);
        row[names[column]] = value;
      }
      rows.push(row);
    }
    return rows;
  }

  private check(batch: RecordBatch, index: number): FileError | undefined {
    const record = batch.records[index];
    const { names, width } = this;
    let problem;
    if (record.length < names.length || record.length > width) {
      const hint = record.length > width ? ". A value with the delimiter in it must be in quotes" : "";
      problem = `the row has ${record.length} ${record.length === 1 ? "field" : "fields"}, but the header has ${width}${hint}`;
    } else if (record.length > names.length && record.slice(names.length).some((field) => field.trim() !== "")) {
      problem = "the row has a value in a column that has no name";
    } else if (this.isRepeatedBy(record) && !this.isMarkedAsValue(batch, index)) {
      problem = "the row repeats the header, as when two files are joined";
    }
    return problem === undefined ? undefined : new FileError("BAD_ROW", this.file, batch.lines[index], problem);
  }

  /** A list of words may well hold the name of its one column. `writeCsv` then quotes it, unlike the header. */
  private isMarkedAsValue(batch: RecordBatch, index: number): boolean {
    return this.width === 1 && batch.quotedIn(index)[0] && !this.startsWithQuote;
  }

  private isRepeatedBy(record: string[]): boolean {
    const { names } = this;
    for (let column = names.length - 1; column >= 0; column--) {
      const field = record[column].trim();
      // After the second file's byte order mark, which `trim` drops, the quotes of its first field are read as text.
      if (field !== names[column] && (column > 0 || field !== `"${names[0]}"`)) return false;
    }
    return true;
  }
}

/** Spaces inside quotes are not layout, so those fields can be spared. */
function trimFields(record: string[], findSpared: (() => boolean[]) | undefined): void {
  let spared: boolean[] | undefined;
  for (let column = 0; column < record.length; column++) {
    const trimmed = record[column].trim();
    if (trimmed !== record[column] && !(spared ??= findSpared?.())?.[column]) record[column] = trimmed;
  }
}
