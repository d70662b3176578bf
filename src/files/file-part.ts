import { transcode } from "node:buffer";
import { bytesOf, viewOf } from "../codec/binary.js";
import { messageOf } from "../errors/message.js";
import { emptyList } from "../support/empty-list.js";
import { unguardFormula } from "../text/csv-field.js";
import { readRows, type CsvTable } from "../text/csv-table.js";
import { FileError } from "../text/file-error.js";
import { JsonArrayScanner } from "../text/json-array.js";
import { parseJson } from "../text/json-exact.js";
import { countOf, splitLines } from "../text/lines.js";
import { tooLarge } from "../text/row-cutter.js";
import { rowMaker } from "../text/table-rows.js";
import { BadItem } from "../index.js";

/** How the rows of a part become items. */
export type PartLayout =
  { readonly format: "lines"; readonly skipEmpty?: boolean } | { readonly format: "jsonl" | "json" } | CsvLayout;

interface CsvLayout {
  readonly format: "csv";
  readonly table: CsvTable;
  readonly trim?: boolean;
  readonly escapeFormulas?: boolean;
  /** The index of the row at which the table's footer starts, if that is in this part. */
  readonly footerRow?: number;
}

/** Whole rows of a text file, with all that is needed to read them on another thread or machine. */
export interface FilePart {
  readonly file: string;
  readonly line: number;
  /** How many rows it has, blank ones included. */
  readonly rows: number;
  /** UTF-8. */
  readonly bytes: Uint8Array;
  /** Set to the limit if this is the beginning of one row that is past it. */
  readonly exceeds: number | undefined;
  readonly layout: PartLayout;
}

/** The items of a part. For each it keeps the line, and which row of the part it is: a blank row gives no item. */
export class PartItems {
  readonly items = emptyList<unknown>();
  readonly rows: Uint32Array;
  readonly lines: Float64Array;

  constructor(readonly part: FilePart) {
    this.rows = new Uint32Array(part.rows);
    this.lines = new Float64Array(part.rows);
  }

  add(item: unknown, row: number, line: number): void {
    this.rows[this.items.length] = row;
    this.lines[this.items.length] = line;
    this.items.push(item);
  }

  reject(text: string, row: number, line: number, problem: string, options?: ErrorOptions): void {
    this.add(new BadItem(text, new FileError("BAD_ROW", this.part.file, line, problem, options)), row, line);
  }
}

/** A part as it travels. Text and a view cost the codec far less than nested objects and a typed array would. */
export interface PackedPart {
  readonly about: string;
  readonly bytes: DataView;
  readonly size: number;
}

export function packPart({ bytes, ...about }: FilePart, size: number): PackedPart {
  return { about: JSON.stringify(about), bytes: viewOf(bytes), size };
}

/** Older journals hold their parts unpacked. */
export function unpackPart(part: PackedPart | FilePart): FilePart {
  return "about" in part ? { ...(JSON.parse(part.about) as FilePart), bytes: bytesOf(part.bytes) } : part;
}

/** @internal Workers import it by name. */
export function readFilePart(part: PackedPart): unknown[] {
  return parsePart(unpackPart(part)).items;
}

/** Items are numbered before they are read, so this is exact. It parses only a part in which a row may give no item. */
export function countItems(part: FilePart, mayHaveBlanks: boolean): number {
  const { layout } = part;
  const skipsMore =
    layout.format === "csv" &&
    (layout.footerRow !== undefined || /[\w\P{ASCII}]/u.test(layout.table.dialect.delimiter));
  try {
    return mayHaveBlanks || skipsMore ? parsePart(part).items.length : part.rows;
  } catch {
    // It throws again when its turn comes.
    return part.rows;
  }
}

export function parsePart(part: FilePart): PartItems {
  const { file, line, bytes, exceeds, layout } = part;
  // Outside ASCII, `transcode` is three times as fast as `toString`. It throws if a character is cut, as a preview's may be.
  const text = exceeds ? Buffer.from(bytes).toString() : transcode(bytes, "utf8", "utf16le").toString("utf16le");
  const items = new PartItems(part);
  if (exceeds) {
    // Unlike a line, an item of an array that is given up on has no end to carry on from.
    if (layout.format === "json") throw tooLarge(file, line, exceeds);
    items.add(new BadItem(text.replace(/\r?\n$|\r$/, ""), tooLarge(file, line, exceeds)), 0, line);
  } else if (layout.format === "csv") parseCsv(text, layout, items);
  else if (layout.format === "lines") parseLines(text, layout.skipEmpty, items);
  else if (layout.format === "jsonl") parseJsonLines(text, items);
  else parseJsonArray(text, items);
  return items;
}

function parseCsv(
  text: string,
  { table, trim, escapeFormulas, footerRow = Infinity }: CsvLayout,
  items: PartItems,
): void {
  const { line } = items.part;
  const toRow = rowMaker(escapeFormulas ? table.names.map(unguardFormula) : table.names);
  readRows(text, table, footerRow, (cells, row, problem) => {
    if (problem !== undefined) return items.reject(row.rowText, row.index, line + row.linesBefore, problem);
    if (trim) cells = cells.map((cell) => cell.trim());
    if (escapeFormulas) cells = cells.map(unguardFormula);
    items.add(toRow(cells), row.index, line + row.linesBefore);
  });
}

function parseLines(text: string, skipEmpty: boolean | undefined, items: PartItems): void {
  const lines = splitLines(text);
  for (let row = 0; row < lines.length; row++) {
    if (!skipEmpty || lines[row].trim() !== "") items.add(lines[row], row, items.part.line + row);
  }
}

function parseJsonLines(text: string, items: PartItems): void {
  splitLines(text).forEach((line, row) => {
    // This also drops the byte order mark that joining two files leaves in the middle.
    const json = line.trim();
    if (json !== "") addJson(json, line, row, items.part.line + row, items);
  });
}

function parseJsonArray(text: string, items: PartItems): void {
  const { file } = items.part;
  // A part ends before a comma, so only the last can end inside an item. The cutter has refused that one.
  const scanner = new JsonArrayScanner(text, true);
  for (let start = 0, end, row = 0, line = items.part.line; (end = scanner.next(start)) >= 0; start = end, row++) {
    const json = text.slice(start + 1, end).trim();
    const itemLine = line + countOf("\n", text, start, json === "" ? start : text.indexOf(json[0], start + 1));
    if (text[start] !== "]") {
      if (json !== "") addJson(json, json, row, itemLine, items);
      else if (text[start] === ",") items.reject(json, row, itemLine, "not valid JSON: a comma has no value after it");
    } else if (json !== "") {
      const problem = "there is more after the end of the array. Use readJsonl for a value on each line";
      throw new FileError("BAD_FORMAT", file, itemLine, problem);
    }
    line = items.part.line + scanner.lines;
  }
}

function addJson(json: string, text: string, row: number, line: number, items: PartItems): void {
  try {
    items.add(parseJson(json), row, line);
  } catch (cause) {
    items.reject(text, row, line, `not valid JSON: ${messageOf(cause)}`, { cause });
  }
}
