import type { Properties } from "../columns.js";
import { type Id, idFromText } from "../ids.js";
import type { Cell } from "./cells.js";

/** Takes the rows of a CSV file or an edge list. `row` may be reused once `add` returns. */
export interface RowSink {
  /** Whether the first row names the columns, once that is known. */
  readonly header?: boolean | undefined;
  add(row: readonly Cell[], properties?: Properties): void;
}

/** Gives its rows to an importer, as vertices or edges. */
export interface Table extends RowSink {
  finish(): void;
}

export function idOf(cell: Cell): Id {
  return typeof cell === "number" ? cell : idFromText(cell);
}

export function hasCellsPast(row: readonly Cell[], width: number): boolean {
  return row.length > width && row.slice(width).some((cell) => cell !== "");
}
