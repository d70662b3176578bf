import { isMissing, type SampleRow } from "./table-columns.js";
import { isBlank, isNumber } from "./table-rows.js";

/* The totals and notes below a table. They show by a word such as "Total" or "Source:", or by holding its sums. */

type Cells = readonly string[];

const TOTAL_WORD =
  "(?:(?:grand|sub)[ -]?)?(?:total(?:s|e|t)?|totaal|sum|summ[ae]|suma|(?:ins)?gesamt(?:summe|ergebnis)?|итого|合计|合計)";
/** A label that says totals and nothing else. */
const TOTAL = new RegExp(`^${TOTAL_WORD}\\s*(?:\\(.*\\))?:?$`, "iu");
/** A label that may as well be a name, as "Total Recall" is. */
const MAYBE_TOTAL = new RegExp(`(?<!\\p{L})${TOTAL_WORD}(?![\\p{L}\\d])|^(?:all|overall)$`, "iu");
const STATISTIC = /^(?:average|avg|mean|median|min(?:imum)?|max(?:imum)?|count|tax|vat)\W*$/i;
export const FOOTNOTE =
  /^\s*(?:(?:(?:data )?sources?|(?:foot)?notes?|quelle|källa|fuente|fonte) ?:\s*\S|(?:exported|generated|printed)(?::| (?:on|at)(?:$| .*\d)| by | from )|©|\*+ \S|\(\d+ rows?(?: affected)?\)|end of report)/i;
/** A currency before a number, or a unit after it. */
const UNIT = /^(?:[A-Z]{3}|[A-Z]\$) ?(?=[-\d])|(?<=\d) \p{L}{1,5}$/u;
/** Hours and minutes, or a formula that was saved in place of its result. */
const OTHER_AMOUNT = /^\d+(?::\d\d){1,2}$|^=SUM\(/;
/** Beside totals, these stand for no value: dashes, dots, or a column of currencies. */
const FILLER = /^(?:[–—.]+|[A-Z]{3})$/;
/** Where "Total: 30" in one cell divides. */
const BEFORE_NUMBER = /(?<=[\p{L})])(?:\s*[:=]\s*|\s+)(?=[-+$€£]?\d)/u;
/** Values are often shown rounded, while their total is that of the exact ones. */
const ROUNDING = 0.001;
/** The total of a long table is at least this share of what its first rows suggest. A rising id stays far below. */
const LEAST_SHARE = 1 / 3;
const MAX_FOOTER_ROWS = 30;

export const FOOTER_SKIPPED = "skipped the totals or notes below the table";
export const FOOTER_PROBLEM =
  'the row looks like totals or a note below the table. Set `totals: "skip"` to leave such rows out, or `totals: "keep"` if they are data';

const isAmount = (cell: string): boolean => isNumber(cell.trim().replace(UNIT, "")) || OTHER_AMOUNT.test(cell);

