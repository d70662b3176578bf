/** What makes a spreadsheet treat a cell as a formula, full-width forms included. Some trim the cell first. */
const FORMULA = /^(?:[\t\r]|\s*[=+\-@＝＋－＠])/;
/** A sign before a number, an amount or a phone number. With no name in it, it can call nothing. */
const HARMLESS = /^ *[+-](?:[\d ().,/%$€£¥-]*(?:(?<=[\d.])e[+-]?\d+|(?<=\d) ?(?:x|ext\.?) ?\d+)?|Infinity)$/i;
const NEEDS_QUOTES = /["\r\n]|^\ufeff/;

/** Writes text as one CSV field. Text that a spreadsheet would run gets a leading apostrophe. */
export function csvField(text: string, delimiter = ",", escapeFormulas = true): string {
  if (escapeFormulas && FORMULA.test(text) && !HARMLESS.test(text)) text = `'${text}`;
  return text.includes(delimiter) || NEEDS_QUOTES.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
}
