import { preview } from "../../errors/message.js";
import { Frontier } from "../../graph/algorithms/frontier.js";
import type { AnyGraph } from "../../graph/graph.js";
import { topologicalOrder } from "../../graph/order.js";

/** The vertices whose predecessors are all done, with the longest remaining path first. Vertices are dense indexes. */
export class ReadyVertices {
  private readonly unfinishedPredecessors: Int32Array;
  private readonly priorityOf: Int32Array;
  private readonly ready: Frontier;

  /** Throws for a graph with a cycle. */
  constructor(
    private readonly graph: AnyGraph,
    duration: string | undefined,
  ) {
    const { vertexCount, incoming } = graph;
    const remaining = remainingPaths(graph, duration);
    const byPriority = Int32Array.from(remaining.keys()).sort((a, b) => remaining[b] - remaining[a] || a - b);
    this.priorityOf = new Int32Array(vertexCount);
    this.unfinishedPredecessors = new Int32Array(vertexCount);
    this.ready = new Frontier(new Float64Array(vertexCount));
    byPriority.forEach((vertex, priority) => {
      this.priorityOf[vertex] = priority;
      this.unfinishedPredecessors[vertex] = incoming.offsets[vertex + 1] - incoming.offsets[vertex];
      if (this.unfinishedPredecessors[vertex] === 0) this.ready.lower(vertex, priority);
    });
  }

  get size(): number {
    return this.ready.size;
  }

  take(): number {
    return this.ready.takeNearest();
  }

  markDone(vertex: number): void {
    const { offsets, neighbors } = this.graph.outgoing;
    for (let edge = offsets[vertex]; edge < offsets[vertex + 1]; edge++) {
      const successor = neighbors[edge];
      if (--this.unfinishedPredecessors[successor] === 0) this.ready.lower(successor, this.priorityOf[successor]);
    }
  }
}

function remainingPaths(graph: AnyGraph, duration: string | undefined): Float64Array {
  const durations = duration === undefined ? undefined : graph.vertexColumns.get(duration);
  if (duration !== undefined && !durations && graph.vertexCount > 0) {
    throw new TypeError(`duration names the property ${preview(duration)}, which no vertex has`);
  }
  const { offsets, neighbors } = graph.outgoing;
  const remaining = new Float64Array(graph.vertexCount);
  for (const vertex of topologicalOrder(graph).toReversed()) {
    let longest = 0;
    for (let edge = offsets[vertex]; edge < offsets[vertex + 1]; edge++) {
      longest = Math.max(longest, remaining[neighbors[edge]]);
    }
    // It is only an estimate, so a vertex without one counts for nothing.
    remaining[vertex] = longest + (durations ? Number(durations[vertex]) || 0 : 1);
  }
  return remaining;
}
