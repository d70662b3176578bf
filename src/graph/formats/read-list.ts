import { preview } from "../../errors/message.js";
import { parseRecords } from "../../formats/csv-parser.js";
import type { Properties } from "../columns.js";
import type { Cell } from "./cells.js";
import type { Draft, Text } from "./draft.js";
import { isNumeric } from "./header.js";
import { parsePythonDict } from "./python-dict.js";
import type { RowLayout } from "./read-csv.js";
import type { Table } from "./tables.js";

const [TAB, LF, CR, SPACE, QUOTE, HASH, PERCENT, SLASH, ZERO, BRACE] = Array.from('\t\n\r "#%/0{', (mark) =>
  mark.charCodeAt(0),
);
/** Every integer of this many digits is exact in a number. */
const EXACT_DIGITS = 15;
/** Stands for runs of spaces and tabs. */
const BLANKS = " ";

export const COMMENT = /^(?:[#%]|\/\/)/;
const LINE = /[^\r\n]*/y;
/** How SNAP's files, KONECT's and our own start. */
const DIRECTION_COMMENT = /^(?:#\s*(un)?directed graph\b|%\s*(?:(sym)|asym)\s)/i;
const TRAILING_COMMENT = /[ \t]#(?:\s.*)?$/s;
const PYTHON_DICT = /[\s,;|](\{(?:\}|['"].*))$/s;

/** The separator that a file's first row suggests. */
function guessSeparator(line: string): string {
  const bare = line.replace(/"[^"]*"/g, "x");
  if (bare.includes("\t")) return BLANKS;
  const arrow = /^[^,;|]*?( (?:-+>|=>|--?|:|→) )/.exec(bare)?.[1];
  if (arrow) return arrow;
  // In `1 2 0,5` the comma belongs to a value.
  if (/^[^\s,;|]+ +[^\s,;|]+ +[\d+-][\d.,]*$/.test(bare) && bare.split(" ", 2).every(isNumeric)) return BLANKS;
  return [";", "|", ","].find((separator) => bare.includes(separator)) ?? BLANKS;
}

/** Cuts the lines of an edge list, an adjacency list or a list of vertices into cells. */
class ListReader {
  private line = 0;
  private readonly row: Cell[] = [];
  /** Whether a row has been seen, so that the separator is settled and comments no longer describe the file. */
  private started = false;

  constructor(
    private readonly draft: Draft,
    private readonly table: Table,
    private readonly layout: RowLayout,
  ) {
    draft.delimiter = layout.delimiter;
  }

  read(text: string): void {
    for (let start = 0; start < text.length;) {
      this.draft.line = ++this.line;
      let end = this.started && this.draft.delimiter === BLANKS ? this.readPlainLine(text, start) : -1;
      if (end < 0) {
        LINE.lastIndex = start;
        const [line] = LINE.exec(text)!;
        if (this.line > (this.layout.skipLines ?? 0)) this.readAnyLine(line);
        end = start + line.length;
      }
      start = end + (text.charCodeAt(end) === CR && text.charCodeAt(end + 1) === LF ? 2 : 1);
    }
  }

  /**
   * The usual line: bare words between spaces, or between single tabs. Integers are read without making a string.
   * Returns the line's end, or -1 if it needs {@link readAnyLine}.
   */
  private readPlainLine(text: string, start: number): number {
    const { row } = this;
    let width = 0;
    let gap = 0;
    for (let at = start; ; at++) {
      const from = at;
      const first = text.charCodeAt(at);
      if (first === QUOTE || first === HASH || first === PERCENT || first === SLASH || first === BRACE) return -1;
      let code = first;
      let value = 0;
      for (; code >= ZERO && code <= ZERO + 9; code = text.charCodeAt(++at)) value = value * 10 + (code - ZERO);
      const digits = at - from;
      while (code > SPACE) code = text.charCodeAt(++at);
      if (at === from) return -1;
      const isInteger = digits === at - from && digits <= EXACT_DIGITS && (first !== ZERO || digits === 1);
      row[width++] = isInteger ? value : text.slice(from, at);
      if (code === LF || code === CR || at === text.length) {
        if (row.length !== width) row.length = width;
        this.table.add(row);
        return at;
      }
      if ((code !== SPACE && code !== TAB) || (gap !== 0 && code !== gap)) return -1;
      gap = code;
    }
  }

  private readAnyLine(line: string): void {
    const trimmed = line.trim();
    if (COMMENT.test(trimmed)) return this.readComment(trimmed);
    // Quotes may hold anything, so what looks like a comment counts only after the last of them.
    const comment = TRAILING_COMMENT.exec(line);
    if (comment && !comment[0].includes('"')) line = line.slice(0, comment.index);
    const dictionary = line.trimEnd().endsWith("}") ? PYTHON_DICT.exec(line.trimEnd()) : null;
    if (dictionary) line = line.slice(0, dictionary.index);
    if (!this.started && /^[\s,;|]*$/.test(line)) return;
    this.started = true;
    const cells = this.split(line, (this.draft.delimiter ??= guessSeparator(line.trim())));
    if (cells.some((cell) => cell !== ""))
      this.table.add(cells, dictionary ? this.propertiesIn(dictionary[1]) : undefined);
  }

  private readComment(comment: string): void {
    const match = this.started ? null : DIRECTION_COMMENT.exec(comment);
    if (!match) return;
    this.draft.directed = (match[1] ?? match[2]) === undefined;
    this.table.untitled = true;
  }

  private split(line: string, separator: string): string[] {
    if (separator !== BLANKS) return this.fields(line, separator);
    const trimmed = line.trim();
    const words = trimmed.split(/[ \t]+/);
    // Under a header each tab ends a cell, even an empty one. Elsewhere tabs may be there to align.
    if (this.table.header && line.includes("\t")) return this.fields(line, "\t");
    if (words.every(isNumeric)) return words;
    // Tabs come first, so that names may hold spaces.
    return this.fields(trimmed, trimmed.includes("\t") ? "\t" : " ").filter((cell) => cell !== "");
  }

  private fields(line: string, delimiter: string): string[] {
    const record = line.includes('"')
      ? parseRecords(`${line}\n`, { delimiter, newline: "\n", quotes: true }).records.at(0)
      : line.split(delimiter);
    if (record) return record.map((field) => field.trim());
    throw this.draft.error(
      "BAD_ROW",
      `the quotes in ${preview(line)} do not match. Double a quote that is inside a field`,
    );
  }

  private propertiesIn(dictionary: string): Properties {
    const properties = parsePythonDict(dictionary);
    if (properties) return properties;
    throw this.draft.error(
      "BAD_VALUE",
      `cannot read the properties ${preview(dictionary)}. Save the graph as GraphML or JSON`,
    );
  }
}

/** Gives `table` every row of a list, without comments and empty lines. */
export async function readListRows(text: Text, draft: Draft, table: Table, layout: RowLayout): Promise<void> {
  const reader = new ListReader(draft, table, layout);
  for await (const piece of text) reader.read(piece);
}
