import { preview } from "../errors/message.js";
import { FileError } from "./file-error.js";
import { holdsUnits, type SampleRow } from "./table-columns.js";
import { findHeader } from "./table-header.js";
import { HASH_COMMENT, isNumber, mostCommon, type TableShape } from "./table-rows.js";

/** Where a table starts and what its columns are called. What is left out is found from its first rows. */
export interface ShapeOptions {
  /** How many lines, such as a title, come before the table. */
  readonly skipLines?: number;
  /** Whether the table's first row holds names. Without them the columns are `column_1`, `column_2` and so on. */
  readonly header?: boolean;
  /** Names for the columns of a file that has no header. To replace a header, also set `header: true`. */
  readonly columns?: readonly string[];
}

/** A table's shape and where it starts. */
interface FoundShape extends TableShape {
  /** The index in the sample of the first row of data. */
  readonly firstRow: number;
  readonly header: SampleRow | undefined;
}

const RULE = /^[-+:| ]+$/;

/**
 * Finds the header and the shape that the rows share. `sample` is the table's first rows, after `skipLines` and
 * without the blank ones; there must be one. `log` hears what is skipped or renamed.
 */
export function findShape(
  file: string,
  sample: readonly SampleRow[],
  options: ShapeOptions,
  log?: (message: string) => void,
): FoundShape {
  const { columns, skipLines, header: stated = columns && false } = options;
  // Without a header, a first row with few values is no sign of a title.
  const seeksTitle = skipLines === undefined && (stated === true || !columns);
  // The start of a cell shows its kind, and patterns are slow on long text.
  const clipped = sample.map((row) => ({ ...row, cells: row.cells.map((cell) => cell.slice(0, 200)) }));
  const { index, holds } = findHeader(file, clipped, seeksTitle, stated !== false);
  const hasHeader = stated ?? holds === "names";
  const { line, cells } = sample[index];
  if (index > 0) log?.(`${file}: skipped the title or comments above line ${line}: ${preview(sample[0].cells[0])}`);
  if (stated === undefined && holds === "either") {
    const problem = `the file seems to have no header, as this row is like those below it: ${preview(cells.slice(0, 4).join())}. Name its columns with \`columns\` or set \`header: false\`. If these are the names, set \`header: true\``;
    throw new FileError("BAD_HEADER", file, line, problem);
  }
  if (stated === undefined && !hasHeader) {
    log?.(`${file}:${line}: there is no header, so the columns are called column_1, column_2 and so on`);
  }
  let firstRow = hasHeader ? index + 1 : index;
  while (cells.length > 1 && sample[firstRow]?.cells.length === 1 && isComment(sample[firstRow])) firstRow++;
  if (firstRow > index + 1) log?.(`${file}: skipped the comments below line ${line}`);
  if (hasHeader && isRule(clipped, firstRow)) {
    log?.(`${file}:${sample[firstRow].line}: skipped a line of dashes`);
    firstRow++;
  }
  if (hasHeader && holdsUnits(clipped, firstRow)) {
    log?.(`${file}:${sample[firstRow].line}: skipped a row of units`);
    firstRow++;
  }
  const header = hasHeader ? sample[index] : undefined;
  const rows = sample.slice(firstRow).filter((row) => !row.broken && !isComment(row));
  const given = columns ?? header?.cells.map((name) => name.trim()) ?? Array<string>(usualWidth(rows)).fill("");
  const widened = columns || !header ? given : widen(given, rows);
  // Nameless columns at the end are left out, unless they have values.
  const used = Math.max(extent(widened), ...rows.map((row) => extent(row.cells.slice(0, widened.length))), 1);
  const names = nameAll(header ? widened.slice(0, used) : widened);
  const renamed = names.filter((name, column) => name !== widened[column]);
  if (header && renamed.length > 0) {
    const list = `${renamed.slice(0, 8).join(", ")}${renamed.length > 8 ? ` and ${renamed.length - 8} more` : ""}`;
    log?.(`${file}:${line}: columns with an empty or repeated name are called ${list}`);
  }
  const minWidth = Math.min(names.length, shortestShared(names.length, rows));
  return { names, minWidth, maxWidth: Math.max(widened.length, longestShared(widened.length, rows)), firstRow, header };
}

