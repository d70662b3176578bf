import { preview } from "../../errors/message.js";
import { splitRow } from "../../text/csv-parser.js";
import { SEPARATOR_LINE } from "../../text/csv-table.js";
import type { Properties } from "../columns.js";
import type { Cell } from "./cells.js";
import type { GraphImporter, Text } from "./importer.js";
import { isNumeric } from "./header.js";
import {
  BLANKS,
  COMMENT,
  findDictionary,
  guessSeparator,
  withoutBlanksBeforeQuotes,
  withoutComment,
} from "./list-syntax.js";
import { parsePythonDict } from "./python-dict.js";
import type { RowLayout } from "./read-csv.js";
import type { RowSink } from "./table.js";

const [TAB, LF, CR, SPACE, QUOTE, HASH, PERCENT, SLASH, ZERO, BRACE, NO_BREAK_SPACE] = Array.from(
  '\t\n\r "#%/0{\u00a0',
  (mark) => mark.charCodeAt(0),
);
/** Every integer of this many digits is exact in a number. */
const EXACT_DIGITS = 15;
const LINE = /[^\r\n]*/y;
/** How SNAP's files, KONECT's and our own start. */
const DIRECTION_COMMENT = /^(?:#\s*(un)?directed graph\b|%\s*(?:(sym)|asym)\s)/i;

/** Cuts the lines of an edge list, an adjacency list or a list of vertices into cells. */
class ListReader {
  private line = 0;
  private readonly row: Cell[] = [];
  /** Whether a row has been seen, so that the separator is settled and comments no longer describe the file. */
  private started = false;
  /** Whether the first row has a tab between its cells. */
  private hasTabs = false;
  /** The code of the separator, once that is settled and if {@link readPlainLine} can take it. */
  private plainSeparator: number | undefined;

  constructor(
    private readonly importer: GraphImporter,
    private readonly table: RowSink,
    private readonly layout: RowLayout,
  ) {
    importer.delimiter = layout.delimiter;
  }

  read(text: string): void {
    for (let start = 0; start < text.length;) {
      this.importer.line = ++this.line;
      let end = this.plainSeparator === undefined ? -1 : this.readPlainLine(text, start, this.plainSeparator);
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
   * The usual line: bare words with one separator, or one kind of blank, between them. Integers are read without
   * making a string. Returns the line's end, or -1 if it needs {@link readAnyLine}.
   */
  private readPlainLine(text: string, start: number, separator: number): number {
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
      while (code > SPACE && code !== separator && code !== NO_BREAK_SPACE) code = text.charCodeAt(++at);
      if (at === from) return -1;
      const isInteger = digits === at - from && digits <= EXACT_DIGITS && (first !== ZERO || digits === 1);
      const cell = (row[width++] = isInteger ? value : text.slice(from, at).trim());
      if (cell === "") return -1;
      if (code === LF || code === CR || at === text.length) {
        if (row.length !== width) row.length = width;
        this.table.add(row);
        return at;
      }
      if ((code !== separator && (separator !== SPACE || code !== TAB)) || (gap !== 0 && code !== gap)) return -1;
      gap = code;
    }
  }

  private readAnyLine(line: string): void {
    const trimmed = line.trim();
    if (COMMENT.test(trimmed)) return this.readComment(trimmed);
    if (this.line === 1 && SEPARATOR_LINE.test(`${line}\n`)) return;
    line = withoutComment(line);
    const dictionary = findDictionary(line);
    if (dictionary) line = line.slice(0, dictionary.index);
    if (!this.started && /^[\s,;|]*$/.test(line)) return;
    if (!this.started) this.hasTabs = line.trim().includes("\t");
    this.started = true;
    const separator = (this.importer.delimiter ??= guessSeparator(line.trim()));
    if (/^[ \t,;|]$/.test(separator)) this.plainSeparator = separator.charCodeAt(0);
    const cells = this.split(line, separator);
    if (cells.some((cell) => cell !== ""))
      this.table.add(cells, dictionary ? this.propertiesIn(dictionary[1]) : undefined);
  }

  private readComment(comment: string): void {
    const match = this.started ? null : DIRECTION_COMMENT.exec(comment);
    if (!match) return;
    this.importer.directed = (match[1] ?? match[2]) === undefined;
    this.importer.hasBanner = true;
  }

  private split(line: string, separator: string): string[] {
    if (separator !== BLANKS) return this.fields(line, separator);
    const trimmed = line.trim();
    const words = trimmed.split(/[ \t\u00a0]+/);
    // Under a header each tab ends a cell, even an empty one. Elsewhere tabs may be there to align.
    if (this.table.header && line.includes("\t")) return this.fields(line, "\t");
    if (words.every(isNumeric)) return words;
    // Where tabs separate, names may hold spaces. Elsewhere a tab is a blank like any other.
    const byTabs = this.hasTabs && trimmed.includes("\t");
    const cells = byTabs
      ? this.fields(trimmed, "\t")
      : this.fields(
          trimmed.replace(/("[^"]*")|[\t\u00a0]/g, (_, quoted?: string) => quoted ?? " "),
          " ",
        );
    return cells.filter((cell) => cell !== "");
  }

  private fields(line: string, delimiter: string): string[] {
    const record = line.includes('"')
      ? splitRow(withoutBlanksBeforeQuotes(line, delimiter), delimiter)
      : line.split(delimiter);
    if (record) return record.map((field) => field.trim());
    throw this.importer.error(
      "BAD_ROW",
      `the quotes in ${preview(line)} do not match. Double a quote that is inside a field`,
    );
  }

  private propertiesIn(dictionary: string): Properties {
    const properties = parsePythonDict(dictionary);
    if (properties) return properties;
    throw this.importer.error(
      "BAD_VALUE",
      `cannot read the properties ${preview(dictionary)}. Save the graph as GraphML or JSON`,
    );
  }
}

/** Gives `table` every row of a list, without comments and empty lines. */
export async function readListRows(
  text: Text,
  importer: GraphImporter,
  table: RowSink,
  layout: RowLayout,
): Promise<void> {
  const reader = new ListReader(importer, table, layout);
  for await (const piece of text) reader.read(piece);
}
