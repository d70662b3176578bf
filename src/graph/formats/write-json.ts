import type { Columns } from "../columns.js";
import type { AnyGraph } from "../graph.js";
import { edgeColumnsBesideEnds, inPieces, rowWriter, vertexColumnsBesideId, vertexColumnsOf } from "./contents.js";
import { jsonText } from "./values.js";

/** Gives a row's properties as members of an object, each with a comma before it. */
function memberWriter(columns: Columns): (row: number) => string {
  return rowWriter(columns, (key) => {
    const name = `,${jsonText(key)}:`;
    return (value) => name + jsonText(value);
  });
}

/** Gives a row's properties as the member `attributes`, if it has any. */
function attributeWriter(columns: Columns): (row: number) => string {
  const membersOf = rowWriter(
    columns,
    (key) => {
      const name = `${jsonText(key)}:`;
      return (value) => name + jsonText(value);
    },
    ",",
  );
  return (row) => {
    const members = membersOf(row);
    return members && `,"attributes":{${members}}`;
  };
}

/** One item a line, so that the file can be compared and its errors located. */
function* list(name: string, count: number, item: (row: number) => string): Generator<string> {
  yield `,\n"${name}":[`;
  yield* inPieces(count, (row) => `${row === 0 ? "" : ","}\n{${item(row)}}`);
  yield "\n]";
}

function hasParallelEdges({ outgoing: { offsets, neighbors }, vertexCount }: AnyGraph): boolean {
  const lastSource = new Int32Array(vertexCount).fill(-1);
  for (let vertex = 0; vertex < vertexCount; vertex++) {
    for (let entry = offsets[vertex]; entry < offsets[vertex + 1]; entry++) {
      if (lastSource[neighbors[entry]] === vertex) return true;
      lastSource[neighbors[entry]] = vertex;
    }
  }
  return false;
}

/** What networkx's `node_link_graph` reads. */
export function* nodeLinkJson(graph: AnyGraph): Generator<string> {
  const { sources, targets } = graph.structure;
  const ids = Array.from(graph.structure.ids, (id) => jsonText(id));
  const [ofVertex, ofEdge] = [vertexColumnsBesideId(graph), edgeColumnsBesideEnds(graph)].map(memberWriter);
  yield `{"directed":${graph.directed},"multigraph":${hasParallelEdges(graph)},"graph":${jsonText(graph.properties)}`;
  yield* list("nodes", graph.vertexCount, (vertex) => `"id":${ids[vertex]}${ofVertex(vertex)}`);
  yield* list(
    "edges",
    graph.edgeCount,
    (edge) => `"source":${ids[sources[edge]]},"target":${ids[targets[edge]]}${ofEdge(edge)}`,
  );
  yield "}\n";
}

/** What graphology's `Graph.from` reads. */
export function* graphologyJson(graph: AnyGraph): Generator<string> {
  const { sources, targets } = graph.structure;
  const ids = Array.from(graph.structure.ids, (id) => jsonText(String(id)));
  const [ofVertex, ofEdge] = [vertexColumnsOf(graph), graph.edgeColumns].map(attributeWriter);
  const options = {
    type: graph.directed ? "directed" : "undirected",
    multi: hasParallelEdges(graph),
    allowSelfLoops: true,
  };
  yield `{"options":${jsonText(options)},"attributes":${jsonText(graph.properties)}`;
  yield* list("nodes", graph.vertexCount, (vertex) => `"key":${ids[vertex]}${ofVertex(vertex)}`);
  yield* list(
    "edges",
    graph.edgeCount,
    (edge) => `"source":${ids[sources[edge]]},"target":${ids[targets[edge]]}${ofEdge(edge)}`,
  );
  yield "}\n";
}
