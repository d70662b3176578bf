import { preview } from "../../errors/message.js";
import type { Column, Columns } from "../columns.js";
import { GraphError } from "../errors.js";
import type { AnyGraph } from "../graph.js";
import { TYPE_KEY } from "./values.js";

const PIECE_LENGTH = 16_384;

/** The columns that a file keeps for the vertices: their properties, and their types if they have any. */
export function vertexColumnsOf(graph: AnyGraph): Map<string, Column> {
  const columns = new Map(graph.vertexColumns);
  if (columns.has(TYPE_KEY)) throw reserved("vertex", TYPE_KEY, "for the types of vertices. Rename the property");
  if (!every(graph.types, graph.types.length, (type) => type === undefined)) columns.set(TYPE_KEY, graph.types);
  return columns;
}

/** The vertices' columns for a format that puts `id` beside them. `Graph.from` often leaves a property that repeats it. */
export function vertexColumnsBesideId(graph: AnyGraph): Columns {
  const columns = vertexColumnsOf(graph);
  const ids = columns.get("id");
  if (ids && every(ids, graph.vertexCount, (id, vertex) => id === graph.structure.ids[vertex])) columns.delete("id");
  return withoutReserved(columns, "vertex", ["id"]);
}

/** The edges' columns for a format that puts `source` and `target` beside them. */
export function edgeColumnsBesideEnds(graph: AnyGraph): Columns {
  return withoutReserved(graph.edgeColumns, "edge", ["source", "target"]);
}

/** Gives the text for the properties that are set in a row. `writerOf` is asked once for each column. */
export function rowWriter(
  columns: Columns,
  writerOf: (key: string, position: number) => (value: unknown) => string,
  separator = "",
): (row: number) => string {
  const all = Array.from(columns, ([key, values], position) => ({ values, write: writerOf(key, position) }));
  return (row) => {
    let text = "";
    for (const { values, write } of all) {
      const part = values[row] === undefined ? "" : write(values[row]);
      if (part !== "") text = text === "" ? part : text + separator + part;
    }
    return text;
  };
}

/** The text of `count` rows, many to a piece: handing on a piece costs as much as making a row. */
export function* inPieces(count: number, textOf: (row: number) => string): Generator<string> {
  for (let row = 0; row < count;) {
    let piece = "";
    while (row < count && piece.length < PIECE_LENGTH) piece += textOf(row++);
    yield piece;
  }
}

/** The properties of the graph itself, as one row. */
export function ownColumns(graph: AnyGraph): Columns {
  return new Map(Object.entries(graph.properties as object).map(([key, value]) => [key, [value]]));
}

export function every(column: Column, rows: number, test: (value: unknown, row: number) => boolean): boolean {
  for (let row = 0; row < rows; row++) if (!test(column[row], row)) return false;
  return true;
}

function withoutReserved(columns: Columns, owner: string, names: string[]): Columns {
  const clash = names.find((name) => columns.has(name));
  if (clash === undefined) return columns;
  throw reserved(owner, clash, "itself. Rename the property, or use graphml, gexf or graphology");
}

function reserved(owner: string, key: string, use: string): GraphError {
  return new GraphError(
    "INVALID_PROPERTY",
    `Cannot write the ${owner} property ${preview(key)}: the format uses that name ${use}`,
  );
}
