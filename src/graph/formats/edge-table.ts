import { preview } from "../../errors/message.js";
import type { FileError } from "../../text/file-error.js";
import type { Properties } from "../columns.js";
import type { Graph } from "../graph.js";
import type { Id } from "../ids.js";
import { type Cell, CellColumn } from "./cells.js";
import { DIRECTIONS } from "./directions.js";
import type { GraphImporter } from "./importer.js";
import { findColumn, findUsualEnds, isNumeric, plainName, propertyColumns } from "./header.js";
import { endsWithTotals, isTotalsRow, startsWithHeader, totalsProblem } from "./not-edges.js";
import { suspectId } from "./suspect-ids.js";
import { hasCellsPast, idOf, type Table } from "./table.js";

const DEFAULT_COLUMNS = ["source", "target", "weight"];

interface EdgeLayout {
  readonly names: readonly Cell[];
  readonly source: number;
  readonly target: number;
  readonly line: number | undefined;
}

/** Rows that are edges. */
export class EdgeTable implements Table {
  header: boolean | undefined;
  private layout: EdgeLayout | undefined;
  private columns: CellColumn[] | undefined;
  private direction = -1;
  /** The first row, if it was only guessed to be an edge and not a header. */
  private presumedEdge: Cell[] | undefined;
  private lastLine: number | undefined;

  constructor(
    private readonly importer: GraphImporter,
    /** CSV files usually have a header, and edge lists usually have none. */
    private readonly expectsHeader: boolean,
  ) {
    const { header, columns, source, target } = importer.options;
    this.header = header ?? (columns ? false : (source ?? target) === undefined ? undefined : true);
  }

  add(row: readonly Cell[], properties?: Properties): void {
    if (!this.layout) {
      if (this.takeHeader(row, properties)) return;
    } else if (this.presumedEdge && this.importer.builder.edgeCount === 1) this.checkSecondRow(row);
    const { importer } = this;
    const { names, source, target } = this.layout!;
    const columns = (this.columns ??= this.chooseColumns(row));
    if (hasCellsPast(row, names.length)) throw this.tooWide(row);
    if (row[source] === names[source] && row[target] === names[target]) this.checkRepeatedHeader(row[source]);
    this.lastLine = importer.line;
    const from = this.end(row, source);
    const to = this.end(row, target);
    for (const column of columns) column.set(importer.builder.edgeCount, row[column.position]);
    importer.addEdge(from, to, properties, this.direction < 0 ? undefined : this.directionOf(row[this.direction]));
  }

  finish(): void {
    for (const column of this.columns ?? []) this.importer.edgeColumns.set(column.key, column.finish());
    if (!this.importer.hasBanner && this.importer.vertexFile === undefined)
      this.importer.verify = (graph) => this.verify(graph);
  }

  /** Sets the layout from the first row, and returns whether that was a header. */
  private takeHeader(row: readonly Cell[], properties: Properties | undefined): boolean {
    const { importer } = this;
    const isHeader = this.header ?? findUsualEnds(row) !== undefined;
    if (this.header === undefined && !isHeader && row.length > 1 && !isNumeric(row[0]) && !isNumeric(row[1])) {
      if (this.expectsHeader || (row.length > 2 && plainName(row[2]) === "weight")) throw this.unclearHeader(row);
    }
    // No header has a dictionary, an arrow, or a weight after two words.
    const isEdge =
      properties || /^ .+ $/.test(importer.delimiter ?? "") || (isNumeric(row[2] ?? "") && !isNumeric(row[0]));
    if (this.header === undefined && !isHeader && !isEdge && !importer.hasBanner) this.presumedEdge = [...row];
    const names = importer.options.columns ?? (isHeader ? (importer.columnNames ?? [...row]) : DEFAULT_COLUMNS);
    const [source, target] = findUsualEnds(names) ?? [0, 1];
    const named = (name: string | undefined, usual: number): number =>
      name === undefined ? usual : findColumn(importer, names, name);
    this.layout = {
      names,
      line: importer.line,
      source: named(importer.options.source, source),
      target: named(importer.options.target, target),
    };
    if (this.layout.source === this.layout.target) {
      throw importer.error("BAD_HEADER", "both ends of an edge would come from one column. Set `source` and `target`");
    }
    return (this.header = isHeader);
  }

