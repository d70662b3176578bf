/** A format that both `readGraph` and `writeGraph` know. `json` is networkx's node-link form. */
type TwoWayFormat = "edgelist" | "csv" | "json" | "graphology" | "graphml" | "gexf";

/** What `readGraph` can read. In an `adjacency` list each line is a vertex followed by its successors. */
export type ReadableGraphFormat = TwoWayFormat | "adjacency";

/** What `writeGraph` can write. */
export type WritableGraphFormat = TwoWayFormat | "dot";

/** How to read a column of a CSV file or an edge list. */
export type ColumnType = "string" | "number" | "boolean";

/** A file of vertices that needs more said about it than its path. */
export interface VertexFile {
  readonly path: string;
  /** The column that holds the id, if it has an unusual name. */
  readonly id?: string;
  readonly delimiter?: string;
  readonly skipLines?: number;
}

/** Options of `readGraph`. Those from `vertices` on are for CSV files and edge lists. */
export interface ReadGraphOptions {
  /** By default taken from the file's extension or, failing that, from how it starts. */
  readonly format?: ReadableGraphFormat;
  /** Overrides what the file says. A file that does not say is directed. */
  readonly directed?: boolean;
  /** The vertex property that gives each vertex its `type`. */
  readonly type?: string;
  /** Any label that `TextDecoder` knows, such as `"windows-1252"`. UTF-8 by default. */
  readonly encoding?: string;
  readonly signal?: AbortSignal;
  /** A second file that lists every vertex: one id a line, or a table whose other columns become properties. */
  readonly vertices?: string | VertexFile;
  /** The column that holds an edge's first end, if it has an unusual name. */
  readonly source?: string;
  /** The column that holds an edge's second end, if it has an unusual name. */
  readonly target?: string;
  /** Whether the first row of edges names the columns. Needed only where that cannot be told. */
  readonly header?: boolean;
  /** Names for the columns of an edge file that has no header. By default `source`, `target`, `weight`. */
  readonly columns?: readonly string[];
  /** Types by column name. Left out, a column is numbers or booleans if all its cells are, and otherwise text. */
  readonly types?: Readonly<Record<string, ColumnType>>;
  /** The decimal mark of numbers. */
  readonly decimal?: "." | ",";
  /** What separates fields. By default whatever the first rows use. */
  readonly delimiter?: string;
  /** How many lines, such as a title, come before the edges. */
  readonly skipLines?: number;
  /** Whether to remove the apostrophe that `writeGraph` puts before a formula in a CSV file. False by default. */
  readonly escapeFormulas?: boolean;
}

/** Options of `writeGraph`. */
export interface WriteGraphOptions {
  /** By default taken from the file's extension. */
  readonly format?: WritableGraphFormat;
  readonly signal?: AbortSignal;
  /**
   * For CSV files and edge lists, which hold only edges: a CSV file for the vertices and their properties, or `false`
   * to leave them out. One or the other is needed if a vertex has properties or has no edge.
   */
  readonly vertices?: string | false;
  /** `false` lets CSV or an edge list leave out the properties of the graph itself, which it has no place for. */
  readonly properties?: false;
  /** What separates fields. A tab in edge lists and `.tsv` files, otherwise a comma. */
  readonly delimiter?: string;
  /** Whether CSV text that a spreadsheet would run as a formula gets a leading apostrophe. True by default. */
  readonly escapeFormulas?: boolean;
}
