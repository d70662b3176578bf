import { setField } from "../support/fields.js";

/** The columns of a table, and the rows that fit them. It is plain data. */
export interface TableShape {
  /** All different, and none empty. */
  readonly names: readonly string[];
  /** The fewest cells that a row may have. Those that it lacks are empty. */
  readonly minWidth: number;
  /** The most. Those beyond `names` must be empty. */
  readonly maxWidth: number;
}

const NUMBER = /^\s*[-+−(]?[$€£¥]?(?:\d[\d.,' \u00a0\u202f]*|[.,]\d+)(?:e[-+]?\d+)?\s?[%$€£)]?\s*$/i;
export const HASH_COMMENT = /^#(?: |$)/;

/** Whether text is a number as people write them, in any country. */
export function isNumber(cell: string): boolean {
  return cell.length < 40 && NUMBER.test(cell);
}

/** Spreadsheets save an empty row as bare separators. */
export function isBlank(cells: readonly string[]): boolean {
  const first = cells[0].length > 0 ? cells[0].charCodeAt(0) : 0;
  return (first <= 32 || first >= 127) && cells.every((cell) => cell.trim() === "");
}

export const UNNAMED_PROBLEM = "the row has a value in a column that has no name";

/** What is wrong with a row that does not have the table's shape. */
export function misfit({ names, minWidth, maxWidth }: TableShape, cells: readonly string[]): string | undefined {
  const { length } = cells;
  if (length === names.length) return undefined;
  if (length < minWidth || length > maxWidth || (length < names.length && HASH_COMMENT.test(cells[0]))) {
    const hint = length > maxWidth ? ". A value with the delimiter in it must be in quotes" : "";
    return `the row has ${length} ${length === 1 ? "field" : "fields"}, but the header has ${names.length}${hint}`;
  }
  for (let column = names.length; column < length; column++) {
    if (cells[column].trim() !== "") return UNNAMED_PROBLEM;
  }
  return undefined;
}

/** The commonest number, the larger on a tie, or 0 if there are none. */
export function mostCommon(numbers: readonly number[]): number {
  const counts = new Map<number, number>();
  for (const number of numbers) counts.set(number, (counts.get(number) ?? 0) + 1);
  return [...counts].sort((a, b) => b[1] - a[1] || b[0] - a[0]).at(0)?.[0] ?? 0;
}

type RowMaker = <Cell>(cells: readonly Cell[]) => Record<string, Cell | "">;

const MAX_MAKERS = 64;
const makers = new Map<string, RowMaker>();

/**
 * Gives a function from cells to a plain object with these keys. It is compiled, which V8 runs several times as fast as
 * a loop that assigns keys. Names enter the code only as JSON strings.
 */
export function rowMaker(names: readonly string[]): RowMaker {
  const key = JSON.stringify(names);
  let maker = makers.get(key);
  if (!maker) {
    const assignments = names.map((name, column) => {
      const value = `cells.length > ${column} ? cells[${column}] : ""`;
      return name === "__proto__"
        ? `define(this, "__proto__", ${value});`
        : `this[${JSON.stringify(name)}] = ${value};`;
    });
    // Not an object literal: a batch of rows outlives a collection, and V8 then allocates all that a literal makes in
    // the old generation, which halves the speed.
    const source = `function Row(cells) { ${assignments.join(" ")} }
      Row.prototype = Object.prototype;
      return (cells) => new Row(cells);`;
    // eslint-disable-next-line @typescript-eslint/no-implied-eval
    maker = (new Function("define", source) as (define: typeof setField) => RowMaker)(setField);
    if (makers.size === MAX_MAKERS) makers.clear();
    makers.set(key, maker);
  }
  return maker;
}
