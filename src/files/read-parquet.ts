import type { StandardSchemaV1 } from "@standard-schema/spec";
import type { ColumnData, Compressors, DecodedArray, FileMetaData } from "hyparquet";
import { SCHEMA, type Rule } from "../errors/option-rules.js";
import { preview } from "../errors/message.js";
import type { Source, SourceContext } from "../index.js";
import { FileError } from "../text/file-error.js";
import { rowMaker } from "../text/table-rows.js";
import { BinarySource, type BinaryFile, type BinaryFormat, type NumberedItems } from "./binary-source.js";
import { eachInput, type FileInput } from "./file-source.js";
import { optionalPeer } from "./optional-peer.js";
import { checkOptions, COLUMNS } from "./options.js";
import { asDate, asText, mayHaveFineTimes, parsersWith, takeOverDecoding } from "./parquet-values.js";
import type { Parsers } from "./parquet-variant.js";

/** Options of {@link readParquet}. */
export interface ReadParquetOptions<Row = Record<string, unknown>> {
  /** The columns to read. By default all. */
  readonly columns?: readonly string[];
  /** Makes all timestamps Dates, cut to the millisecond, or ISO text. By default only columns that a Date would cut are text. */
  readonly timestamps?: "date" | "text";
  /** Any Standard Schema, such as one from Zod or Valibot. It checks, converts and types each row. */
  readonly schema?: StandardSchemaV1<unknown, Row>;
}

type RowRange = { rowStart: number; rowEnd: number };
type Column = [name: string, values: ArrayLike<unknown>];

const BATCH_ROWS = 2048;
const TIMESTAMPS: Rule = ['"date" or "text"', (value) => value === "date" || value === "text"];

/** The rows of a Parquet file as objects, read one row group at a time. Needs the package `hyparquet`. */
export function readParquet<Row = Record<string, unknown>>(
  input: FileInput,
  options: ReadParquetOptions<Row> = {},
): Source<Row> {
  checkOptions("readParquet", options, { columns: COLUMNS, timestamps: TIMESTAMPS, schema: SCHEMA });
  // Other options still give the same rows, so a run may resume with them.
  const format: BinaryFormat = {
    identity: ["parquet"],
    schema: options.schema,
    read: (file, after, log) => readRows(file, after, options, log),
  };
  return eachInput("readParquet", input, (one) => new BinarySource(one, format));
}

async function* readRows(
  file: BinaryFile,
  after: number,
  options: ReadParquetOptions<unknown>,
  log: SourceContext["log"],
): AsyncGenerator<NumberedItems, undefined> {
  const library = await optionalPeer("readParquet()", "hyparquet", import("hyparquet"));
  const metadata = await library.parquetMetadataAsync(file);
  const nodes = new Map(library.parquetSchema(metadata).children.map((node) => [node.element.name, node]));
  const names = options.columns ?? [...nodes.keys()];
  const absent = names.find((name) => !nodes.has(name));
  if (absent !== undefined) {
    const problem = `there is no column ${preview(absent)}. The file has ${[...nodes.keys()].join(", ")}`;
    throw new FileError("BAD_HEADER", file.name, undefined, problem);
  }
  const mayBeText = options.timestamps ? [] : names.filter((name) => mayHaveFineTimes(nodes.get(name)!));
  const restorers = new Map(names.map((name) => [name, takeOverDecoding(nodes.get(name)!)]));
  for (const element of metadata.schema) if (element.converted_type === "ENUM") element.converted_type = "UTF8";
  // Without `utf8: false`, the library takes any bytes for text.
  const reading = { file, metadata, utf8: false, compressors: await codecsOf(metadata) };
  let total = 0;
  const groups = metadata.row_groups.map((group) => ({ rowStart: total, rowEnd: (total += Number(group.num_rows)) }));

  async function readColumns(rows: RowRange, columns: string[], parsers: Parsers): Promise<Column[]> {
    const pages = new Map(columns.map((name) => [name, [] as DecodedArray[]]));
    const onChunk = ({ columnName, columnData }: ColumnData): void => void pages.get(columnName)!.push(columnData);
    await library.parquetRead({ ...reading, ...rows, columns, parsers, onChunk });
    return [...pages].map(([name, list]) => {
      const [stored, restore] = [library.flatten(list), restorers.get(name)];
      if (stored.length !== rows.rowEnd - rows.rowStart) throw new Error("it is damaged: a column lacks rows");
      return [name, restore ? Array.from<unknown, unknown>(stored, (value) => restore(value, parsers)) : stored];
    });
  }

  // All of a column's values have one type, so this looks ahead. In most such columns the first row settles it.
  async function hasFineTimes(name: string): Promise<boolean> {
    let found = false;
    const parsers = parsersWith((date, finerDigits) => {
      found ||= Number(finerDigits) > 0;
      return date;
    });
    for (let at = 0; at < groups.length && !found; at++) {
      await readColumns(groups[at], [name], parsers);
    }
    return found;
  }
  const textual = options.timestamps === "text" ? [...names] : [];
  for (const name of mayBeText) {
    if (!(await hasFineTimes(name))) continue;
    textual.push(name);
    log?.(`${file.name}: ${name} is read as text, since a Date would cut its times. \`timestamps: "date"\` cuts them`);
  }
  const passes = [
    { columns: textual, parsers: parsersWith(asText) },
    { columns: names.filter((name) => !textual.includes(name)), parsers: parsersWith(asDate) },
  ].filter(({ columns }) => columns.length > 0);

  const toRow = rowMaker(names);
  for (const { rowStart, rowEnd } of groups.filter((group) => group.rowEnd > after)) {
    const read: Column[] = [];
    for (const { columns, parsers } of passes)
      read.push(...(await readColumns({ rowStart, rowEnd }, columns, parsers)));
    const byName = new Map(read);
    const values = names.map((name) => byName.get(name)!);
    // Rows are made a batch at a time, so that most are garbage before they are old.
    const cells: unknown[] = names.map(() => null);
    for (let row = Math.max(rowStart, after); row < rowEnd;) {
      const [items, numbers]: [unknown[], number[]] = [[], []];
      while (row < rowEnd && items.length < BATCH_ROWS) {
        for (let column = 0; column < values.length; column++) cells[column] = values[column][row - rowStart];
        items.push(toRow(cells));
        numbers.push(++row);
      }
      yield { items, numbers, total };
    }
  }
}

async function codecsOf({ row_groups }: FileMetaData): Promise<Compressors | undefined> {
  const codecs = row_groups.flatMap((group) => group.columns.map((chunk) => chunk.meta_data?.codec));
  const other = codecs.find((codec) => codec !== "SNAPPY" && codec !== "UNCOMPRESSED");
  if (!other) return undefined;
  const user = `a Parquet file compressed with ${other}`;
  return (await optionalPeer(user, "hyparquet-compressors", import("hyparquet-compressors"))).compressors;
}