  /** Words above numbers, or above a header, are a header or a title themselves. */
  private checkSecondRow(second: readonly Cell[]): void {
    const first = this.presumedEdge!;
    if (isNumeric(first[0]) || isNumeric(first[1])) return;
    if ((isNumeric(second[0]) && isNumeric(second[1])) || findUsualEnds(second))
      throw this.unclearHeader(first, this.layout!.line);
  }

  private checkRepeatedHeader(name: Cell): void {
    const { builder, hasBanner } = this.importer;
    if (!this.header || hasBanner || builder.edgeCount === 0 || builder.has(name)) return;
    throw this.importer.error("BAD_ROW", "the row repeats the header, as when two files are joined. Remove it");
  }

  private verify(graph: Graph): void {
    const { importer, presumedEdge } = this;
    if (presumedEdge && startsWithHeader(graph, presumedEdge))
      throw this.unclearHeader(presumedEdge, this.layout!.line);
    const suspect = importer.options.types?.source === "string" ? undefined : suspectId(graph);
    if (suspect !== undefined) {
      importer.line = undefined;
      const advice = "Correct it, or give `source` the type string in `types` if it is a vertex of its own";
      throw importer.error("BAD_VALUE", `${suspect}. ${advice}`);
    }
    if (!endsWithTotals(graph, !this.header)) return;
    const { ids, sources, targets } = graph.structure;
    importer.line = this.lastLine;
    throw importer.error("BAD_ROW", totalsProblem([ids[sources.at(-1)!], ids[targets.at(-1)!]]));
  }

  private chooseColumns(first: readonly Cell[]): CellColumn[] {
    const { names, source, target, line } = this.layout!;
    this.direction = names.findIndex((name, at) => plainName(name) === "type" && DIRECTIONS.has(plainName(first[at])));
    const columns = propertyColumns(this.importer, names, [source, target, this.direction], line);
    return Array.from(
      columns,
      ([key, at]) => new CellColumn(this.importer, key, at, key === "weight" ? "number" : undefined),
    );
  }

  private end(row: readonly Cell[], position: number): Id {
    const { importer } = this;
    const cell = row[position];
    if (cell === undefined || cell === "") {
      if (isTotalsRow(row))
        throw importer.error("BAD_ROW", `${preview(row)} is a line of totals, not an edge. Remove it`);
      const advice =
        "Correct it, or set `delimiter` if fields are separated another way, or `skipLines` if it is a title";
      throw importer.error("BAD_ROW", `an edge needs two ends, but the row is ${preview(row)}. ${advice}`);
    }
    return idOf(cell);
  }

  private directionOf(cell: Cell = ""): boolean | undefined {
    const directed = DIRECTIONS.get(String(cell).toLowerCase()) ?? DIRECTIONS.get(plainName(cell));
    if (directed !== undefined || cell === "") return directed;
    throw this.importer.error("BAD_VALUE", `the type must be Directed or Undirected, but is ${preview(cell)}`);
  }

  private unclearHeader(row: readonly Cell[], line = this.importer.line): FileError {
    this.importer.line = line;
    const advice =
      "Name the columns of the two ends with `source` and `target`, or set `header: false` if it is an edge, or `skipLines` if it is a title";
    return this.importer.error("BAD_HEADER", `cannot tell whether ${preview(row)} is a header. ${advice}`);
  }

  private tooWide(row: readonly Cell[]): FileError {
    const { names } = this.layout!;
    const advice =
      names === DEFAULT_COLUMNS
        ? 'Name them with `columns`, or set `format: "adjacency"` if a line lists all neighbours, or `skipLines` if it is a title'
        : "Put quotes around a field that holds the separator";
    return this.importer.error(
      "BAD_ROW",
      `the row has ${row.length} fields for the columns ${names.join(", ")}. ${advice}`,
    );
  }
}