/** A number as people write it, or else 0. A last comma is a decimal mark, unless three digits follow it. */
function amountOf(cell = ""): number {
  if (!isNumber(cell.trim().replace(UNIT, ""))) return 0;
  const digits = cell.replace(/[−(]/, "-").replace(/[^\d.,-]/g, "");
  const hasDecimalComma = /,(?:\d\d?|\d{4,})$/.test(digits);
  return Number(hasDecimalComma ? digits.replaceAll(".", "").replace(",", ".") : digits.replaceAll(",", "")) || 0;
}

/** A row that has one label at most, and otherwise amounts. */
interface Summary {
  readonly label: string;
  /** The columns of the amounts after the label. */
  readonly columns: readonly number[];
  /** Whether a number comes before the label, as R's row names do. */
  readonly isNumbered: boolean;
}

function summaryOf(cells: Cells): Summary | undefined {
  let [label, columns, isNumbered] = ["", [] as number[], false];
  for (const [column, text] of cells.entries()) {
    const cell = text.trim();
    if (isAmount(cell)) columns.push(column);
    else if (label !== "" && !isMissing(cell) && !FILLER.test(cell)) return undefined;
    else if (label === "" && cell !== "") [label, columns, isNumbered] = [cell, [], columns.length > 0];
  }
  return { label, columns, isNumbered };
}

/** Whether a row is a word such as "Total" and then only amounts, in cells of their own or after a colon. */
export function isTotals(cells: Cells): boolean {
  const summary = summaryOf(cells);
  if (!summary || summary.isNumbered) return false;
  const [label, amount] = summary.label.split(BEFORE_NUMBER);
  if (amount === undefined) return TOTAL.test(label) && cells.length > 1;
  return isAmount(amount) && (TOTAL.test(label) || (summary.label.includes(":") && MAYBE_TOTAL.test(label)));
}

/** Finds the footer of one table. */
export class FooterFinder {
  /** The rows of the sample that cannot be in a footer. Few tables need them. */
  private data: readonly SampleRow[] | undefined;
  private hasAmounts: boolean | undefined;

  /** `sample` is the table's first rows of data, and `isWhole` says that it has no others. */
  constructor(
    private readonly sample: readonly SampleRow[],
    private readonly width: number,
    private readonly isWhole: boolean,
  ) {}

  /** How many of the rows that end a table, on `lastLine`, are its footer. */
  lengthIn<Row>(rows: readonly Row[], cellsOf: (row: Row) => Cells, lastLine: number): number {
    let length = 0;
    for (let at = rows.length - 1, seen = 0; at >= 0 && seen < MAX_FOOTER_ROWS; at--) {
      const cells = cellsOf(rows[at]);
      if (isBlank(cells)) continue;
      if (!this.mayHold(cells)) break;
      if (this.startsWith(cells, lastLine)) length = rows.length - at;
      seen++;
    }
    return length;
  }

  /** Whether a row may be in the footer: totals, other statistics, or a note. */
  mayHold(cells: Cells): boolean {
    const summary = summaryOf(cells);
    if (this.width === 1) return summary?.label === "" ? summary.columns.length === 0 : isTotals(cells);
    if (FOOTNOTE.test(cells[0]) || isBlank(cells)) return true;
    // Any other text stands out only from rows that have amounts.
    if (!cells.some(isAmount))
      return (this.hasAmounts ??= this.sample.slice(0, 3).some((row) => row.cells.some(isAmount)));
    if (!summary?.columns.length) return false;
    const { label, columns } = summary;
    return label === "" ? columns[0] > 0 : MAYBE_TOTAL.test(label) || STATISTIC.test(label);
  }

  private startsWith(cells: Cells, lastLine: number): boolean {
    const { label = "", columns = [] } = summaryOf(cells) ?? {};
    const data = (this.data ??= this.sample.filter((row) => !this.mayHold(row.cells)));
    // Rows such as `sum,6` and `mean,2` with nothing above them are the table itself.
    if (data.length === 0) return false;
    if (isTotals(cells) || (FOOTNOTE.test(cells[0]) && cells.slice(1).join("").trim() === "")) return true;
    const shares = columns.map((column) => Math.abs(amountOf(cells[column])) / sumOf(data, column, this.isWhole));
    const isSum = (least: number) => (share: number) =>
      this.isWhole ? Math.abs(share - 1) <= ROUNDING : share >= least;
    if (label !== "") return MAYBE_TOTAL.test(label) && shares.some(isSum(1));
    const samplesInTable = (lastLine - data[0].line) / (data.at(-1)!.line - data[0].line + 1);
    return shares.length > 0 && shares.every(isSum(Math.max(1, samplesInTable * LEAST_SHARE)));
  }
}

/**
 * Without its sign, and NaN unless the column has several numbers. In part of a table, amounts that cancel out would
 * make any row look large, so there their signs are dropped first.
 */
function sumOf(rows: readonly SampleRow[], column: number, isWhole: boolean): number {
  const amounts = rows.map(({ cells }) => amountOf(cells[column])).filter((amount) => amount !== 0);
  const sum = amounts.reduce((sum, amount) => sum + (isWhole ? amount : Math.abs(amount)), 0);
  return (amounts.length > 1 && Math.abs(sum)) || NaN;
}
