import { parsePythonDict } from "./python-dict.js";

/** Stands for runs of spaces, no-break spaces and tabs. */
export const BLANKS = " ";

/** A spreadsheet's error value, such as `#N/A`, starts a row and not a comment. */
export const COMMENT = /^(?:#(?!N\/A\b|[A-Z/0]+[!?]\s+\S)|%|\/\/)/;
const TRAILING_COMMENT = /[ \t]#(?:\s.*)?$/s;
const PYTHON_DICT = /[\s,;|](\{(?:\}|['"].*))$/s;

/** The separator that a file's first row suggests. */
export function guessSeparator(line: string): string {
  const bare = line.replace(/"[^"]*"/g, "x");
  if (bare.includes("\t")) return BLANKS;
  const arrow = /^[^,;|]*?( (?:-+>|=>|--?|:|→) )/.exec(bare)?.[1];
  if (arrow) return arrow;
  // In `a b 0,5` the comma belongs to a value.
  if (/^[^\s,;|]+ +[^\s,;|]+ +[+-]?[\d.,]*\d$/.test(bare)) return BLANKS;
  return [";", "|", ","].find((separator) => bare.includes(separator)) ?? BLANKS;
}

export function findDictionary(line: string): RegExpExecArray | null {
  const trimmed = line.trimEnd();
  return trimmed.endsWith("}") ? PYTHON_DICT.exec(trimmed) : null;
}

/** Quotes and dictionaries may hold anything, so what looks like a comment counts only outside them. */
export function withoutComment(line: string): string {
  const first = line.search(TRAILING_COMMENT);
  if (first < 0) return line;
  const close = line.lastIndexOf("}") + 1;
  const dictionary = findDictionary(line.slice(0, close));
  const from = dictionary && dictionary.index < first && parsePythonDict(dictionary[1]) ? close : 0;
  const comment = TRAILING_COMMENT.exec(line.slice(from));
  return !comment || comment[0].includes('"') ? line : line.slice(0, from + comment.index);
}

/** The CSV parser takes a quote mark for text unless it is the first thing in its field. */
export function withoutBlanksBeforeQuotes(line: string, delimiter: string): string {
  return line.replace(/"[^"]*"| +/g, (match, at: number) => {
    const isPadding = match[0] === " " && line[at + match.length] === '"' && (at === 0 || line.endsWith(delimiter, at));
    return isPadding ? "" : match;
  });
}
