import type { Properties } from "../columns.js";
import type { Graph } from "../graph.js";
import { compareIds, type Id } from "../ids.js";

/** The graph that a processor ran on, with one more property on its vertices. */
export type WithVertexProperty<Key extends string, Value> = Graph<Properties & Record<Key, Value>>;

/** Writes, for each vertex, the smallest id among those with its root: a name that no order of visits can change. */
export function withComponents(graph: Graph, roots: Int32Array): WithVertexProperty<"component", Id> {
  const { ids } = graph.structure;
  const smallest = roots.slice();
  for (let vertex = 0; vertex < roots.length; vertex++) {
    const root = roots[vertex];
    if (compareIds(ids[vertex], ids[smallest[root]]) < 0) smallest[root] = vertex;
  }
  return graph.withVertexProperty(
    "component",
    idsAt(
      graph,
      roots.map((root) => smallest[root]),
    ),
  );
}

export function idsAt(graph: Graph, indexes: Int32Array): ArrayLike<Id> {
  const { ids } = graph.structure;
  const found = (ids instanceof Float64Array ? new Float64Array(indexes.length) : new Array(indexes.length)) as Id[];
  for (let at = 0; at < indexes.length; at++) found[at] = ids[indexes[at]];
  return found;
}
