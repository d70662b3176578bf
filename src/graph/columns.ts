import { preview } from "../errors/message.js";
import { GraphError } from "./errors.js";
import { filled, sharedFloats } from "./shared.js";

/** The properties of a vertex, an edge or a graph, when nothing more is known of them. */
export type Properties = Record<string, unknown>;

/** One property of every vertex or edge, by index; `undefined` where it is not set. */
export type Column<T = unknown> = ArrayLike<T>;
export type Columns = ReadonlyMap<string, Column>;

/** A copy of `values` that no one else can change: in shared memory if it holds a number for every row. */
export function sealColumn<T>(values: ArrayLike<T>, rows: number): Column<T> {
  if (values.length === rows && holdsOnlyNumbers(values))
    return filled(sharedFloats(rows), values) as Column as Column<T>;
  // `slice` keeps the holes of a sparse array, so a rare property costs only its values.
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

/** Turns rows of properties into columns. */
export class ColumnsBuilder {
  private readonly columns = new Map<string, unknown[]>();

  set(row: number, properties: Properties): void {
    for (const key of Object.keys(properties)) {
      const value = properties[key];
      if (value === undefined) continue;
      let column = this.columns.get(key);
      if (!column) this.columns.set(key, (column = []));
      column[row] = value;
    }
  }

  build(rows: number): Columns {
    return new Map(Array.from(this.columns, ([key, values]) => [key, sealColumn(values, rows)]));
  }
}
