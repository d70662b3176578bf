import { preview } from "../../errors/message.js";
import { FileError } from "../../text/file-error.js";
import type { Cell } from "./cells.js";
import type { GraphImporter } from "./importer.js";
import { parseNumber } from "./values.js";

/** What the columns of an edge's ends are called, as {@link plainName} gives them. The first pair that fits wins. */
const END_NAMES = [
  "source target",
  "from to",
  "src dst",
  "src dest",
  "src tgt",
  "source destination",
  "source dest",
  "origin destination",
  "parent child",
  "node1 node2",
  "vertex1 vertex2",
  "id1 id2",
  "start end",
].map((pair) => pair.split(" "));
const END_SUFFIXES = ["", "id", "node", "nodeid", "vertex"];
const ID_NAMES = ["id", "vertexid", "nodeid", "vertex", "node", "key", "name"];

/** A column's name without what varies in writing it: `:START_ID` and `Start id` are both `startid`. */
export function plainName(name: Cell): string {
  return String(name)
    .normalize("NFKC")
    .toLowerCase()
    .replace(/[\s_.:#%-]/g, "");
}

export function isNumeric(cell: Cell | undefined): boolean {
  return typeof cell === "number" || (cell !== undefined && parseNumber(cell) !== undefined);
}

/** Where the two ends are, if the row names them in a usual way. */
export function findUsualEnds(row: readonly Cell[]): [source: number, target: number] | undefined {
  const names = row.map(plainName);
  for (const pair of END_NAMES) {
    for (const suffix of END_SUFFIXES) {
      const [source, target] = pair.map((name) => names.indexOf(name + suffix));
      if (source >= 0 && target >= 0) return [source, target];
    }
  }
  return undefined;
}

export function findUsualId(row: readonly Cell[]): number | undefined {
  const names = row.map(plainName);
  return ID_NAMES.map((name) => names.indexOf(name)).find((position) => position >= 0);
}

/** Where the column is that an option names. */
export function findColumn(importer: GraphImporter, row: readonly Cell[], name: string): number {
  const position = row.includes(name) ? row.indexOf(name) : row.map(plainName).indexOf(plainName(name));
  if (position >= 0) return position;
  throw importer.error("BAD_HEADER", `there is no column ${preview(name)}, only ${row.map(preview).join(", ")}`);
}

/** The property that each column outside `taken` becomes, with its position. */
export function propertyColumns(
  importer: GraphImporter,
  row: readonly Cell[],
  taken: number[],
  line = importer.line,
): Map<string, number> {
  const columns = new Map<string, number>();
  row.forEach((cell, position) => {
    if (taken.includes(position)) return;
    const name = String(cell) || `column_${position + 1}`;
    // Algorithms and other formats know these two in lower case.
    const lower = name.toLowerCase();
    const key = (lower === "weight" || lower === "label") && !row.includes(lower) ? lower : name;
    if (columns.has(key))
      throw new FileError("BAD_HEADER", importer.file, line, `two columns are called ${preview(key)}. Rename one`);
    columns.set(key, position);
  });
  return columns;
}
