import type * as Library from "hyparquet-writer";
import { preview } from "../errors/message.js";
import type { Rule } from "../errors/option-rules.js";
import type { Collector } from "../index.js";
import { Unwritable } from "../text/json-text.js";
import type { Output } from "../text/output.js";
import { ColumnOrder } from "./column-order.js";
import { FileCollection, isFailure, openAfresh, type WrittenFile } from "./file-collection.js";
import { optionalPeer } from "./optional-peer.js";
import { checkOptions, COLUMNS, toPath } from "./options.js";
import { COLUMN_TYPES, typeOf, type ColumnType, type ParquetType } from "./parquet-types.js";

/** Options of {@link writeParquet}. */
export interface WriteParquetOptions {
  /** The columns, in order. By default the keys of the first row, and then any others in `types`. */
  readonly columns?: readonly string[];
  /** The types of some columns. Any other has the type of its first value that is not null. */
  readonly types?: Readonly<Record<string, ParquetType>>;
}

const TYPES: Rule = [
  `an object that gives columns one of the types ${Object.keys(COLUMN_TYPES).join(", ")}`,
  (value) => Object(value) === value && Object.values(value!).every((type) => Object.hasOwn(COLUMN_TYPES, `${type}`)),
];

/** A row group is held in memory, and encoded without a pause. */
const GROUP_ROWS = 50_000;
const GROUP_BYTES = 16 * 1024 * 1024;
const SAMPLE_ROWS = 1000;

/**
 * Writes each result as a row of a Parquet file, which appears only if the join succeeds. A row whose value does not
 * fit its column's type is refused. Needs the package `hyparquet-writer`.
 */
export function writeParquet(path: string | URL, options: WriteParquetOptions = {}): Collector<object, WrittenFile> {
  const file = toPath("writeParquet", path);
  checkOptions("writeParquet", options, { columns: COLUMNS, types: TYPES });
  return {
    async open(context) {
      const library = await optionalPeer("writeParquet()", "hyparquet-writer", import("hyparquet-writer"));
      return new ParquetCollection(file, await openAfresh(file, context), library, options);
    },
    reopenable: true,
  };
}

interface Column {
  readonly name: string;
  /** Whether the user gave the type, so that other values are converted to it. */
  readonly declared: boolean;
  /** Unknown while all values have been null. */
  type: ColumnType | undefined;
  /** Those of the row group that is being filled. */
  values: unknown[];
}

class ParquetCollection extends FileCollection {
  private readonly bytes: Library.ByteWriter;
  private readonly writer: Library.ParquetWriter;
  private table: { order: ColumnOrder; columns: Column[] } | undefined;
  private groupRows = 0;
  private groupBytes = 0;

  constructor(
    path: string,
    output: Output,
    library: typeof Library,
    private readonly options: WriteParquetOptions,
  ) {
    super(path, output);
    this.bytes = new library.ByteWriter();
    this.writer = new library.ParquetWriter({ writer: this.bytes, schema: [] });
  }

  protected write(row: unknown): Promise<void> | undefined {
    const table = this.table ?? this.tableFor(row);
    const { order, columns } = table;
    const given = order.valuesOf(row);
    for (let index = 0; index < columns.length; index++) {
      const value = convert(columns[index], given[index], order.paths[index]);
      // If this row is refused, the next takes its place.
      columns[index].values[this.groupRows] = value;
      this.groupBytes += typeof value === "string" || value instanceof Uint8Array ? value.length : 8;
    }
    // Only a row that is taken may decide columns and types.
    this.table = table;
    for (let index = 0; index < columns.length; index++) columns[index].type ??= typeOf(given[index]);
    if (++this.groupRows < GROUP_ROWS && this.groupBytes < GROUP_BYTES) return undefined;
    // Async, so that a fault in encoding a whole group is not blamed on this row.
    return this.writeGroup(columns);
  }

