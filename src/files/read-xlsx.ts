import type { StandardSchemaV1 } from "@standard-schema/spec";
import { BOOLEAN, either, SCHEMA, TEXT, wholeNumber } from "../errors/option-rules.js";
import { BadItem, type Source, type SourceContext } from "../index.js";
import { FileError } from "../text/file-error.js";
import { FOOTER_PROBLEM, FOOTER_SKIPPED, FooterFinder } from "../text/table-footer.js";
import { rowMaker, UNNAMED_PROBLEM } from "../text/table-rows.js";
import { findShape, type ShapeOptions } from "../text/table-shape.js";
import { BinarySource, type BinaryFile, type BinaryFormat, type NumberedItems } from "./binary-source.js";
import { eachInput, type FileInput } from "./file-source.js";
import { checkOptions, COLUMNS, TOTALS } from "./options.js";
import { readCells, type SheetValue } from "./xlsx-cells.js";

/** Options of {@link readXlsx}. */
export interface ReadXlsxOptions<Row = Record<string, SheetValue>> extends ShapeOptions {
  /** The sheet's name, or its number from 1. By default the first, if no other has more rows. */
  readonly sheet?: string | number;
  /** What to do with totals or notes below the table. By default they are bad rows. */
  readonly totals?: "skip" | "keep";
  /** Any Standard Schema, such as one from Zod or Valibot. It checks, converts and types each row. */
  readonly schema?: StandardSchemaV1<unknown, Row>;
}

const RULES = {
  sheet: either(TEXT, wholeNumber(1)),
  columns: COLUMNS,
  header: BOOLEAN,
  skipLines: wholeNumber(0),
  totals: TOTALS,
  schema: SCHEMA,
};
const SAMPLE_ROWS = 1000;
const BATCH_ROWS = 1024;

/**
 * The rows of a sheet in an Excel workbook, as objects keyed by its header. The whole sheet is held in memory. Needs
 * the package `read-excel-file`.
 */
export function readXlsx<Row = Record<string, SheetValue>>(
  input: FileInput,
  options: ReadXlsxOptions<Row> = {},
): Source<Row> {
  checkOptions("readXlsx", options, RULES);
  const { sheet, skipLines, header, columns, schema } = options;
  const format: BinaryFormat = {
    identity: ["xlsx", sheet, skipLines, header, columns],
    schema,
    read: (file, after, log) => readTable(file, after, options, log),
  };
  return eachInput("readXlsx", input, (one) => new BinarySource(one, format));
}

/** A row that is not blank. */
interface SheetRow {
  readonly values: SheetValue[];
  readonly line: number;
}

async function* readTable(
  file: BinaryFile,
  after: number,
  options: ReadXlsxOptions<unknown>,
  log: SourceContext["log"],
): AsyncGenerator<NumberedItems, undefined> {
  const all = await readSheet(file, options, log);
  if (all.length === 0) return;
  const sample = all.slice(0, SAMPLE_ROWS).map(({ values, line }) => ({ cells: values.map(textOf), line }));
  const { names, firstRow, header } = findShape(file.name, sample, options, log);
  const footer = new FooterFinder(sample.slice(firstRow), names.length, sample.length === all.length);
  const cellsOf = ({ values }: SheetRow): string[] => values.map(textOf);
  const footerSize = options.totals === "keep" ? 0 : footer.lengthIn(all.slice(firstRow), cellsOf, all.at(-1)!.line);
  const footerLine = all[all.length - footerSize]?.line ?? Infinity;
  const skipsFooter = footerSize > 0 && options.totals === "skip";
  if (skipsFooter) log?.(`${file.name}: ${FOOTER_SKIPPED}`);
  const rows = all.slice(firstRow).filter(({ line }) => line > after && !(skipsFooter && line >= footerLine));
  const toRow = rowMaker(names);

  function problemOf(row: SheetRow): string | undefined {
    const { values } = row;
    if (row.line >= footerLine) return FOOTER_PROBLEM;
    if (values.slice(names.length).some(hasValue)) return UNNAMED_PROBLEM;
    const repeats = header?.cells.every((name, column) => name === (values[column] ?? ""));
    return repeats ? "the row repeats the header, as when two tables are joined" : undefined;
  }

  for (let start = 0; start < rows.length; start += BATCH_ROWS) {
    const batch = rows.slice(start, start + BATCH_ROWS);
    const items = batch.map((row) => {
      const problem = problemOf(row);
      if (problem) return new BadItem(row.values, new FileError("BAD_ROW", file.name, row.line, problem));
      return toRow(names.map((_, column) => row.values[column] ?? null));
    });
    yield { items, numbers: batch.map(({ line }) => line), total: rows[rows.length - 1].line };
  }
}

/** Leaves out `skipLines`, blank rows, and empty columns to the left of the table. */
async function readSheet(
  file: BinaryFile,
  options: ReadXlsxOptions<unknown>,
  log: SourceContext["log"],
): Promise<SheetRow[]> {
  const { sheet, skipLines = 0, columns = [] } = options;
  const grid = await readCells(file, sheet, log);
  const rows = grid
    .map((values, index) => ({ values, line: index + 1 }))
    .filter(({ values, line }) => line > skipLines && values.some(hasValue));
  // An empty first column is no margin if the user has named it.
  const spare = Math.max(0, (grid[0]?.length ?? 0) - columns.length);
  const margin = rows.reduce((least, { values }) => Math.min(least, values.findIndex(hasValue)), spare);
  return rows.map(({ values, line }) => ({ values: values.slice(margin), line }));
}

function hasValue(value: SheetValue): boolean {
  return value !== null && (typeof value !== "string" || value.trim() !== "");
}

function textOf(value: SheetValue): string {
  return value instanceof Date ? value.toJSON().replace("T00:00:00.000Z", "") : String(value ?? "");
}
