import { isNumber, mostCommon } from "./table-rows.js";

/* What a row is, judged by the columns of numbers and dates below it. */

/** One of the first rows of a table. */
export interface SampleRow {
  readonly cells: readonly string[];
  readonly line: number;
  /** Whether its first cell is in quotes. */
  readonly quoted?: boolean;
  /** Whether it could not be split into cells. */
  readonly broken?: boolean;
}

const DATE = /^\s*\d{1,4}([-/.:])\d{1,2}\1\d{1,4}(?:[ T].*)?\s*$/;
const YEAR = /^\s*(?:19|20)\d\d\s*$/;
const MISSING = /^\s*(?:|-+|\?|\.|n\/?a|nan|null|none|nil|unknown|#.*)\s*$/i;
/** Ten digits or more, or an IP address. */
const LONG_ID = /^(?:\d{10,}|\d+(?:\.\d+){3})$/;
const BRACKETED = /^\s*(?:\([^\d()][^()]*\)|\[[^\d\]"][^\]]*\])\s*$/;
/** A dash stands for a number that has no unit. */
const UNIT =
  /^\s*(?:[-$€£¥%]|°[cf]?|eur|usd|gbp|(?:[kcmµng]?(?:[gmslvwb]|hz|wh|pa)|min|ha?)[23²³]?(?:\/[a-z]{1,3}[23²³]?)?)\s*$/i;

/** Places and firms have names such as "Mexico City", so only some words count after a space. */
const USUAL_NAME =
  /^\s*(?:(?:[a-z]+[ _])?(?:id|name|e-?mail|url|address|phone|date|title|description|type|status|category|code|value)|(?:[a-z]+_)?(?:city|town|country|state|region|role|department|company|product|field|column|key|word|source|target))\s*$/i;

/** Whether text is what columns are often called. Above columns of text, nothing else tells a header from a title. */
export const isUsualName = (cell: string): boolean => USUAL_NAME.test(cell);
export const isValue = (cell: string): boolean => isNumber(cell) || DATE.test(cell);
/** Whether a cell is empty, or a usual mark for a value that is missing. */
export const isMissing = (cell = ""): boolean => MISSING.test(cell);
export const isWord = (cell = ""): boolean => !isMissing(cell) && !isValue(cell);

/** Whether a row's cell comes again lower down in its column. */
export function recursBelow(sample: readonly SampleRow[], index: number, column: number): boolean {
  return sample.slice(index + 1).some((row) => row.cells[column] === sample[index].cells[column]);
}

/** The columns that hold only numbers or dates in the rows from `from` on, but for the last, which may be a footer. */
export function valueColumns(sample: readonly SampleRow[], from: number): number[] {
  const rows = sample.slice(from, from + 20);
  const width = mostCommon(rows.map((row) => row.cells.length));
  const fitting = rows.filter((row) => row.cells.length === width);
  return [...Array(width).keys()].filter((column) => {
    const cells = fitting.map((row) => row.cells[column]).filter((cell) => !isMissing(cell));
    return cells.length > 0 && (cells.length > 2 ? cells.slice(0, -1) : cells).every(isValue);
  });
}

/** How many columns of values a row has a name above: a word, or one of a series of years or dates. */
export function namesAboveValues(sample: readonly SampleRow[], index: number): number {
  const periods = hasPeriods(sample, index);
  const isName = (cell = ""): boolean => isWord(cell) || (periods && !isMissing(cell));
  return valueColumns(sample, index + 1).filter((at) => isName(sample[index].cells[at])).length;
}

/** Whether a row's only values are two or more different years or dates, above values of another kind. */
export function hasPeriods(sample: readonly SampleRow[], index: number): boolean {
  const { cells } = sample[index];
  const values = cells.filter(isValue);
  if (values.length < 2 || new Set(values).size < values.length || !values.every(periodKind)) return false;
  const isHeading = (at: number): boolean => isPeriodHeading(sample, index, at);
  return valueColumns(sample, index + 1).filter(isHeading).length > 1;
}

function periodKind(cell = ""): "date" | "year" | undefined {
  return DATE.test(cell) ? "date" : YEAR.test(cell) ? "year" : undefined;
}

function isPeriodHeading(sample: readonly SampleRow[], index: number, column: number): boolean {
  const kind = periodKind(sample[index].cells[column]);
  const differs = ({ cells }: SampleRow): boolean => !isMissing(cells[column]) && periodKind(cells[column]) !== kind;
  return kind !== undefined && sample.slice(index + 1, index + 6).some(differs);
}

/** Whether a row has nothing but units, such as `kg` or `(m)`, above columns of values. */
export function holdsUnits(sample: readonly SampleRow[], index: number): boolean {
  const cells = sample.at(index)?.cells ?? [];
  const isUnit = (cell: string): boolean => UNIT.test(cell) || BRACKETED.test(cell);
  if (!cells.some(isUnit) || !cells.every((cell) => cell.trim() === "" || isUnit(cell))) return false;
  const columns = valueColumns(sample, index + 1);
  // Dashes above dates, or that come again lower down, are missing values.
  const isMissingValue = (at: number): boolean =>
    recursBelow(sample, index, at) || (isMissing(cells[at]) && DATE.test(sample[index + 1].cells[at]));
  return cells.every((cell, at) => cell.trim() === "" || (columns.includes(at) && !isMissingValue(at)));
}

/** Whether a row has a value above each column of values. Years, dates and counting numbers can be names too. */
export function looksLikeData(sample: readonly SampleRow[], index: number): boolean {
  const { cells } = sample[index];
  if (!cells.some(isValue)) return false;
  const columns = valueColumns(sample, index + 1).filter((at) => !isMissing(cells[at]));
  if (columns.length === 0 || !columns.every((at) => isValue(cells[at]))) return false;
  if (columns.some((at) => isPeriodHeading(sample, index, at))) return false;
  const countsUp = ({ cells: row }: SampleRow): boolean =>
    columns.every((at, place) => /^\d+$/.test(row[at]) && Number(row[at]) === Number(row[columns[0]]) + place);
  const mayNumberColumns = columns.length > 2 && (cells[0] === "0" || !isValue(cells[0]));
  return !(mayNumberColumns && countsUp(sample[index]) && !sample.slice(index + 1, index + 6).some(countsUp));
}

/**
 * Numbers can be names, such as wavelengths, alone or after a label. They are not if they come before the words or
 * are long ids, or if a word of the row comes again in its column.
 */
export function cannotBeNames(sample: readonly SampleRow[], index: number): boolean {
  const { cells } = sample[index];
  if (isValue(cells[0]) && cells.some(isWord)) return true;
  return cells.some((cell, at) => (isWord(cell) ? recursBelow(sample, index, at) : LONG_ID.test(cell)));
}
