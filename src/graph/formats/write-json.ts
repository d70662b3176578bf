import type { Columns } from "../columns.js";
import type { AnyGraph } from "../graph.js";
import { edgeColumnsBesideEnds, inPieces, rowWriter, vertexColumnsBesideId, vertexColumnsOf } from "./contents.js";
import { jsonText } from "./values.js";

/** Gives a row's properties as members of an object, with a comma first, and `nested` in the member `attributes`. */
function memberWriter(columns: Columns, nested: boolean): (row: number) => string {
  const writerOf = (key: string): ((value: unknown) => string) => {
    const name = `${jsonText(key)}:`;
    return (value) => name + jsonText(value);
  };
  const membersOf = rowWriter(columns, writerOf, ",");
  return (row) => {
    const members = membersOf(row);
    return members && (nested ? `,"attributes":{${members}}` : `,${members}`);
  };
}

/** The arrays `nodes` and `edges`, with one item a line, so that files can be compared and errors located. */
function* lists(
  graph: AnyGraph,
  isGraphology: boolean,
  vertexColumns: Columns,
  edgeColumns: Columns,
): Generator<string> {
  const { sources, targets } = graph.structure;
  const ids = Array.from(graph.structure.ids, (id) => jsonText(isGraphology ? String(id) : id));
  const [ofVertex, ofEdge] = [vertexColumns, edgeColumns].map((columns) => memberWriter(columns, isGraphology));
  const idName = isGraphology ? "key" : "id";
  const start = (row: number): string => (row === 0 ? "\n{" : ",\n{");
  yield ',\n"nodes":[';
  yield* inPieces(ids.length, (vertex) => `${start(vertex)}"${idName}":${ids[vertex]}${ofVertex(vertex)}}`);
  yield '\n],\n"edges":[';
  yield* inPieces(
    sources.length,
    (edge) => `${start(edge)}"source":${ids[sources[edge]]},"target":${ids[targets[edge]]}${ofEdge(edge)}}`,
  );
  yield "\n]}\n";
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
  const body = lists(graph, false, vertexColumnsBesideId(graph), edgeColumnsBesideEnds(graph));
  yield `{"directed":${graph.directed},"multigraph":${hasParallelEdges(graph)},"graph":${jsonText(graph.properties)}`;
  yield* body;
}

/** What graphology's `Graph.from` reads. */
export function* graphologyJson(graph: AnyGraph): Generator<string> {
  const body = lists(graph, true, vertexColumnsOf(graph), graph.edgeColumns);
  const type = graph.directed ? "directed" : "undirected";
  const options = { type, multi: hasParallelEdges(graph), allowSelfLoops: true };
  yield `{"options":${jsonText(options)},"attributes":${jsonText(graph.properties)}`;
  yield* body;
}
