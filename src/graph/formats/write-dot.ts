import type { Columns } from "../columns.js";
import type { AnyGraph } from "../graph.js";
import { inPieces, ownColumns, rowWriter, vertexColumnsOf } from "./contents.js";
import { valueText } from "./values.js";

/** Even inside quotes, Graphviz reads `\N` and `&amp;` as something else when it draws them. */
function quoted(text: string): string {
  if (!/["\\&\n\r]/.test(text)) return `"${text}"`;
  return `"${text
    .replace(/["\\]/g, "\\$&")
    .replace(/&(?=#?\w+;)/g, "&amp;")
    .replaceAll("\n", "\\n")
    .replaceAll("\r", "\\r")}"`;
}

function attributeWriter(columns: Columns): (row: number) => string {
  const pairsOf = rowWriter(
    columns,
    (key) => {
      const name = `${quoted(key)}=`;
      return (value) => (value === null ? "" : name + quoted(valueText(value)!));
    },
    ", ",
  );
  return (row) => {
    const pairs = pairsOf(row);
    return pairs && ` [${pairs}]`;
  };
}

/** Graphviz merges edges that have the same ends and the same `key`, so that property is written as `key_`. */
function withKeyRenamed(columns: Columns): Columns {
  let name = "key_";
  while (columns.has(name)) name += "_";
  return new Map(Array.from(columns, ([key, column]) => [key === "key" ? name : key, column]));
}

/** Graphviz's language. Properties become attributes, so `label`, `color` and `shape` change the drawing. */
export function* dot(graph: AnyGraph): Generator<string> {
  const { sources, targets } = graph.structure;
  const ids = Array.from(graph.structure.ids, (id) => quoted(String(id)));
  const columns = [ownColumns(graph), vertexColumnsOf(graph), withKeyRenamed(graph.edgeColumns)];
  const [ofGraph, ofVertex, ofEdge] = columns.map(attributeWriter);
  const own = ofGraph(0);
  const arrow = graph.directed ? "->" : "--";
  yield `${graph.directed ? "digraph" : "graph"} {\n${own && `  graph${own};\n`}`;
  yield* inPieces(ids.length, (vertex) => `  ${ids[vertex]}${ofVertex(vertex)};\n`);
  yield* inPieces(sources.length, (edge) => `  ${ids[sources[edge]]} ${arrow} ${ids[targets[edge]]}${ofEdge(edge)};\n`);
  yield "}\n";
}
