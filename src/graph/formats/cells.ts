import { preview } from "../../errors/message.js";
import { FileError } from "../../text/file-error.js";
import { type Column, ColumnBuilder } from "../columns.js";
import type { GraphImporter } from "./importer.js";
import type { ColumnType } from "./options.js";
import { parseBoolean, parseExactNumber, parseNumber } from "./values.js";

/** A field of a row, trimmed. A plain integer may come as a number already, which spares making a string of it. */
export type Cell = string | number;

/** A leading zero or plus marks a code, such as a postcode or a phone number, that only looks like a number. */
export const CODE = /^(?:\+|-?0\d)/;
const DECIMAL_COMMA = /^[+-]?\d+,\d+(?:e[+-]?\d+)?$/i;
/** Its comma may as well separate thousands. */
const AMBIGUOUS_COMMA = /^[+-]?[1-9]\d{0,2},\d{3}$/;
const AMBIGUOUS_POINT = /^[+-]?[1-9]\d{0,2}\.\d{3}$/;
/** Digits with any marks between them. */
const NUMBER_LIKE = /^[+-]?\d[\d.,\s]*(?:e[+-]?\d+)?$/i;
const GROUPED = /^[+-]?[1-9]\d{0,2}(?:[,\s]\d{3})+(?:\.\d+)?$/;
/** Full-width digits, or a no-break space between thousands. Neither can be read in two ways. */
const TYPESET = /[\uff10-\uff19\u00a0\u202f]/;
const DECIMAL_ADVICE = 'Name the decimal mark with `decimal: ","` or `decimal: "."`';

interface Example {
  readonly text: string;
  readonly line: number | undefined;
}

/** One column of a table, on its way to becoming a property. */
export class CellColumn {
  private readonly column = new ColumnBuilder();
  private readonly type: ColumnType | undefined;
  /** The first cell with each decimal mark, if the option `decimal` leaves the mark open. */
  private comma: Example | undefined;
  private point: Example | undefined;
  /** Whether some cell's comma cannot be one that separates thousands. */
  private isCommaDecimal = false;
  private isPointDecimal = false;
  /** The first cell whose point may separate thousands, while no cell shows that it does not. */
  private oddPoint: Example | undefined;
  private hasIntegers = false;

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
    if (typeof cell === "number") this.hasIntegers ||= cell !== 0;
    else if (this.importer.options.decimal === undefined) this.noteDecimalMark(cell);
    this.column.set(row, this.type === undefined ? this.compact(cell) : this.convert(cell));
  }

  /** The values by row. A column's type is known only now: a last cell of text makes text of all. */
  finish(): Column {
    const { values } = this.column;
    if (this.type === "number") this.checkDecimalMark();
    if (this.type !== undefined || !Array.isArray(values)) return values;
    const cells = values as Cell[];
    // Between semicolons `1,5` is a number. Elsewhere it may as well be a list, but `1,500` still raises a question.
    const mayBeNumbers = this.hasSemicolons || (!this.isCommaDecimal && GROUPED.test(this.comma?.text ?? ""));
    if (!mayBeNumbers) this.comma = undefined;
    if ((this.comma || this.oddPoint) && !cells.every((cell) => NUMBER_LIKE.test(String(cell))))
      this.comma = this.oddPoint = undefined;
    this.checkDecimalMark();
    const asNumber = (cell: Cell): unknown => {
      if (typeof cell === "number") return cell;
      const number = CODE.test(cell) ? undefined : parseExactNumber(this.withDecimalPoint(cell));
      return typeof number === "number" ? number : undefined;
    };
    return convertAll(cells, asNumber) ?? convertAll(cells, (cell) => parseBoolean(String(cell))) ?? cells.map(String);
  }

  /** They go with the decimal comma. */
  private get hasSemicolons(): boolean {
    return this.importer.delimiter?.startsWith(";") === true;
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
    const isOpen = NUMBER_LIKE.test(text) && !this.importer.options.decimal;
    const advice = isOpen ? DECIMAL_ADVICE : "Correct it, or set `types` to read the column as text";
    throw this.importer.error("BAD_VALUE", `${this.key} must be a ${this.type}, but is ${preview(text)}. ${advice}`);
  }

  private noteDecimalMark(text: string): void {
    if (text.includes(",")) {
      if (!NUMBER_LIKE.test(text)) return;
      this.comma ??= { text, line: this.importer.line };
      this.isCommaDecimal ||= DECIMAL_COMMA.test(text) && !AMBIGUOUS_COMMA.test(text);
    } else if (!text.includes(".")) this.hasIntegers ||= text !== "0";
    else if (!this.isPointDecimal) {
      const example = { text, line: this.importer.line };
      this.point ??= example;
      this.isPointDecimal = !AMBIGUOUS_POINT.test(text);
      if (this.isPointDecimal) this.oddPoint = undefined;
      else if (text.endsWith("0") || this.hasSemicolons) this.oddPoint ??= example;
    }
  }

  /** Refuses a mark that may as well separate thousands. A comma is a decimal mark only if the column shows it. */
  private checkDecimalMark(): void {
    const { comma, point, key } = this;
    // A program that writes 2 for two does not write 1.200 for 1.2.
    const oddPoint = (this.hasIntegers || this.hasSemicolons) && this.oddPoint;
    const doubtful = comma && (point || !this.isCommaDecimal) ? comma : oddPoint;
    if (!doubtful) return;
    const examples =
      comma && point
        ? `both ${preview(comma.text)} and ${preview(point.text)}`
        : `values such as ${preview(doubtful.text)}`;
    const problem = `${key} has ${examples}. ${DECIMAL_ADVICE}, or \`types\` to read the column as text`;
    throw new FileError("BAD_VALUE", this.importer.file, doubtful.line, problem);
  }

  /** Marks between thousands are dropped only if the option `decimal` says which mark is which. */
  private withDecimalPoint(text: string): string {
    const { decimal } = this.importer.options;
    if (TYPESET.test(text)) text = text.normalize("NFKC").replace(/(?<=\d) (?=\d{3}(?!\d))/g, "");
    const isComma = decimal === "," || (this.comma && text.includes(","));
    const swapped = isComma ? text.replace(/[.,]/g, (mark) => (mark === "," ? "." : ",")) : text;
    return decimal && GROUPED.test(swapped) ? swapped.replace(/[,\s]/g, "") : swapped;
  }
}

/** Every cell converted, or `undefined` as soon as one cannot be. */
function convertAll(cells: Cell[], convert: (cell: Cell) => unknown): unknown[] | undefined {
  const values: unknown[] = [];
  return cells.every((cell, row) => (values[row] = convert(cell)) !== undefined) ? values : undefined;
}
