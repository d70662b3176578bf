import type { Columns } from "../columns.js";
import type { AnyGraph } from "../graph.js";
import { inPieces, ownColumns, vertexColumnsOf } from "./contents.js";
import { closed, elementWriter, escaped, PROLOGUE, typeOf } from "./xml-text.js";

export function* graphml(graph: AnyGraph): Generator<string> {
  const { sources, targets } = graph.structure;
  const ids = Array.from(graph.structure.ids, (id) => escaped(String(id)));
  const domains = Object.entries<Columns>({
    graph: ownColumns(graph),
    node: vertexColumnsOf(graph),
    edge: graph.edgeColumns,
  });
  const [ofGraph, ofVertex, ofEdge] = domains.map(([domain, columns]) =>
    elementWriter(columns, (at, text) => `<data key="${domain[0]}${at}">${text}</data>`),
  );

  yield `${PROLOGUE}<graphml xmlns="http://graphml.graphdrawing.org/xmlns">\n`;
  for (const [domain, columns] of domains) {
    yield* Array.from(
      columns,
      ([key, column], at) =>
        `  <key id="${domain[0]}${at}" for="${domain}" attr.name="${escaped(key)}" attr.type="${typeOf(column)}"/>\n`,
    );
  }
  yield `  <graph edgedefault="${graph.directed ? "directed" : "undirected"}">${ofGraph(0)}\n`;
  yield* inPieces(ids.length, (vertex) => `    <node id="${ids[vertex]}"${closed("node", ofVertex(vertex))}`);
  yield* inPieces(
    sources.length,
    (edge) => `    <edge source="${ids[sources[edge]]}" target="${ids[targets[edge]]}"${closed("edge", ofEdge(edge))}`,
  );
  yield "  </graph>\n</graphml>\n";
}
