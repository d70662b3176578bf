import type { Properties } from "../columns.js";
import { type Id, idFromText } from "../ids.js";
import type { Cell } from "./cells.js";

/** Takes the rows of a CSV file or an edge list. `row` may be reused once `add` returns. */
export interface Table {
  /** Whether the first row names the columns; `undefined` leaves it to the row. */
  header?: boolean | undefined;
  /** Set when the file describes itself in a comment, and so is unlikely to have a title as well. */
  untitled?: boolean;
  add(row: readonly Cell[], properties?: Properties): void;
  finish(): void;
}

export function idOf(cell: Cell): Id {
  return typeof cell === "number" ? cell : idFromText(cell);
}

export function hasCellsPast(row: readonly Cell[], width: number): boolean {
  return row.length > width && row.slice(width).some((cell) => cell !== "");
}
