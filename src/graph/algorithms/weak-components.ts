import type { Graph } from "../graph.js";
import type { Id } from "../ids.js";
import { allIndexes } from "../order.js";
import { BuiltInProcessor } from "../processor.js";
import { withComponents, type WithVertexProperty } from "./results.js";

interface State {
  /** A union-find forest in which a parent's index is never above its child's. */
  readonly parents: Int32Array;
}

/** The processor behind {@link weakComponents}. */
export class WeakComponents extends BuiltInProcessor<State, WithVertexProperty<"component", Id>> {
  override readonly order = "any";

  start(graph: Graph): State {
    return { parents: allIndexes(graph.vertexCount) };
  }

  override visitBatch(indexes: Int32Array, { parents }: State, graph: Graph): void {
    const { offsets, neighbors } = graph.outgoing;
    for (let at = 0; at < indexes.length; at++) {
      const vertex = indexes[at];
      const end = offsets[vertex + 1];
      for (let entry = offsets[vertex]; entry < end; entry++) unite(parents, vertex, neighbors[entry]);
    }
  }

  finish({ parents }: State, graph: Graph): WithVertexProperty<"component", Id> {
    // Parents come first, so one pass leads every vertex to its root.
    for (let vertex = 0; vertex < parents.length; vertex++) parents[vertex] = parents[parents[vertex]];
    return withComponents(graph, parents);
  }
}

/** Rem's algorithm: climbs both trees at once, splicing the higher onto the lower, and stops where they meet. */
function unite(parents: Int32Array, first: number, second: number): void {
  for (;;) {
    const firstParent = parents[first];
    const secondParent = parents[second];
    if (firstParent === secondParent) return;
    if (firstParent > secondParent) {
      parents[first] = secondParent;
      first = firstParent;
    } else {
      parents[second] = firstParent;
      second = secondParent;
    }
  }
}

/** Writes as `component` the smallest id that each vertex is connected to, whichever way the edges point. */
export function weakComponents(): WeakComponents {
  return new WeakComponents();
}
