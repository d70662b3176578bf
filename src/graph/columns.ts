import { preview } from "../errors/message.js";
import { GraphError } from "./errors.js";
import { filled, sharedFloats } from "./shared-memory.js";

/** The properties of a vertex, an edge or a graph, when nothing more is known of them. */
export type Properties = Record<string, unknown>;

/** One property of every vertex or edge, by index; `undefined` where it is not set. */
export type Column<T = unknown> = ArrayLike<T>;
export type Columns = ReadonlyMap<string, Column>;

/** V8 ends the process when an array outgrows about 2²⁷ entries, and an array grows by half. */
export const LONGEST_ARRAY = 2 ** 26;

/** A property is rare if fewer than one row in this many has it. */
const RARE = 64;

/** A copy of `values` that no one else can change: in shared memory if it holds a number for every row. */
export function sealColumn<T>(values: ArrayLike<T>, rows: number): Column<T> {
  if (values.length === rows && holdsOnlyNumbers(values))
    return filled(sharedFloats(rows), values) as Column as Column<T>;
  return Array.isArray(values) ? (values as T[]).slice() : Array.from(values);
}

function holdsOnlyNumbers(values: ArrayLike<unknown>): values is ArrayLike<number> {
  if (ArrayBuffer.isView(values)) return typeof values[0] === "number";
  for (let row = 0; row < values.length; row++) if (typeof values[row] !== "number") return false;
  return true;
}

/** The properties that are set in one row. */
export function rowOf(columns: Columns, row: number): Properties {
  const entries: [string, unknown][] = [];
  for (const [key, column] of columns) if (column[row] !== undefined) entries.push([key, column[row]]);
  return Object.fromEntries(entries);
}

export function checkProperties(properties: unknown): asserts properties is Properties {
  if (typeof properties === "object" && properties !== null && !(Symbol.iterator in properties)) return;
  const message = `Properties must be an object such as { weight: 2 }, not ${preview(properties)}`;
  throw new GraphError("INVALID_PROPERTY", message);
}

/** Collects the values of one property. They go in a typed array for as long as all are numbers and no row is skipped. */
export class ColumnBuilder {
  private numbers = new Float64Array(8);
  private numberCount = 0;
  private others: unknown[] | undefined;
  private otherCount = 0;

  /** The values so far, not copied. */
  get values(): Float64Array | unknown[] {
    return this.others ?? this.numbers.subarray(0, this.numberCount);
  }

  set(row: number, value: unknown): void {
    if (this.others || typeof value !== "number" || row > this.numberCount) return this.setOther(row, value);
    if (row === this.numbers.length) this.numbers = filled(new Float64Array(row * 2), this.numbers);
    this.numbers[row] = value;
    if (row === this.numberCount) this.numberCount++;
  }

  seal(rows: number): Column {
    const { others } = this;
    // A copy by keys leaves V8's sparse form as it is, so a rare property costs only its values.
    if (others && (this.numberCount + this.otherCount) * RARE < others.length) return Object.assign([], others);
    return sealColumn(this.values, rows);
  }

  private setOther(row: number, value: unknown): void {
    if (row >= LONGEST_ARRAY) {
      throw new GraphError("INVALID_PROPERTY", `With over ${LONGEST_ARRAY} edges, a property must be a number on each`);
    }
    this.otherCount++;
    (this.others ??= Array.from(this.values))[row] = value;
  }
}

/** Turns rows of properties into columns. */
export class ColumnsBuilder {
  private readonly columns = new Map<string, ColumnBuilder>();

  set(row: number, properties: Properties): void {
    for (const key of Object.keys(properties)) {
      const value = properties[key];
      if (value === undefined) continue;
      let column = this.columns.get(key);
      if (!column) this.columns.set(key, (column = new ColumnBuilder()));
      column.set(row, value);
    }
  }

  build(rows: number): Columns {
    return new Map(Array.from(this.columns, ([key, column]) => [key, column.seal(rows)]));
  }
}
