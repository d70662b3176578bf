/** What makes a spreadsheet treat a cell as a formula, full-width forms included. Some trim the cell first. */
const FORMULA = /^(?:[\t\r]|\s*[=+\-@＝＋－＠])/;
/** A sign before a number, an amount or a phone number. With no name in it, it can call nothing. */
const HARMLESS = /^ *[+-](?:[\d ().,/%$€£¥-]*(?:(?<=[\d.])e[+-]?\d+|(?<=\d) ?(?:x|ext\.?) ?\d+)?|Infinity)$/i;
/** A reader could take a value's own single quotes for quoting. */
const NEEDS_QUOTES = /["\r\n]|^\ufeff|^'[^'].*'$/;
const APOSTROPHE = 0x27;

/** How many apostrophes come before a formula, or -1 if what follows them is none. */
function apostrophesBeforeFormula(text: string): number {
  // Most text is settled by its first character, which spares the patterns.
  const first = text === "" ? 0x30 : text.charCodeAt(0);
  if ((first >= 0x30 && first <= 0x39) || (first > 0x40 && first < 0xa0) || (first > 0x3000 && first < 0xfeff))
    return -1;
  let count = 0;
  while (count < text.length && text.charCodeAt(count) === APOSTROPHE) count++;
  const rest = text.slice(count);
  return FORMULA.test(rest) && !HARMLESS.test(rest) ? count : -1;
}

/**
 * Puts an apostrophe before text that a spreadsheet would run. Such text that has apostrophes already gets one more,
 * so that {@link unguardFormula} can undo this. Text in single quotes, such as `'@home'`, is what other programs'
 * files most often have in this form. It stays as it is both ways, and so `@home'` needs two.
 */
function guardFormula(text: string): string {
  const count = apostrophesBeforeFormula(text);
  if (count < 0) return text;
  if (count > 1 || !text.endsWith("'")) return `'${text}`;
  return count === 1 ? text : `''${text}`;
}

/** Takes off what {@link guardFormula} put on. Any other apostrophe, as in `'tis`, `'007` or `'-5`, stays. */
export function unguardFormula(text: string): string {
  const count = text.startsWith("'") ? apostrophesBeforeFormula(text) : -1;
  if (count < 0) return text;
  if (count > 2 || !text.endsWith("'")) return text.slice(1);
  return count === 1 ? text : text.slice(2);
}

/** Writes text as one CSV field. */
export function csvField(text: string, delimiter = ",", escapeFormulas = true): string {
  if (escapeFormulas) text = guardFormula(text);
  // A part of a longer delimiter is enough: `a:` and `::` would run together.
  const separates =
    delimiter.length === 1 ? text.includes(delimiter) : [...delimiter].some((part) => text.includes(part));
  return separates || NEEDS_QUOTES.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
}
