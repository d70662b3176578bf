import { preview } from "../../errors/message.js";
import { FileError } from "../../text/file-error.js";
import { type Column, ColumnBuilder } from "../columns.js";
import type { GraphImporter } from "./importer.js";
import type { ColumnType } from "./options.js";
import { parseBoolean, parseExactNumber, parseNumber } from "./values.js";

/** A field of a row, trimmed. A plain integer may come as a number already, which spares making a string of it. */
export type Cell = string | number;

/** A leading zero or plus marks a code, such as a postcode or a phone number, that only looks like a number. */
const CODE = /^(?:\+|-?0\d)/;
const DECIMAL_COMMA = /^-?\d[\d.\s]*,\d+$/;

/** One column of a table, on its way to becoming a property. */
export class CellColumn {
  private readonly column = new ColumnBuilder();
  private readonly type: ColumnType | undefined;

  constructor(
    private readonly importer: GraphImporter,
    readonly key: string,
    /** Where its cell is in a row. */
    readonly position: number,
    defaultType?: ColumnType,
  ) {
    const { types = {} } = importer.options;
    this.type = Object.hasOwn(types, key) ? types[key] : defaultType;
  }

  set(row: number, cell: Cell | undefined): void {
    if (cell === undefined || cell === "") return;
    this.column.set(row, this.type === undefined ? this.compact(cell) : this.convert(cell));
  }

  /** The values by row. A column's type is known only now: a last cell of text makes text of all. */
  finish(): Column {
    const { values } = this.column;
    if (this.type !== undefined || !Array.isArray(values)) return values;
    const cells = values as Cell[];
    this.checkDecimalMark(cells);
    const asNumber = (cell: Cell): unknown => {
      if (typeof cell === "number") return cell;
      const number = CODE.test(cell) ? undefined : parseExactNumber(this.withDecimalPoint(cell));
      return typeof number === "number" ? number : undefined;
    };
    return convertAll(cells, asNumber) ?? convertAll(cells, (cell) => parseBoolean(String(cell))) ?? cells.map(String);
  }

  /** A number that prints as the cell again takes less room, and can still become text. */
  private compact(cell: Cell): Cell {
    if (typeof cell === "number" || this.importer.options.decimal === ",") return cell;
    const number = Number(cell);
    return Math.abs(number) <= Number.MAX_SAFE_INTEGER && String(number) === cell ? number : cell;
  }

  private convert(cell: Cell): unknown {
    if (this.type === "number" && typeof cell === "number") return cell;
    const text = String(cell);
    if (this.type === "string") return text;
    const value = this.type === "number" ? parseNumber(this.withDecimalPoint(text)) : parseBoolean(text);
    if (value !== undefined) return value;
    const advice = DECIMAL_COMMA.test(text)
      ? 'Set `decimal: ","` if that is a decimal comma, or remove it if it separates thousands'
      : "Correct it, or set `types` to read the column as text";
    throw this.importer.error("BAD_VALUE", `${this.key} must be a ${this.type}, but is ${preview(text)}. ${advice}`);
  }

  /** Between semicolons, `1,5` is more likely a number than text, but `1,500` could be either of two numbers. */
  private checkDecimalMark(cells: Cell[]): void {
    const { importer } = this;
    if (importer.options.decimal !== undefined || !importer.delimiter?.startsWith(";")) return;
    const example = cells.find((cell) => typeof cell === "string" && DECIMAL_COMMA.test(cell));
    if (example === undefined || !cells.every((cell) => /^-?[\d.,\s]+$/.test(String(cell)))) return;
    const problem = `${this.key} has values such as ${preview(example)}. Set \`decimal: ","\` if that is a decimal comma, or \`types\` to read the column as text`;
    throw new FileError("BAD_VALUE", importer.file, undefined, problem);
  }

  /** Swaps the marks, so that under a decimal comma `1.234` is not taken for a fraction. */
  private withDecimalPoint(text: string): string {
    return this.importer.options.decimal === "," ? text.replace(/[.,]/g, (mark) => (mark === "," ? "." : ",")) : text;
  }
}

/** Every cell converted, or `undefined` as soon as one cannot be. */
function convertAll(cells: Cell[], convert: (cell: Cell) => unknown): unknown[] | undefined {
  const values: unknown[] = [];
  return cells.every((cell, row) => (values[row] = convert(cell)) !== undefined) ? values : undefined;
}