  protected override async end(): Promise<void> {
    const { columns } = this.table ?? this.tableFor(undefined, true);
    await this.writeGroup(columns);
    // Types are stated only in the footer, and a chunk of nulls is the same bytes in any type.
    const schema = (this.writer.schema = schemaOf(columns.map(({ name, type }) => [name, type])));
    for (const group of this.writer.row_groups) {
      group.columns.forEach((chunk, index) => (chunk.meta_data!.type = schema[index + 1].type!));
    }
    await this.writer.finish();
    await this.sendBytes();
  }

  private tableFor(firstRow: unknown, isEmpty = false): { order: ColumnOrder; columns: Column[] } {
    // The inputs of failures are of any type.
    const failureTypes: WriteParquetOptions["types"] = isFailure(firstRow) ? { input: "string" } : {};
    const types = new Map(Object.entries<ParquetType>({ ...failureTypes, ...this.options.types }));
    const keys = this.options.columns ?? [...(isEmpty ? [] : ColumnOrder.of(firstRow).names), ...types.keys()];
    const names = [...new Set(keys)];
    const columns = names.map((name) => ({
      name,
      declared: types.has(name),
      type: COLUMN_TYPES[types.get(name)!],
      values: [],
    }));
    return { order: new ColumnOrder(names), columns };
  }

  private async writeGroup(columns: Column[]): Promise<void> {
    // Values are in their stored form already. Told more than that, the library would convert them again.
    this.writer.schema = schemaOf(columns.map(({ name, type }) => [name, type && storedAs(type)]));
    const columnData = columns.map((column) => {
      column.values.length = this.groupRows;
      const data = encodeIfVaried(column.values);
      column.values = new Array<unknown>(this.groupRows);
      const encoding = isRising(data) ? ("DELTA_BINARY_PACKED" as const) : undefined;
      return { name: column.name, data, encoding, statistics: column.type !== COLUMN_TYPES.json };
    });
    this.groupRows = this.groupBytes = 0;
    await this.writer.write({ columnData, rowGroupSize: GROUP_ROWS });
    await this.sendBytes();
  }

  private sendBytes(): Promise<void> | undefined {
    const bytes = this.bytes.getBytes().slice();
    this.bytes.index = 0;
    return this.output.write(bytes);
  }
}

function convert({ name, declared, type }: Column, value: unknown, path: string): unknown {
  if (value === undefined || value === null) return null;
  type ??= typeOf(value)!;
  // Anything can be made text, which would hide that a column's values are of different types.
  const fits = type !== COLUMN_TYPES.string || declared || typeOf(value) === type;
  const converted = fits ? type.convert(value, path) : undefined;
  if (converted !== undefined) return converted;
  const typeName = Object.entries(COLUMN_TYPES).find(([, each]) => each === type)![0];
  const advice = `Convert it in a step, or set \`types: { ${JSON.stringify(name)}: "string" }\``;
  throw new Unwritable(`${path} is ${preview(value)}, which a column of ${typeName} cannot hold. ${advice}`);
}

/** `Buffer.from` is several times as fast as the library's encoder. Text that repeats is left for its dictionary. */
function encodeIfVaried(values: unknown[]): unknown[] {
  const sample = values.slice(0, SAMPLE_ROWS).filter((value) => typeof value === "string");
  if (new Set(sample).size <= sample.length / 2) return values;
  return values.map((value) => (value === null ? null : Buffer.from(value as string)));
}

/** Whether these are 64-bit integers in order, as ids and times often are. Their differences are small to store. */
function isRising(values: readonly unknown[]): boolean {
  if (typeof values[0] !== "bigint") return false;
  let last = 0n;
  return (values as (bigint | null)[]).every((value) => value === null || last <= (last = value));
}

function storedAs(type: ColumnType): ColumnType {
  return type === COLUMN_TYPES.json ? COLUMN_TYPES.string : type === COLUMN_TYPES.timestamp ? COLUMN_TYPES.int64 : type;
}

function schemaOf(types: [name: string, type: ColumnType | undefined][]): Library.SchemaElement[] {
  const elements = types.map(([name, type = COLUMN_TYPES.string]): Library.SchemaElement => {
    return { name, repetition_type: "OPTIONAL", ...type.element };
  });
  return [{ name: "root", num_children: types.length }, ...elements];
}
