import type { Graph } from "../graph.js";
import { fetchRows } from "../prefetch.js";
import { BuiltInProcessor } from "../processor.js";
import type { WithVertexProperty } from "./results.js";

interface State {
  readonly layers: Int32Array;
}

/** The processor behind {@link topologicalLayers}. */
export class TopologicalLayers extends BuiltInProcessor<State, WithVertexProperty<"layer", number>> {
  start(graph: Graph): State {
    return { layers: new Int32Array(graph.vertexCount) };
  }

  override visitBatch(indexes: Int32Array, { layers }: State, graph: Graph): void {
    const { offsets, neighbors } = graph.outgoing;
    for (let at = 0, fetched = 0; at < indexes.length; at++) {
      if (at >= fetched) fetched = fetchRows(graph.outgoing, indexes, at, indexes.length);
      const vertex = indexes[at];
      const end = offsets[vertex + 1];
      const next = layers[vertex] + 1;
      for (let entry = offsets[vertex]; entry < end; entry++) {
        if (layers[neighbors[entry]] < next) layers[neighbors[entry]] = next;
      }
    }
  }

  finish(state: State, graph: Graph): WithVertexProperty<"layer", number> {
    return graph.withVertexProperty("layer", state.layers);
  }
}

/** Writes `layer`: 0 for a vertex with no predecessor, otherwise one more than its highest predecessor's. */
export function topologicalLayers(): TopologicalLayers {
  return new TopologicalLayers();
}
