import { FileError } from "./file-error.js";
import {
  cannotBeNames,
  hasPeriods,
  holdsUnits,
  isUsualName,
  isValue,
  isWord,
  looksLikeData,
  namesAboveValues,
  recursBelow,
  valueColumns,
  type SampleRow,
} from "./table-columns.js";
import { mostCommon } from "./table-rows.js";

const COMMENT = /^\s*(?:#|\/\/|% )/;
/** More rows than this above a table are not a title. */
const MAX_TITLE_ROWS = 30;

/** Finds the table's first row below any title and comments, and says what it holds. */
export function findHeader(
  file: string,
  sample: readonly SampleRow[],
  seeksTitle: boolean,
  hasHeader: boolean,
): { index: number; holds: "names" | "data" | "either" } {
  let index = seeksTitle ? belowSparseRows(file, sample, belowComments(sample)) : 0;
  if (seeksTitle && hasHeader) {
    index = belowWideTitle(file, sample, belowListTitle(file, sample, index));
    const rival = hasIdentifiersBelow(sample, index) ? sample[index + 1] : usualNamesBelow(sample, index);
    if (rival) throw ambiguous(file, sample[index], rival);
  }
  return { index, holds: !looksLikeData(sample, index) ? "names" : cannotBeNames(sample, index) ? "data" : "either" };
}

const filled = ({ cells }: SampleRow): number => cells.filter((cell) => cell.trim() !== "").length;

/** Comments are skipped, but the last one is the header if it has the table's width and no other header follows. */
function belowComments(sample: readonly SampleRow[]): number {
  const first = sample.findIndex((row) => !COMMENT.test(row.cells[0]) || (row.quoted && filled(row) > 1));
  if (first <= 0) return 0;
  const [last, next] = [sample[first - 1], sample[first]];
  const hasSpaceAfterMark = /^\s*\S+ /.test(last.cells[0]);
  // Values can start with a hash too, as colours and tags do.
  const startsWithTag = (row: SampleRow): boolean => /^#\S/.test(row.cells[0]);
  if (!hasSpaceAfterMark && sample.slice(first).some(startsWithTag)) return 0;
  if (next.cells.length === 1 && last.cells.length === 1) return hasSpaceAfterMark ? first : first - 1;
  if (filled(last) < Math.max(2, filled(next)) || last.cells.length > next.cells.length) return first;
  if (namesAboveValues(sample, first) > 0) return first;
  if (!hasSpaceAfterMark) {
    const areRows = sample.slice(0, first).every((row) => startsWithTag(row) && filled(row) === filled(last));
    return areRows ? 0 : first - 1;
  }
  const recurs = next.cells.some((_, at) => recursBelow(sample, first, at));
  const isSentence = last.cells.slice(1).some((cell) => cell.startsWith(" "));
  return recurs || next.cells.some(isValue) || !(isSentence || next.cells.some(isUsualName)) ? first - 1 : first;
}

/** The first row from `start` on that has about as many values as those lower down, or else `start`. */
function firstFullRow(sample: readonly SampleRow[], start: number): number {
  const lowerHalf = sample.slice((start + sample.length) >> 1);
  const usualFilled = mostCommon(lowerHalf.map(filled));
  const usualWidth = mostCommon(lowerHalf.map((row) => row.cells.length));
  const isFull = (row: SampleRow): boolean =>
    filled(row) > Math.max(1, usualFilled / 2) && (filled(row) >= usualFilled || row.cells.length >= usualWidth - 1);
  return start + Math.max(0, sample.slice(start, start + MAX_TITLE_ROWS).findIndex(isFull));
}

/** A title has text in fewer cells than the header below it: in one, or in at most half as many. */
function belowSparseRows(file: string, sample: readonly SampleRow[], start: number): number {
  const index = firstFullRow(sample, start);
  if (index === start) return start;
  const [titles, row] = [sample.slice(start, index), sample[index]];
  const isNamed = namesAboveValues(sample, index) > 0;
  if (!isNamed && isSparseHeader(sample, index - 1)) return index - 1;
  const areSparse = titles.every((title) => filled(title) <= Math.max(1, filled(row) / 2));
  const areNarrow = titles.every((title) => title.cells.length < row.cells.length);
  if (!(areSparse || (isNamed && areNarrow)) || index === sample.length - 1) return start;
  // A word or two above rows of text may as well name a column whose values have delimiters in them.
  const [first] = titles;
  const mayBeName = first.cells.length === 1 && titles.every((_, at) => !hasGapBelow(sample, start + at));
  const hasUsualNames = row.cells.filter(isUsualName).length * 2 >= row.cells.length;
  const isClear = standsOut(sample, start) && (/\d|\S \S+ \S/.test(first.cells[0]) || hasUsualNames);
  if (mayBeName && !isClear && !isNamed && !looksLikeData(sample, index)) throw ambiguous(file, first, row);
  return index;
}

/** Whether a row that names few columns is the header all the same, since data follows it directly. */
function isSparseHeader(sample: readonly SampleRow[], index: number): boolean {
  const [{ cells }, { cells: next }] = sample.slice(index, index + 2);
  // The header of two columns may name only one: the second, or the first in a way that no title is written.
  if (cells.length === 2 && next.length === 2 && /^[a-z_]*$/.test(cells[0])) return true;
  if (cells.length === next.length && isUsualName(cells[0]) && !next.some(isUsualName)) return true;
  if (!next.some(isValue) || cells.length < Math.max(2, next.length - 1)) return false;
  return looksLikeData(sample, index + 1) || valueColumns(sample, index + 1).length > 0;
}

/** Above a single column, a title shows only by being several words with an empty row after them. */
function belowListTitle(file: string, sample: readonly SampleRow[], start: number): number {
  const [title, next, ...below] = sample.slice(start);
  if (below.length === 0 || !/\S \S/.test(title.cells[0]) || sample.some((row) => filled(row) > 1)) return start;
  // Python and spreadsheets write an empty row of one cell as "".
  const index = filled(next) === 0 ? start + 2 : start + 1;
  if (index + 1 >= sample.length || !isWord(sample[index].cells[0])) return start;
  if (index === start + 1 && !hasGapBelow(sample, start)) return start;
  if (namesAboveValues(sample, index) > 0) return index;
  throw ambiguous(file, title, sample[index]);
}

/** Whether an empty line follows a row. It does not count in a file that has one after every row. */
function hasGapBelow(sample: readonly SampleRow[], index: number): boolean {
  const [{ cells, line }, next, third = next] = sample.slice(index, index + 3);
  return next.line > line + cells.join().split(/\r\n?|\n/).length + Math.max(0, third.line - next.line - 1);
}

/** Whether a row is set off by an empty line, or reads as prose or a label would. */
function standsOut(sample: readonly SampleRow[], index: number): boolean {
  const [{ cells }, next] = sample.slice(index, index + 2);
  const spaced = (row: readonly string[]): boolean => row.slice(1).some((cell) => /^ \S/.test(cell));
  if (hasGapBelow(sample, index) || (spaced(cells) && !spaced(next.cells))) return true;
  return cells.length === 1 ? !spaced(next.cells) && /^[A-Z]|\s/.test(cells[0]) : cells[0].endsWith(":");
}

/** A title as wide as the table, or a row that groups columns, shows by the names below it, above columns of values. */
function belowWideTitle(file: string, sample: readonly SampleRow[], start: number): number {
  const hasValue = (row: SampleRow): boolean => row.cells.some(isValue);
  const mayBeNames = (row: SampleRow, at: number): boolean =>
    at > start && at + 1 < sample.length && hasValue(sample[at + 1]) && (!hasValue(row) || hasPeriods(sample, at));
  const index = sample.slice(0, start + MAX_TITLE_ROWS).findIndex(mayBeNames);
  const typed = index < 0 ? [] : valueColumns(sample, index + 1);
  if (typed.length === 0 || namesAboveValues(sample, index) < typed.length * 0.6) {
    return sample.length > start + 2 && sample[start].cells.length > 1 && isProse(sample, start) ? start + 1 : start;
  }
  const [names, last, above] = [sample[index], sample[index - 1], sample.slice(start, index)];
  const width = names.cells.length;
  // Below the same header, it is the start of a second file.
  if (filled(names) < 2 || width !== sample[index + 1].cells.length) return start;
  if (holdsUnits(sample, index) || above.some((row) => row.cells.join() === names.cells.join())) return start;
  const hasGaps = (row: SampleRow): boolean => row.cells.slice(1, typed.at(-1)! + 1).includes("");
  const isTitle = (row: SampleRow, at: number): boolean =>
    row.cells.length !== width ||
    standsOut(sample, start + at) ||
    (typed.length > 1 && (hasGaps(row) || (at === 0 && hasValue(row))));
  if (above.every(isTitle)) return index;
  // It may as well be a row of units, or of data with words for numbers.
  const titled = last.cells.some((cell) => isValue(cell) || /\d{4}|\S+ \S+ \S/.test(cell));
  const grouping = last.cells.every((cell) => /^(?:\p{Lu}|$)/u.test(cell)) && !/\d/.test(names.cells[typed[0]]);
  const isNames = names.cells.every((cell) => /^\s*\p{L}/u.test(cell)) || hasPeriods(sample, index);
  if (above.length === 1 && (titled || grouping || typed.length > 1) && isNames) throw ambiguous(file, last, names);
  return start;
}

/** Whether a row is a sentence that happens to have delimiters in it. */
function isProse(sample: readonly SampleRow[], index: number): boolean {
  const [row, ...below] = sample.slice(index, index + 6);
  const spaced = ({ cells }: SampleRow): boolean => cells.slice(1).every((cell) => cell.startsWith(" "));
  const width = below[0].cells.length;
  if (looksLikeData(sample, index + 1) || below[0].cells.some(isValue)) return false;
  return (
    spaced(row) && !below.some(spaced) && (row.cells.length !== width || row.cells.some((cell) => /\d/.test(cell)))
  );
}

/** Whether the next row is names such as `unit_price`, unlike this one and unlike the rows below it. */
function hasIdentifiersBelow(sample: readonly SampleRow[], index: number): boolean {
  const [row, next, ...below] = sample.slice(index, index + 10);
  const isName = (cell = ""): boolean => /^[a-z][a-z\d_]+$/.test(cell) && isWord(cell);
  if (below.length < 2 || next.cells.length < 2 || !next.cells.every(isName) || row.cells.some(isName)) return false;
  return (
    /^[A-Z]/.test(row.cells[0]) && next.cells.some((_, at) => !below.some(({ cells }) => /^[a-z]|^$/.test(cells[at])))
  );
}

/** The one row soon after this one that has mostly the usual names of columns, if this one has none of them. */
function usualNamesBelow(sample: readonly SampleRow[], index: number): SampleRow | undefined {
  const share = ({ cells }: SampleRow): number =>
    new Set(cells.filter(isUsualName).map((cell) => cell.toLowerCase())).size / cells.length;
  if (share(sample[index]) > 0) return undefined;
  const [found, another] = sample.slice(index + 1, index + 20).filter((row) => share(row) > 0.5);
  const isEarly = sample
    .slice(index + 1, -1)
    .slice(0, 5)
    .includes(found);
  return isEarly && !another ? found : undefined;
}

function ambiguous(file: string, title: SampleRow, header: SampleRow): FileError {
  const ofOneColumn =
    title.cells.length === 1 && header.cells.length > 1 ? '. For a file of one column, also set `delimiter: ","`' : "";
  const problem = `this may be a title, with the header on line ${header.line}. Set \`skipLines: ${header.line - 1}\` to skip it, or \`skipLines: ${title.line - 1}\` if this is the header${ofOneColumn}`;
  return new FileError("BAD_HEADER", file, title.line, problem);
}
