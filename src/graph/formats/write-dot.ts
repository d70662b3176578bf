import { type Properties, rowOf } from "../columns.js";
import type { AnyGraph } from "../graph.js";
import { vertexColumnsOf } from "./contents.js";
import { valueText } from "./values.js";

/** Even inside quotes, Graphviz reads `\N` and `&amp;` as something else when it draws them. */
function quoted(text: string): string {
  return `"${text
    .replace(/["\\]/g, "\\$&")
    .replace(/&(?=#?\w+;)/g, "&amp;")
    .replaceAll("\n", "\\n")
    .replaceAll("\r", "\\r")}"`;
}

function attributes(properties: Properties): string {
  const pairs = Object.entries(properties).flatMap(([key, value]) => {
    const text = valueText(value);
    return text === undefined ? [] : `${quoted(key)}=${quoted(text)}`;
  });
  return pairs.length === 0 ? "" : ` [${pairs.join(", ")}]`;
}

/** Graphviz's language. Properties become attributes, so `label`, `color` and `shape` change the drawing. */
export function* dot(graph: AnyGraph): Generator<string> {
  const { sources, targets } = graph.structure;
  const ids = Array.from(graph.structure.ids, (id) => quoted(String(id)));
  const columns = vertexColumnsOf(graph);
  const own = attributes(graph.properties as Properties);
  const arrow = graph.directed ? "->" : "--";
  yield `${graph.directed ? "digraph" : "graph"} {\n${own && `  graph${own};\n`}`;
  for (let vertex = 0; vertex < ids.length; vertex++) yield `  ${ids[vertex]}${attributes(rowOf(columns, vertex))};\n`;
  for (let edge = 0; edge < sources.length; edge++) {
    yield `  ${ids[sources[edge]]} ${arrow} ${ids[targets[edge]]}${attributes(rowOf(graph.edgeColumns, edge))};\n`;
  }
  yield "}\n";
}