function isComment({ cells, quoted }: SampleRow): boolean {
  return !quoted && HASH_COMMENT.test(cells[0]);
}

/** SQL clients and Markdown draw one below the header. Dashes that come again at once are missing values. */
function isRule(sample: readonly SampleRow[], index: number): boolean {
  const [line = "", next = ""] = sample.slice(index, index + 2).map(({ cells }) => cells.join(" "));
  return RULE.test(line) && line.includes("---") && !next.includes("---");
}

/** How many cells there are up to the last one with text. */
function extent(cells: readonly string[]): number {
  return cells.findLastIndex((cell) => cell.trim() !== "") + 1;
}

function usualWidth(rows: readonly SampleRow[]): number {
  return Math.max(1, mostCommon(rows.map((row) => row.cells.length)));
}

/** If nearly all rows are longer than the header, gives it empty names for the extra columns. */
function widen(names: readonly string[], rows: readonly SampleRow[]): readonly string[] {
  const width = usualWidth(rows);
  const wide = rows.filter((row) => row.cells.length === width).map((row) => row.cells);
  if (width <= names.length || wide.length < rows.length * 0.8) return names;
  const valued = wide.filter((cells) => extent(cells) > names.length);
  if (valued.length === 0 || wide.length < 2 || names.length === 1) return names;
  const oneMore = width === names.length + 1;
  const counts = wide.every((cells, index) => cells[0] === String(index + 1));
  const startsWithId = /^(?:id|no|nr|n|#|index|key)$|[ _]id$/i.test(names[0]) && !wide.every((c) => isNumber(c[1]));
  const labelled = oneMore && valued.length === wide.length && !startsWithId;
  if (labelled && (counts || rows.every((row) => row.quoted)) && areDistinct(wide)) return ["", ...names];
  // A comma in every row's text or number is not a column, and naming it would put values under the wrong names.
  const isCut = (cells: readonly string[]): boolean =>
    cells.some((cell, at) => at > 0 && /^ \S/.test(cell)) ||
    (/^-?\d+$/.test(cells[width - 2]) && /^\d{2,3}$/.test(cells[width - 1]));
  if (wide.every(isCut) && !names.some((name) => name === "")) return names;
  // R leaves out the name of its first column, which labels the rows.
  const isText = (column: number): boolean => wide.every((cells) => !isNumber(cells[column]));
  if (labelled && areDistinct(wide) && isText(0) && !isText(width - 1)) return ["", ...names];
  return [...names, ...Array<string>(width - names.length).fill("")];
}

function areDistinct(rows: readonly (readonly string[])[]): boolean {
  return new Set(rows.map((cells) => cells[0])).size === rows.length;
}

/** The fewest cells that a row may have. Short rows are allowed if most are short, or several and none ends in an empty cell. */
function shortestShared(width: number, rows: readonly SampleRow[]): number {
  const short = rows.map((row) => row.cells.length).filter((length) => length < width);
  const trimmed = rows.every(({ cells }) => cells.at(-1) !== "");
  if (short.length < 2 || short.length < rows.length * (trimmed ? 0.2 : 0.5)) return width;
  const usual = mostCommon(short);
  return short.filter((length) => length === usual).length >= rows.length * 0.8 ? usual : Math.min(2, ...short);
}

/** The most cells that a row may have. Empty cells beyond the header are allowed if half the rows have them. */
function longestShared(width: number, rows: readonly SampleRow[]): number {
  const long = rows.filter(({ cells }) => cells.length > width && extent(cells) <= width);
  const shared = long.length === rows.length || (long.length > 1 && long.length * 2 >= rows.length);
  return shared ? Math.max(0, ...long.map((row) => row.cells.length)) : width;
}

/** Names an empty column by its place, and numbers a repeated one. A name that the file has is never taken. */
function nameAll(given: readonly string[]): string[] {
  const taken = new Set(given);
  const counts = new Map<string, number>();
  return given.map((name, column) => {
    if (name !== "" && !counts.has(name)) {
      counts.set(name, 1);
      return name;
    }
    const stem = name || `column_${column + 1}`;
    let count = counts.get(stem) ?? 1;
    let free = stem;
    while (taken.has(free)) free = `${stem}_${++count}`;
    if (name !== "") counts.set(name, count);
    taken.add(free);
    return free;
  });
}
