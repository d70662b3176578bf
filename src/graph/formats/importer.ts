import { preview } from "../../errors/message.js";
import { FileError, type FileErrorCode } from "../../text/file-error.js";
import { GraphBuilder } from "../builder.js";
import { type Column, ColumnBuilder, type Properties, sealColumn } from "../columns.js";
import { GraphError } from "../errors.js";
import { Graph } from "../graph.js";
import { IdIndex } from "../id-index.js";
import type { Id } from "../ids.js";
import { DeclaredVertices } from "./declared-vertices.js";
import { withReversedEdges } from "./directions.js";
import type { ReadGraphOptions } from "./options.js";
import { TYPE_KEY, valueText } from "./values.js";

/** A file's text, in pieces of whole lines. */
export type Text = AsyncIterable<string>;

/**
 * Builds a graph from a file, and knows the line that is being read. It holds the rules that all formats
 * share: a vertex is declared once, a file that declares vertices declares them all, and edges may differ in direction.
 */
export class GraphImporter {
  file = "";
  line: number | undefined;
  /** The file that listed all vertices beforehand, if there was one. */
  vertexFile: string | undefined;
  /** What separates the fields of the table being read. */
  delimiter: string | undefined;
  /** What the CSV reader calls the columns of that table, if its first row is a header: all different, and none empty. */
  columnNames: readonly string[] | undefined;
  /** The direction of edges that state none. A file may give it after its edges. */
  directed = true;
  /** Whether an edge list opens with a comment that states its direction. A program wrote it, so it has no title or totals. */
  hasBanner = false;
  /** The weight of edges that state none, if the format has one. */
  defaultWeight: number | undefined;
  /** Properties given a column at a time, by index, as tables have them. */
  readonly vertexColumns = new Map<string, Column>();
  readonly edgeColumns = new Map<string, Column>();
  /** A test that needs the whole graph. */
  verify: ((graph: Graph) => void) | undefined;
  private readonly index = new IdIndex(ownCopy);
  readonly builder = new GraphBuilder(Graph, {}, this.index);
  private readonly declared = new DeclaredVertices(this.builder, this.index);
  /** 1 for each edge that says it is directed, and 0 for each that says it is not. */
  private readonly directions = new ColumnBuilder();
  private readonly edgeIds = new ColumnBuilder();

  constructor(readonly options: ReadGraphOptions) {}

  /** An error about the place that has been reached. */
  error(code: FileErrorCode, problem: string, cause?: unknown): FileError {
    return new FileError(code, this.file, this.line, problem, cause === undefined ? undefined : { cause });
  }

  declareVertex(id: Id, properties?: Properties): void {
    if (!this.declared.declare(id)) throw this.error("BAD_VALUE", `the vertex ${preview(id)} is declared twice`);
    if (properties) this.builder.addVertex(id, properties);
  }

  /** Adds an edge of a format whose vertices are declared, before or after it. `directed` is what the edge itself says. */
  declareEdge(from: Id, to: Id, properties: Properties, directed?: boolean, id?: Id): void {
    if (id !== undefined) this.edgeIds.set(this.builder.edgeCount, id);
    this.addEdge(from, to, properties, directed);
    this.declared.mention(from, to, this.line);
  }

  /** Adds an edge, and with it any end that is new. */
  addEdge(from: Id, to: Id, properties?: Properties, directed?: boolean): void {
    if (directed !== undefined) this.directions.set(this.builder.edgeCount, Number(directed));
    this.builder.addEdge(from, to, properties);
    if (this.vertexFile === undefined) return;
    this.declared.mention(from, to, this.line);
    if (this.declared.awaitsAny) this.checkDeclarations();
  }

  finish(): Graph {
    if (this.declared.count > 0 || this.vertexFile !== undefined) this.checkDeclarations();
    const twoWay = this.resolveDirection();
    const built = this.builder.build();
    this.verify?.(built);
    const vertexColumns = withColumns(built.vertexColumns, this.vertexColumns, built.vertexCount);
    const edgeColumns = withColumns(built.edgeColumns, this.edgeColumns, built.edgeCount);
    const weights = edgeColumns.get("weight");
    if (weights && this.defaultWeight !== undefined) {
      const complete = Array.from({ length: built.edgeCount }, (_, edge) => weights[edge] ?? this.defaultWeight);
      edgeColumns.set("weight", sealColumn(complete, built.edgeCount));
    }
    // Ids that only count the edges say nothing, and some formats demand them.
    const ids = this.edgeIds.values;
    if (!edgeColumns.has("id") && ids.some((id: unknown, edge: number) => id !== edge)) {
      edgeColumns.set("id", sealColumn<unknown>(ids, built.edgeCount));
    }
    const graph = new Graph({ ...built, types: this.takeTypes(vertexColumns), vertexColumns, edgeColumns });
    return twoWay.length === 0 ? graph : withReversedEdges(graph, twoWay);
  }

  private checkDeclarations(): void {
    const missing = this.declared.firstMissing();
    if (!missing) return;
    this.line = missing.line;
    const id = preview(missing.id);
    if (this.vertexFile) throw this.error("BAD_VALUE", `unknown vertex ${id}: it is not in ${this.vertexFile}`);
    throw this.error("BAD_VALUE", `an edge names the unknown vertex ${id}. Declare it, or remove the edge`);
  }

  /** Returns the undirected edges of a graph that also has directed ones. */
  private resolveDirection(): number[] {
    const { builder, directed } = this;
    const directions = this.directions.values;
    builder.directed = this.options.directed ?? directed;
    if (this.options.directed !== undefined || directions.length === 0) return [];
    const undirected: number[] = [];
    for (let edge = 0; edge < builder.edgeCount; edge++) if (!(directions[edge] ?? directed)) undirected.push(edge);
    builder.directed = undirected.length < builder.edgeCount;
    return builder.directed ? undirected : [];
  }

  private takeTypes(columns: Map<string, Column>): (string | undefined)[] {
    const { type } = this.options;
    const column = columns.get(type ?? TYPE_KEY);
    if (type !== undefined && !column) {
      const known = preview([...columns.keys()]);
      throw new GraphError("INVALID_OPTION", `\`type\` is ${preview(type)}, but the vertices' properties are ${known}`);
    }
    if (type === undefined) columns.delete(TYPE_KEY);
    return Array.from(column ?? [], valueText);
  }
}

/** V8 makes a longer substring as a view, which would keep its whole piece of the file in memory. */
function ownCopy(text: string): string {
  return text.length < 13 ? text : (JSON.parse(JSON.stringify(text)) as string);
}

function withColumns(
  columns: ReadonlyMap<string, Column>,
  more: Map<string, Column>,
  rows: number,
): Map<string, Column> {
  const all = new Map(columns);
  for (const [key, values] of more) {
    if (values.length === 0) continue;
    // An edge list may give some weights in a column and others in a dictionary.
    const others = columns.get(key);
    const merged = others ? Array.from({ length: rows }, (_, row) => values[row] ?? others[row]) : values;
    all.set(key, sealColumn(merged, rows));
  }
  return all;
}
