import type { StandardSchemaV1 } from "@standard-schema/spec";
import { BOOLEAN, wholeNumber } from "../errors/option-rules.js";
import type { Dialect } from "../text/csv-parser.js";
import { CsvReader, type RecordBatch } from "../text/csv-reader.js";
import { findTable, type CsvOptions } from "../text/csv-table.js";
import type { FileCursor } from "../text/lines.js";
import { TextBuffer } from "../text/text-buffer.js";
import { TextInput } from "../text/text-input.js";
import type { Source, SourceBatch } from "../index.js";
import { CsvHeader } from "./csv-header.js";
import { FileSource } from "./file-source.js";
import { checkOptions, COLUMNS, DELIMITER, SCHEMA, TEXT_RULES, toPath } from "./options.js";
import { validateRows } from "./validate.js";

/** Options of {@link readCsv}. */
export interface ReadCsvOptions<Row = Record<string, string>> extends CsvOptions {
  /** Any Standard Schema, such as one from Zod or Valibot. It checks, converts and types each row. */
  readonly schema?: StandardSchemaV1<unknown, Row>;
  /** Names for the columns of a file that has no header. To replace a header, also set `skipLines: 1`. */
  readonly columns?: readonly string[];
  /** Removes white space around each value. By default, only if the header has a space after each delimiter. */
  readonly trim?: boolean;
  /** By default, the `'` that `writeCsv` puts before a formula is taken off again. Set to false to keep it. */
  readonly escapeFormulas?: boolean;
}

const RULES = {
  delimiter: DELIMITER,
  columns: COLUMNS,
  skipLines: wholeNumber(0),
  trim: BOOLEAN,
  quotes: BOOLEAN,
  escapeFormulas: BOOLEAN,
  schema: SCHEMA,
  ...TEXT_RULES,
};

/**
 * The rows of a CSV file as objects keyed by its header. Values are strings unless a `schema` converts them. A row
 * that is malformed goes to the join's `onError`, or else fails the join. A path that ends in `.gz` is decompressed,
 * and `-` is standard input.
 */
export function readCsv<Row = Record<string, string>>(
  path: string | URL,
  options: ReadCsvOptions<Row> = {},
): Source<Row, FileCursor> {
  const file = toPath("readCsv", path);
  checkOptions("readCsv", options, RULES);
  const { delimiter, skipLines, quotes, columns } = options;
  return new FileSource<Row>(file, options, {
    identity: ["csv", delimiter, skipLines, quotes, columns],
    start(input, cursor) {
      let table: Table | undefined;
      // The header waits for the first read, so that closing the source can interrupt a silent pipe.
      return async () => {
        table ??= await (cursor ? resumeTable(file, input, options, cursor) : openTable(input, options));
        return table && readRows(table, input.name, options);
      };
    },
  });
}

interface Table {
  readonly reader: CsvReader;
  readonly dialect: Dialect;
  readonly header: CsvHeader;
  /** The batch that starts with the header, until its other records have been given out. */
  opening?: RecordBatch;
}

/** Reads up to the header. An empty file has none. */
async function openTable(input: TextInput, options: ReadCsvOptions<unknown>): Promise<Table | undefined> {
  // Without a header, a first row with few values is no sign of a title.
  const { skipLines = options.columns && 0 } = options;
  const { reader, dialect } = await findTable(input, { ...options, skipLines });
  if (options.columns) return { reader, dialect, header: new CsvHeader(input.name, options.columns, options) };
  const opening = await reader.read();
  const spaceInDelimiter = options.delimiter === undefined && dialect.delimiter.length > 1;
  return (
    opening && { reader, dialect, header: CsvHeader.from(input.name, opening, options, spaceInDelimiter), opening }
  );
}

/** Reads the header again rather than keep it in the cursor, which a journal stores with every commit. */
async function resumeTable(
  path: string,
  input: TextInput,
  options: ReadCsvOptions<unknown>,
  cursor: FileCursor,
): Promise<Table | undefined> {
  const start = await TextInput.open(path, options);
  const table = await openTable(start, options).finally(() => start.close());
  if (!table) return undefined;
  const { dialect, header } = table;
  return { reader: new CsvReader(new TextBuffer(input), dialect, cursor.line), dialect, header };
}

async function readRows<Row>(
  table: Table,
  file: string,
  { schema }: ReadCsvOptions<Row>,
): Promise<SourceBatch<Row, FileCursor> | undefined> {
  const { opening } = table;
  table.opening = undefined;
  const batch = opening && opening.records.length > 1 ? opening : await table.reader.read();
  if (!batch) return undefined;
  const from = batch === opening ? 1 : 0;
  const rows = table.header.toRows(batch, from);
  if (schema) await validateRows(schema, rows, file, batch.lines.slice(from));
  return { items: rows as Row[], cursorAfter: (index) => batch.cursorAfter(from + index) };
}
