import type { Graph } from "../graph.js";
import { allIndexes } from "../order.js";
import { BuiltInProcessor } from "../processor.js";
import { sharedInts } from "../shared-memory.js";
import type { WithVertexProperty } from "./results.js";
import { scratchFor } from "./scratch.js";

interface State {
  cycles: number;
  /** How many different neighbours each vertex has. */
  readonly degrees: Int32Array;
  /**
   * From `rowStart` on, `heavierCounts` entries for each vertex: its neighbours that have more edges than it does, as
   * `~index` if the two are linked both ways.
   */
  readonly heavier: Int32Array;
  readonly heavierCounts: Int32Array;
  /** How many edges run between each vertex's neighbours. */
  readonly links: Float64Array;
}

const BOTH_WAYS = 0b11;

/**
 * The processor behind {@link clustering}. The first cycle lists each vertex's heavier neighbours, and the second finds
 * each triangle once, from its lightest corner. A hub's edges are not walked again, so the cost is O(edges^1.5) at worst.
 */
export class Clustering extends BuiltInProcessor<State, WithVertexProperty<"clustering", number>> {
  override readonly order = "any";

  start(graph: Graph): State {
    const count = graph.vertexCount;
    const heavier = sharedInts(rowStart(graph, count));
    const links = new Float64Array(count);
    return { cycles: 0, degrees: sharedInts(count), heavier, heavierCounts: sharedInts(count), links };
  }

  override visitBatch(indexes: Int32Array, state: State, graph: Graph): void {
    if (this.isDone(state)) return;
    const marks = scratchFor(graph);
    const step = state.cycles === 0 ? listHeavier : countTriangles;
    for (let at = 0; at < indexes.length; at++) step(indexes[at], state, graph, marks);
  }

  override fork(state: State): State {
    return { ...state, links: new Float64Array(state.cycles === 1 ? state.links.length : 0) };
  }

  override merge({ links }: State, part: State): void {
    for (let vertex = 0; vertex < part.links.length; vertex++) links[vertex] += part.links[vertex];
  }

  override endCycle(state: State): void {
    state.cycles++;
  }

  override isDone(state: State): boolean {
    return state.cycles >= 2;
  }

  finish(state: State, graph: Graph): WithVertexProperty<"clustering", number> {
    // Half a count is no use to anyone who stopped after one cycle.
    if (!this.isDone(state)) this.visitBatch(allIndexes(graph.vertexCount), state, graph);
    const { links, degrees } = state;
    const shares = links.map((found, vertex) => found && found / (degrees[vertex] * (degrees[vertex] - 1)));
    return graph.withVertexProperty("clustering", shares);
  }
}

/** Each vertex has room for as many neighbours as it has edges. */
function rowStart({ structure }: Graph, vertex: number): number {
  return structure.outgoing.offsets[vertex] + (structure.directed ? structure.incoming.offsets[vertex] : 0);
}

function listHeavier(vertex: number, state: State, graph: Graph, marks: Int32Array): void {
  const { sides } = graph.structure;
  const start = rowStart(graph, vertex);
  const weight = rowStart(graph, vertex + 1) - start;
  for (let side = 0; side < sides.length; side++) {
    const { offsets, neighbors } = sides[side];
    const way = graph.directed ? 1 << side : BOTH_WAYS;
    for (let entry = offsets[vertex]; entry < offsets[vertex + 1]; entry++) marks[neighbors[entry]] |= way;
  }
  marks[vertex] = 0;
  let end = start;
  for (const { offsets, neighbors } of sides) {
    for (let entry = offsets[vertex]; entry < offsets[vertex + 1]; entry++) {
      const neighbor = neighbors[entry];
      if (marks[neighbor] === 0) continue;
      const excess = rowStart(graph, neighbor + 1) - rowStart(graph, neighbor) - weight || neighbor - vertex;
      if (excess > 0) state.heavier[end++] = marks[neighbor] === BOTH_WAYS ? ~neighbor : neighbor;
      state.degrees[vertex]++;
      marks[neighbor] = 0;
    }
  }
  state.heavierCounts[vertex] = end - start;
}

const indexIn = (entry: number): number => (entry < 0 ? ~entry : entry);
const edgesIn = (entry: number): number => (entry < 0 ? 2 : 1);

function countTriangles(
  first: number,
  { heavier, heavierCounts, links }: State,
  graph: Graph,
  marks: Int32Array,
): void {
  const start = rowStart(graph, first);
  const end = start + heavierCounts[first];
  for (let at = start; at < end; at++) marks[indexIn(heavier[at])] = edgesIn(heavier[at]);
  for (let at = start; at < end; at++) {
    const second = indexIn(heavier[at]);
    const secondStart = rowStart(graph, second);
    const secondEnd = secondStart + heavierCounts[second];
    for (let next = secondStart; next < secondEnd; next++) {
      const third = indexIn(heavier[next]);
      if (marks[third] === 0) continue;
      // Each corner gains the edges of the side opposite it.
      links[first] += edgesIn(heavier[next]);
      links[second] += marks[third];
      links[third] += marks[second];
    }
  }
  for (let at = start; at < end; at++) marks[indexIn(heavier[at])] = 0;
}

/**
 * Writes each vertex's local clustering coefficient as `clustering`: the share of the possible edges between its
 * neighbours, in and out, that exist. Parallel edges count once, and self-loops not at all.
 */
export function clustering(): Clustering {
  return new Clustering();
}
