import { AMOUNT, type Rule } from "../../errors/option-rules.js";
import { GraphError } from "../errors.js";
import type { Graph } from "../graph.js";
import { checkOptions, COUNT } from "../options.js";
import { BuiltInProcessor, configuration } from "../processor.js";
import { sharedFloats } from "../shared-memory.js";
import type { WithVertexProperty } from "./results.js";
import { SortedRows } from "./sorted-rows.js";

/** Options of {@link pageRank}. */
export interface PageRankOptions {
  /** The chance of following an edge rather than jumping to any vertex. 0.85 by default. */
  readonly damping?: number;
  /** How many rounds to run. Without it, as many as `tolerance` needs. */
  readonly iterations?: number;
  /** Stops once the ranks' summed change in a round is below this. Without `iterations`, 1e-9 by default. */
  readonly tolerance?: number;
}

/** Its names are part of the stored format. */
interface State {
  readonly ranks: Float64Array;
  /** What each vertex gives to each of its successors in this round, and in the next. */
  gifts: Float64Array;
  nextGifts: Float64Array;
  /** The rank of the vertices with no successor, which is spread over all. */
  stranded: number;
  nextStranded: number;
  change: number;
  lastChange: number;
  rounds: number;
}

const CHANCE: Rule = ["from 0 to 1", (value) => typeof value === "number" && value >= 0 && value <= 1];
const SPARE_ROUNDS = 10_000;
/** The sums that `sumRows` leaves for `updateRanks`. Its length is a multiple of four. */
const received = new Float64Array(1024);
const RULES = { damping: CHANCE, iterations: COUNT, tolerance: AMOUNT };

/** The processor behind {@link pageRank}. One cycle is one round. */
export class PageRank extends BuiltInProcessor<State, WithVertexProperty<"rank", number>> {
  override readonly order = "any";
  private readonly options = checkOptions<PageRankOptions>("pageRank", this.configuration.properties, RULES);
  private readonly damping = this.options.damping ?? 0.85;
  private readonly iterations = this.options.iterations;
  private readonly tolerance = this.options.tolerance ?? (this.iterations === undefined ? 1e-9 : 0);

  start(graph: Graph): State {
    const count = graph.vertexCount;
    const { offsets } = graph.outgoing;
    const ranks = sharedFloats(count).fill(1 / count);
    const gifts = sharedFloats(count);
    let stranded = 0;
    for (let vertex = 0; vertex < count; vertex++) {
      const degree = offsets[vertex + 1] - offsets[vertex];
      if (degree === 0) stranded += ranks[vertex];
      else gifts[vertex] = ranks[vertex] / degree;
    }
    const nextGifts = sharedFloats(count);
    return { ranks, gifts, nextGifts, stranded, nextStranded: 0, change: 0, lastChange: Infinity, rounds: 0 };
  }

  /**
   * Each vertex pulls from its predecessors and writes only its own entries, so threads need no locks. An index is
   * taken for a row of {@link SortedRows}, which comes to the same, since a cycle has them all.
   */
  override visitBatch(indexes: Int32Array, state: State, graph: Graph): void {
    if (this.iterations === 0) return;
    for (let at = 0; at < indexes.length;) {
      const first = indexes[at++];
      let end = first + 1;
      for (; at < indexes.length && indexes[at] === end && end - first < received.length; at++) end++;
      const rows = SortedRows.of(graph.structure, first, end);
      sumRows(rows, first, end, state.gifts);
      updateRanks(rows.vertices, first, end, state, graph, this.damping);
    }
  }

  override fork(state: State): State {
    return { ...state, change: 0, nextStranded: 0 };
  }

  override merge(state: State, part: State): void {
    state.change += part.change;
    state.nextStranded += part.nextStranded;
  }

  override endCycle(state: State): void {
    [state.gifts, state.nextGifts] = [state.nextGifts, state.gifts];
    [state.stranded, state.nextStranded] = [state.nextStranded, 0];
    [state.lastChange, state.change] = [state.change, 0];
    state.rounds++;
  }

  override isDone({ rounds, lastChange }: State): boolean {
    const { damping, iterations, tolerance } = this;
    if (lastChange < tolerance) return true;
    if (iterations !== undefined) return rounds >= iterations;
    // The change shrinks by `damping` each round, unless that is 1 or rounding errors are larger than the tolerance.
    const needed = damping < 1 ? Math.log(tolerance / 2) / Math.log(damping) : 0;
    if (rounds < needed + SPARE_ROUNDS) return false;
    const problem = `After ${rounds} rounds the ranks still change by ${lastChange}`;
    throw new GraphError("NOT_CONVERGED", `${problem}: lower damping, raise tolerance or give iterations`);
  }

  finish(state: State, graph: Graph): WithVertexProperty<"rank", number> {
    return graph.withVertexProperty("rank", state.ranks);
  }
}

/** Sums four rows at a time, so that their reads wait for memory together. */
function sumRows({ offsets, neighbors }: SortedRows, first: number, end: number, gifts: Float64Array): void {
  for (let row = first; row < end; row += 4) {
    const endA = offsets[row + 1];
    const endB = offsets[Math.min(row + 2, end)];
    const endC = offsets[Math.min(row + 3, end)];
    const endD = offsets[Math.min(row + 4, end)];
    let a = offsets[row];
    let b = endA;
    let c = endB;
    let d = endC;
    let sumA = 0;
    let sumB = 0;
    let sumC = 0;
    let sumD = 0;
    for (let left = Math.min(endA - a, endB - b, endC - c, endD - d); left > 0; left--) {
      sumA += gifts[neighbors[a++]];
      sumB += gifts[neighbors[b++]];
      sumC += gifts[neighbors[c++]];
      sumD += gifts[neighbors[d++]];
    }
    while (a < endA) sumA += gifts[neighbors[a++]];
    while (b < endB) sumB += gifts[neighbors[b++]];
    while (c < endC) sumC += gifts[neighbors[c++]];
    while (d < endD) sumD += gifts[neighbors[d++]];
    received[row - first] = sumA;
    received[row - first + 1] = sumB;
    received[row - first + 2] = sumC;
    received[row - first + 3] = sumD;
  }
}

function updateRanks(
  vertices: Int32Array,
  first: number,
  end: number,
  state: State,
  graph: Graph,
  damping: number,
): void {
  const { ranks, nextGifts } = state;
  const leaving = graph.outgoing.offsets;
  const floor = (1 - damping + damping * state.stranded) / ranks.length;
  // The plus keeps V8 from boxing these sums at each vertex.
  let change = +state.change;
  let stranded = +state.nextStranded;
  for (let row = first; row < end; row++) {
    const vertex = vertices[row];
    const rank = floor + damping * received[row - first];
    const degree = leaving[vertex + 1] - leaving[vertex];
    change += Math.abs(rank - ranks[vertex]);
    ranks[vertex] = rank;
    if (degree === 0) stranded += rank;
    else nextGifts[vertex] = rank / degree;
  }
  state.change = change;
  state.nextStranded = stranded;
}

/** Writes each vertex's PageRank as `rank`. The ranks sum to 1; weights are ignored. */
export function pageRank(options: PageRankOptions = {}): PageRank {
  return new PageRank(configuration(options));
}
