import { preview } from "../../errors/message.js";
import { FileError, type FileErrorCode } from "../../formats/file-error.js";
import { type Column, type Properties, sealColumn } from "../columns.js";
import { GraphError } from "../errors.js";
import { Graph } from "../graph.js";
import type { Id } from "../ids.js";
import { filled, sharedInts } from "../shared.js";
import { Structure } from "../structure.js";
import type { ReadGraphOptions } from "./options.js";
import { TYPE_KEY, valueText } from "./values.js";

/** A file's text, in pieces of whole lines. */
export type Text = AsyncIterable<string>;

/** What a file may say of one edge besides its ends and properties. */
export interface EdgeDetails {
  /** Set if the edge states its own direction. */
  readonly directed?: boolean;
  readonly id?: Id;
}

/**
 * A graph while its file is being read, and the place that has been reached. It holds the rules that all formats
 * share: a vertex is declared once, a file that declares vertices declares them all, and edges may differ in direction.
 */
export class Draft {
  file = "";
  line: number | undefined;
  /** The file that listed all vertices beforehand, if there was one. */
  vertexFile: string | undefined;
  /** What separates the fields of the table being read. */
  delimiter: string | undefined;
  /** The direction of edges that state none. A file may give it after its edges. */
  directed = true;
  /** The weight of edges that state none, if the format has one. */
  defaultWeight: number | undefined;
  /** Properties given a column at a time, by index, as tables have them. */
  readonly vertexColumns = new Map<string, unknown[]>();
  readonly edgeColumns = new Map<string, unknown[]>();
  readonly builder = Graph.builder();
  private declared = 0;
  /** The line of the first edge at each vertex that is still to be declared. */
  private readonly awaited = new Map<string, number | undefined>();
  private readonly directions: (boolean | undefined)[] = [];
  private readonly edgeIds: (Id | undefined)[] = [];

  constructor(readonly options: ReadGraphOptions) {}

  /** An error about the place that has been reached. */
  error(code: FileErrorCode, problem: string, cause?: unknown): FileError {
    return new FileError(code, this.file, this.line, problem, cause === undefined ? undefined : { cause });
  }

  declareVertex(id: Id, properties?: Properties): void {
    if (this.builder.has(id) && !this.awaited.delete(String(id))) {
      throw this.error("BAD_VALUE", `the vertex ${preview(id)} is declared twice`);
    }
    this.builder.addVertex(id, properties);
    this.declared++;
  }

  /** Adds an edge of a format whose vertices are declared, before or after it. */
  declareEdge(from: Id, to: Id, properties: Properties, { directed, id }: EdgeDetails): void {
    if (!this.builder.has(from)) this.awaited.set(String(from), this.line);
    if (!this.builder.has(to)) this.awaited.set(String(to), this.line);
    if (id !== undefined) this.edgeIds[this.builder.edgeCount] = id;
    this.addEdge(from, to, properties, directed);
  }

  /** Adds an edge, and with it any end that is new. */
  addEdge(from: Id, to: Id, properties?: Properties, directed?: boolean): void {
    if (directed !== undefined) this.directions[this.builder.edgeCount] = directed;
    this.builder.addEdge(from, to, properties);
  }

  finish(): Graph {
    this.checkDeclarations();
    const twoWay = this.settleDirection();
    const built = this.builder.build();
    const vertexColumns = withColumns(built.vertexColumns, this.vertexColumns, built.vertexCount);
    const edgeColumns = withColumns(built.edgeColumns, this.edgeColumns, built.edgeCount);
    const weights = edgeColumns.get("weight");
    if (weights && this.defaultWeight !== undefined) {
      const complete = Array.from({ length: built.edgeCount }, (_, edge) => weights[edge] ?? this.defaultWeight);
      edgeColumns.set("weight", sealColumn(complete, built.edgeCount));
    }
    // Ids that only count the edges say nothing, and some formats demand them.
    if (!edgeColumns.has("id") && this.edgeIds.some((id, edge) => id !== edge)) {
      edgeColumns.set("id", sealColumn(this.edgeIds, built.edgeCount));
    }
    const graph = new Graph({ ...built, types: this.takeTypes(vertexColumns), vertexColumns, edgeColumns });
    return twoWay.length === 0 ? graph : withReversed(graph, twoWay);
  }

  private checkDeclarations(): void {
    if (this.declared === 0) return;
    for (const [id, line] of this.awaited) {
      this.line = line;
      throw this.error("BAD_VALUE", `an edge names the unknown vertex ${preview(id)}. Declare it, or remove the edge`);
    }
  }

  /** Returns the undirected edges of a graph that also has directed ones. */
  private settleDirection(): number[] {
    const { builder, directions, directed } = this;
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

function withColumns(
  columns: ReadonlyMap<string, Column>,
  more: Map<string, unknown[]>,
  rows: number,
): Map<string, Column> {
  const all = new Map(columns);
  for (const [key, values] of more) if (values.length > 0) all.set(key, sealColumn(values, rows));
  return all;
}

/** Adds the opposite of each of `edges`, with the same properties, so that they can be followed both ways. */
function withReversed(graph: Graph, edges: number[]): Graph {
  const { ids, sources, targets } = graph.structure;
  const added = edges.filter((edge) => sources[edge] !== targets[edge]);
  const total = graph.edgeCount + added.length;
  const extend = <T>(column: Column<T>, from: Column<T>): T[] =>
    Array.from({ length: total }, (_, edge) =>
      edge < graph.edgeCount ? column[edge] : from[added[edge - graph.edgeCount]],
    );
  const structure = new Structure({
    directed: true,
    ids,
    sources: filled(sharedInts(total), extend(sources, targets)),
    targets: filled(sharedInts(total), extend(targets, sources)),
  });
  const edgeColumns = new Map(
    Array.from(graph.edgeColumns, ([key, column]) => [key, sealColumn(extend(column, column), total)]),
  );
  return new Graph({ ...graph, structure, edgeColumns });
}
