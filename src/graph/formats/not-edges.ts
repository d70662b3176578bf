import { preview } from "../../errors/message.js";
import { FileError } from "../../text/file-error.js";
import { isUsualName } from "../../text/table-columns.js";
import { FOOTNOTE, isTotals } from "../../text/table-footer.js";
import type { Properties } from "../columns.js";
import type { Graph } from "../graph.js";
import type { Cell } from "./cells.js";
import { isNumeric } from "./header.js";
import type { GraphImporter } from "./importer.js";
import type { RowSink, Table } from "./table.js";

/* Tests for rows that would pass as edges and probably are not: a header, a line of totals, an adjacency matrix. */

const MATRIX_ROWS = 8;
/** What a column might be called. Addresses, paths and codes with several digits are not. */
const COLUMN_NAME = /^(?!.*\d\d)[\p{L}_][\p{L}\d_ ():#-]*$/u;
const WORD = /^\p{L}{3,}[:=]?$/u;

/** Passes rows on to a table, unless the first few are those of an adjacency matrix. */
export class MatrixGuard implements RowSink {
  private sample: Cell[][] | undefined;
  private firstLine: number | undefined;
  /** What the table threw at a row of the sample. It waits, since a matrix would be the better explanation. */
  private failure: FileError | undefined;

  constructor(
    private readonly table: Table,
    private readonly importer: GraphImporter,
  ) {
    if (importer.options.header !== false && !importer.options.columns) this.sample = [];
  }

  get header(): boolean | undefined {
    return this.table.header;
  }

  add(row: readonly Cell[], properties?: Properties): void {
    if (!this.sample) return this.table.add(row, properties);
    this.firstLine ??= this.importer.line;
    try {
      if (!this.failure) this.table.add(row, properties);
    } catch (error) {
      if (!(error instanceof FileError)) throw error;
      this.failure = error;
    }
    if (this.sample.push([...row]) === MATRIX_ROWS) this.check();
  }

  /** Call when the rows end, for whatever reason. */
  check(): void {
    const { sample, failure } = this;
    this.sample = this.failure = undefined;
    if (sample && !this.importer.hasBanner && (isBareMatrix(sample) || isLabelledMatrix(sample))) {
      const advice = "Save it with one edge a line, or set `header: false` if that is what its lines are";
      throw new FileError(
        "BAD_FORMAT",
        this.importer.file,
        this.firstLine,
        `this looks like an adjacency matrix. ${advice}`,
      );
    }
    if (failure) throw failure;
  }
}

function isBareMatrix(rows: Cell[][]): boolean {
  const width = rows[0]?.length;
  if (rows.length < 2 || rows.length !== Math.min(width, MATRIX_ROWS)) return false;
  if (!rows.every((row) => row.length === width && row.every(isNumeric))) return false;
  // As a matrix and as a list, this is the same graph.
  if (rows.join(" ") === "0,1 1,0") return false;
  const isSymmetric = rows.every(
    (row, at) => Number(row[at]) === 1 && rows.every((other, to) => row[to] === other[at]),
  );
  return (
    (width > 2 && isSymmetric) ||
    rows.every((row, at) => Number(row[at]) === 0) ||
    rows.flat().every((cell) => [0, 1].includes(Number(cell)))
  );
}

/** The first row ends with the names that the other rows start with. */
function isLabelledMatrix([heading, ...rows]: Cell[][]): boolean {
  const size = rows.length < 2 ? 0 : rows[0].length - 1;
  if (size < 2 || rows.length !== Math.min(size, MATRIX_ROWS - 1)) return false;
  const names = heading.slice(-size).map(String);
  // A small edge list such as `1 2 3`, `2 …`, `3 …` fits the pattern by chance.
  if (heading.length === size + 1 && size === 2 && heading.every(isNumeric)) return false;
  const isEntry = (cell: Cell): boolean => isNumeric(cell) || cell === "" || cell === "-";
  return rows.every(([name, ...cells], at) => String(name) === names[at] && cells.every(isEntry));
}

/** Whether the first row of an edge list, `row`, is more likely a header than the first edge of `graph`. */
export function startsWithHeader(graph: Graph, row: readonly Cell[]): boolean {
  const { sources, targets, ids } = graph.structure;
  if (graph.edgeCount < 2) return false;
  const [from, to] = [ids[sources[0]], ids[targets[0]]];
  if (typeof from === "number" && typeof to === "number") {
    // pandas numbers the columns that have no names.
    if (row.join() === "0,1,2")
      return graph.edgeCount > 3 && [sources[0], targets[0]].every((end) => isOnlyIn(graph, end, 0));
    // The numbers of vertices and of edges, as contest problems and many solvers have them.
    if (row.length !== 2 || to !== graph.edgeCount - 1) return false;
    const isWithin = (vertex: number): boolean => (ids[vertex] as number) <= from;
    return from > 2 && sources.subarray(1).every(isWithin) && targets.subarray(1).every(isWithin);
  }
  // R and Cypher put dots in names, but so do hosts and packages.
  const hasDottedIds = `${ids[sources[1]]}${ids[targets[1]]}`.includes(".");
  if (![from, to].every((id) => COLUMN_NAME.test(hasDottedIds ? String(id) : String(id).replaceAll(".", "_"))))
    return false;
  // A header's names occur in no other row. That says little if no id repeats, or if the next row's look alike (a1, a2).
  const stem = (vertex: number): string =>
    String(ids[vertex])
      .replace(/^\p{L}$/u, "a")
      .replace(/\d+/g, "0");
  const isSeries = stem(sources[0]) === stem(sources[1]) && stem(targets[0]) === stem(targets[1]);
  if (isSeries || !isOnlyIn(graph, sources[0], 0) || !isOnlyIn(graph, targets[0], 0)) return false;
  // One row below it is too little to show that it is an edge like the others.
  if (graph.edgeCount === 2) return WORD.test(String(from)) && WORD.test(String(to));
  return (
    [from, to].some((name) => isUsualName(String(name))) ||
    graph.vertexCount < 2 * graph.edgeCount ||
    !COLUMN_NAME.test(String(ids[sources[1]])) ||
    !COLUMN_NAME.test(String(ids[targets[1]]))
  );
}

/** Whether the last edge of `graph` is more likely a line of totals or a note. With `suspectWords`, any word among numbers is one. */
export function endsWithTotals(graph: Graph, suspectWords: boolean): boolean {
  const { sources, targets, ids } = graph.structure;
  const last = graph.edgeCount - 1;
  if (last < 1) return false;
  const ends = [sources[last], targets[last]];
  const words = ends.filter((vertex) => typeof ids[vertex] === "string");
  if (words.length === 0 || !words.every((vertex) => isOnlyIn(graph, vertex, last))) return false;
  const row = ends.map((vertex) => ids[vertex]);
  if (isTotalsRow(row) || (FOOTNOTE.test(row.join(" ")) && /^\(|:(?: |$)/.test(String(row[0])))) return true;
  if (!suspectWords || last < 2 || !words.every((vertex) => WORD.test(ids[vertex] as string))) return false;
  return Array.prototype.every.call(ids, (id, vertex) => typeof id === "number" || words.includes(vertex));
}

export function isTotalsRow(row: readonly Cell[]): boolean {
  const words = [...new Set(row.filter((cell) => !isNumeric(cell) && cell !== "-"))].join(" ").trim();
  return isTotals([words.endsWith(":") ? `${words} 0` : words, "0"]);
}

export function totalsProblem(row: readonly Cell[]): string {
  return `${preview(row)} looks like a line of totals, or a note. Remove it, or move it up if it is data`;
}

function isOnlyIn({ structure: { sources, targets } }: Graph, vertex: number, edge: number): boolean {
  return [sources, targets].every(
    (ends) => !ends.subarray(0, edge).includes(vertex) && !ends.includes(vertex, edge + 1),
  );
}
