import type { SampleRow } from "./table-columns.js";
import { isNumber } from "./table-rows.js";

/* The totals and notes below a table. They show by a word such as "Total" or "Source:", or by holding a column's sum. */

type Cells = readonly string[];

/** For each column of numbers, the bounds of its total, without sign. It is plain data. */
export type ColumnSums = readonly (readonly [low: number, high: number] | null)[];

const TOTAL =
  /^\s*(?:(?:grand|sub)[ -]?)?(?:total(?:s|e|t)?|totaal|sum|summ[ae]|suma|gesamt(?:summe)?|итого|合计|合計)(?![\p{L}\d])/iu;
const UNIT_AFTER = /(?<=\d) \p{L}{1,5}$/u;
const STATISTIC = /^\s*(?:average|avg|mean|median|min(?:imum)?|max(?:imum)?|count|tax|vat)\W*$/i;
export const FOOTNOTE =
  /^\s*(?:(?:(?:data )?sources?|(?:foot)?notes?|quelle|källa|fuente|fonte) ?:\s*\S|(?:exported|generated|printed)(?::| on | at | by | from )|©|\*+ \S|\(\d+ rows?(?: affected)?\)|end of report)/i;
const NUMBER_AFTER = /(?<=[\p{L})])(?:\s*[:=]\s*|\s+)(?=[-+$€£]?\d)/u;
/** Values are often shown rounded, while their total is that of the exact ones. */
const ROUNDING = 0.001;
const SUMMED_ROWS = 20;

export const FOOTER_SKIPPED = "skipped the totals or notes below the table";
export const FOOTER_PROBLEM =
  'the row looks like totals or a note below the table. Set `totals: "skip"` to leave such rows out, or `totals: "keep"` if they are data';

const filled = (cells: Cells): string[] => cells.filter((cell) => cell.trim() !== "" && cell.trim() !== "-");
const isAmount = (cell: string): boolean => isNumber(cell.trim().replace(UNIT_AFTER, ""));
const isUnlabelled = (cells: Cells): boolean => cells[0].trim() === "" && filled(cells).every(isAmount);

/** A number as people write it. A last comma is a decimal mark, unless three digits follow it. */
function amountOf(cell = ""): number {
  if (!isAmount(cell)) return 0;
  const digits = cell.replace(/[−(]/, "-").replace(/[^\d.,-]/g, "");
  const hasDecimalComma = /,(?:\d\d?|\d{4,})$/.test(digits);
  return Number(hasDecimalComma ? digits.replaceAll(".", "").replace(",", ".") : digits.replaceAll(",", "")) || 0;
}

/** Whether a row is a word such as "Total" and then only numbers. Among empty cells, more words may follow it. */
export function isTotals(cells: Cells): boolean {
  const [first = "", ...rest] = filled(cells);
  if (!TOTAL.test(first)) return false;
  const [label, ...numbers] = rest.length > 0 ? [first, ...rest] : first.split(NUMBER_AFTER);
  if (numbers.length === 0 || !numbers.every(isAmount)) return false;
  const hasRoom = rest.length > 0 ? rest.length + 1 < cells.length : first.includes(":");
  return hasRoom || /^\s*(?:\(.*\))?:?$/.test(label.trim().replace(TOTAL, ""));
}

/** Whether a row may be part of a footer: totals, other statistics, or text in one cell of several. */
export function mayBeFooter(cells: Cells, width: number): boolean {
  const [label, ...rest] = filled(cells);
  if (label === undefined || isTotals(cells)) return true;
  if (rest.length === 0) return width > 1;
  return isUnlabelled(cells) || (STATISTIC.test(label) && rest.every(isNumber));
}

/** What totals with no label would hold. `sample` is a table's first rows of data, and `isWhole` says that it has no others. */
export function columnSums(sample: readonly SampleRow[], width: number, isWhole: boolean): ColumnSums {
  const end = sample.findLastIndex(({ cells }) => !mayBeFooter(cells, width)) + 1;
  if (isWhole ? end === sample.length : sample.slice(0, end).some(({ cells }) => cells[0].trim() === "")) return [];
  // A row with few values may be data, and count towards the totals below it.
  const lastUnlabelled = sample.findLastIndex(({ cells }) => isUnlabelled(cells));
  const summed = sample.slice(0, isWhole ? Math.max(end, lastUnlabelled) : Math.min(end, SUMMED_ROWS));
  return Array.from({ length: width }, (_, column) => {
    const amounts = summed.map(({ cells }) => amountOf(cells[column])).filter((amount) => amount !== 0);
    if (amounts.length < 2) return null;
    // The sum of a long table is not known yet, but is far above its single values.
    if (!isWhole) return [2 * Math.max(...amounts.map(Math.abs)), Number.MAX_VALUE];
    const sum = Math.abs(amounts.reduce((total, amount) => total + amount));
    return [sum * (1 - ROUNDING), sum * (1 + ROUNDING)];
  });
}

function startsFooter(cells: Cells, sums: ColumnSums): boolean {
  const isSum = (cell: string, column: number): boolean => {
    const [bounds, amount] = [sums[column], Math.abs(amountOf(cell))];
    return !!bounds && amount > 0 && amount >= bounds[0] && amount <= bounds[1];
  };
  return isTotals(cells) || FOOTNOTE.test(cells[0]) || (isUnlabelled(cells) && cells.some(isSum));
}

/** How many of the last rows of a table are its footer, which starts with totals or with a note such as "Source: …". */
export function footerLength<Row>(
  rows: readonly Row[],
  cellsOf: (row: Row) => Cells,
  { names, sums = [] }: { readonly names: Cells; readonly sums?: ColumnSums },
): number {
  let length = 0;
  for (let at = rows.length - 1, cells; at >= 0 && mayBeFooter((cells = cellsOf(rows[at])), names.length); at--) {
    if (startsFooter(cells, sums)) length = rows.length - at;
  }
  return length;
}
