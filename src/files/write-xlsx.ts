import type * as Library from "write-excel-file/node";
import type { Rule } from "../errors/option-rules.js";
import type { Collector } from "../index.js";
import { DAY_MS } from "../support/time.js";
import { FileError } from "../text/file-error.js";
import { toText, Unwritable } from "../text/json-text.js";
import type { Output } from "../text/output.js";
import { ColumnOrder } from "./column-order.js";
import { FileCollection, openAfresh, type WrittenFile } from "./file-collection.js";
import { optionalPeer } from "./optional-peer.js";
import { checkOptions, COLUMNS, toPath } from "./options.js";

/** Options of {@link writeXlsx}. */
export interface WriteXlsxOptions {
  /** The header, in order. By default the keys of the first row. A row with any other key is refused. */
  readonly columns?: readonly string[];
  /** The name of the sheet. `"Sheet1"` by default. */
  readonly sheet?: string;
}

const SHEET: Rule = [
  "a name of 1 to 31 characters, without [ ] / \\ : * or ?",
  (value) => typeof value === "string" && /^[^[\]/\\:*?]{1,31}$/.test(value),
];

/** Excel's own limits, but for `cells`: the library builds the whole sheet in memory. */
const MAX = { rows: 1_048_576, columns: 16_384, characters: 32_767, cells: 5_000_000 };
/** Excel keeps 15 digits of a number. */
const MAX_INTEGER = 999_999_999_999_999n;
/** Excel counts days from here, but rightly only from March 1900, as it takes that year for a leap year. */
const DATES = { zero: Date.UTC(1899, 11, 30), first: Date.UTC(1900, 2, 1), end: Date.UTC(10_000, 0, 1) };
/** What XML cannot hold or the library would drop, and text that would be read as the escape for those. */
const NEEDS_ESCAPE = /(?![\t\n])[\p{Control}\p{Noncharacter_Code_Point}\ufffd]|_(?=x[\dA-Fa-f]{4})/gu;

/**
 * Writes each result as a row of an Excel workbook with one sheet, which appears only if the join succeeds. Text is
 * never taken for a formula or a number. Needs the package `write-excel-file`.
 */
export function writeXlsx(path: string | URL, options: WriteXlsxOptions = {}): Collector<object, WrittenFile> {
  const file = toPath("writeXlsx", path);
  checkOptions("writeXlsx", options, { columns: COLUMNS, sheet: SHEET });
  return {
    async open(context) {
      const library = await optionalPeer("writeXlsx()", "write-excel-file", import("write-excel-file/node"));
      return new SheetCollection(file, await openAfresh(file, context), library, options);
    },
    reopenable: true,
  };
}

class SheetCollection extends FileCollection {
  private order: ColumnOrder | undefined;
  private readonly cells: Library.Row[] = [];

  constructor(
    path: string,
    output: Output,
    private readonly library: typeof Library,
    private readonly options: WriteXlsxOptions,
  ) {
    super(path, output);
    this.order = options.columns && new ColumnOrder(options.columns);
  }

  protected write(row: unknown): undefined {
    const order = this.order ?? ColumnOrder.of(row);
    const values = order.valuesOf(row);
    const cells = order.paths.map((path, index) => toCell(values[index], path));
    this.checkSize(this.cells.length + 2, cells.length);
    this.order = order;
    this.cells.push(cells);
  }

  protected override async end(): Promise<void> {
    const header = this.order?.names.map((name) => ({
      value: toTextCell(name, "the header"),
      fontWeight: "bold" as const,
    }));
    const workbook = this.library.default(header ? [header, ...this.cells] : [], { sheet: this.options.sheet });
    await this.output.write(await workbook.toBuffer());
  }

  private checkSize(rows: number, columns: number): void {
    if (rows <= MAX.rows && columns <= MAX.columns && rows * columns <= MAX.cells) return;
    const problem = `cannot write: a sheet holds at most ${MAX.rows} rows, ${MAX.columns} columns and ${MAX.cells} cells`;
    const advice = "Use writeCsv or writeParquet, or split the rows into several files with groupBy";
    throw new FileError("WRITE_FAILED", this.output.name, undefined, `${problem}. ${advice}`);
  }
}

/** A value that Excel would change, such as a long integer or an early date, is written as text. */
function toCell(value: unknown, path: string): Library.Cell {
  if (value === undefined || value === null) return null;
  if (typeof value === "boolean" || (typeof value === "number" && Number.isFinite(value))) return value;
  if (typeof value === "bigint" && value >= -MAX_INTEGER && value <= MAX_INTEGER) return Number(value);
  const time = value instanceof Date ? value.getTime() : NaN;
  if (time >= DATES.first && time < DATES.end) {
    // Readers that round down would lose a millisecond to floating point.
    const days = (time - DATES.zero + (time % 1000 === 0 ? 0 : 0.25)) / DAY_MS;
    return { value: days, format: time % DAY_MS === 0 ? "yyyy-mm-dd" : "yyyy-mm-dd hh:mm:ss" };
  }
  if (value instanceof Error) return toTextCell(toText(value, path).slice(0, MAX.characters).toWellFormed(), path);
  return toTextCell(typeof value === "string" ? value : toText(value, path), path);
}

function toTextCell(text: string, path: string): string {
  if (!text.isWellFormed()) throw Unwritable.halfCharacter(path);
  if (text.length > MAX.characters) {
    throw new Unwritable(
      `${path} has ${text.length} characters, and a cell holds ${MAX.characters}. Shorten it in a step`,
    );
  }
  // The library looks text up in a plain object, where `constructor` is found. It drops the character added here.
  if (text in Object.prototype) return `${text}\uffff`;
  return text.replace(NEEDS_ESCAPE, (found) => found.split("").map(escapeUnit).join(""));
}

function escapeUnit(unit: string): string {
  return `_x${unit.charCodeAt(0).toString(16).toUpperCase().padStart(4, "0")}_`;
}
