import type { StandardSchemaV1 } from "@standard-schema/spec";
import type { ColumnData, Compressors, DecodedArray, FileMetaData, SchemaElement } from "hyparquet";
import { SCHEMA } from "../errors/option-rules.js";
import { preview } from "../errors/message.js";
import type { Source } from "../index.js";
import { FileError } from "../text/file-error.js";
import { parseJson } from "../text/json-exact.js";
import { rowMaker } from "../text/table-rows.js";
import { BinarySource, type BinaryFile, type NumberedItems } from "./binary-source.js";
import { eachInput, type FileInput } from "./file-source.js";
import { optionalPeer } from "./optional-peer.js";
import { checkOptions, COLUMNS } from "./options.js";

/** Options of {@link readParquet}. */
export interface ReadParquetOptions<Row = Record<string, unknown>> {
  /** The columns to read. By default all. */
  readonly columns?: readonly string[];
  /** Any Standard Schema, such as one from Zod or Valibot. It checks, converts and types each row. */
  readonly schema?: StandardSchemaV1<unknown, Row>;
}

const BATCH_ROWS = 2048;
/** A double keeps this many decimal digits. */
const DOUBLE_DIGITS = 15;
const PARSERS = { jsonFromBytes: (bytes: Uint8Array): unknown => bytes && parseJson(Buffer.from(bytes).toString()) };

/** The rows of a Parquet file as objects, read one row group at a time. Needs the package `hyparquet`. */
export function readParquet<Row = Record<string, unknown>>(
  input: FileInput,
  options: ReadParquetOptions<Row> = {},
): Source<Row> {
  checkOptions("readParquet", options, { columns: COLUMNS, schema: SCHEMA });
  const { columns, schema } = options;
  // Other columns are still the same rows, so a run may resume with them.
  const read = (file: BinaryFile, after: number): ReturnType<typeof readRows> => readRows(file, after, columns);
  return eachInput("readParquet", input, (one) => new BinarySource(one, { identity: ["parquet"], schema, read }));
}

async function* readRows(
  file: BinaryFile,
  after: number,
  wanted: readonly string[] | undefined,
): AsyncGenerator<NumberedItems, undefined> {
  const library = await optionalPeer("readParquet()", "hyparquet", import("hyparquet"));
  const metadata = await library.parquetMetadataAsync(file);
  const elements = new Map(library.parquetSchema(metadata).children.map(({ element }) => [element.name, element]));
  const columns = [...(wanted ?? elements.keys())];
  const decimals = columns.flatMap((name, column) => {
    const element = elements.get(name);
    if (element) return takeWideDecimal(element) ? [{ column, scale: element.scale ?? 0 }] : [];
    const problem = `there is no column ${preview(name)}. The file has ${[...elements.keys()].join(", ")}`;
    throw new FileError("BAD_HEADER", file.name, undefined, problem);
  });
  for (const element of metadata.schema) if (element.converted_type === "ENUM") element.converted_type = "UTF8";
  // Without `utf8: false`, the library takes any bytes for text.
  const reading = { file, metadata, columns, utf8: false, parsers: PARSERS, compressors: await codecsOf(metadata) };
  const toRow = rowMaker(columns);
  const total = Number(metadata.num_rows);
  let rowEnd = 0;
  for (const group of metadata.row_groups) {
    const rowStart = rowEnd;
    rowEnd += Number(group.num_rows);
    if (rowEnd <= after) continue;
    // Rows are made a batch at a time, so that most are garbage before they are old.
    const pages = new Map(columns.map((name) => [name, [] as DecodedArray[]]));
    const onChunk = ({ columnName, columnData }: ColumnData): void => void pages.get(columnName)!.push(columnData);
    await library.parquetRead({ ...reading, rowStart, rowEnd, onChunk });
    const values: ArrayLike<unknown>[] = [...pages.values()].map((list) => library.flatten(list));
    if (values.some(({ length }) => length !== rowEnd - rowStart))
      throw new Error("it is damaged: a column lacks rows");
    for (const { column, scale } of decimals) {
      values[column] = Array.from(values[column], (stored) => decimalText(stored as bigint | Uint8Array | null, scale));
    }
    const cells: unknown[] = columns.map(() => null);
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

/** Makes a decimal that the library would round look like a plain integer to it. */
function takeWideDecimal(element: SchemaElement): boolean {
  if (element.converted_type !== "DECIMAL" || element.precision! <= DOUBLE_DIGITS) return false;
  element.converted_type = element.logical_type = undefined;
  return true;
}

/** Bytes are a signed integer with the most significant first. */
function decimalText(stored: bigint | Uint8Array | null, scale: number): string | null {
  if (stored === null) return null;
  const integer =
    stored instanceof Uint8Array
      ? BigInt.asIntN(stored.length * 8, BigInt(`0x0${Buffer.from(stored).toString("hex")}`))
      : stored;
  const digits = `${integer < 0 ? -integer : integer}`.padStart(scale + 1, "0");
  return (integer < 0 ? "-" : "") + (scale === 0 ? digits : `${digits.slice(0, -scale)}.${digits.slice(-scale)}`);
}
