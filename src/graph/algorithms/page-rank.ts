import { AMOUNT, type Rule } from "../../errors/option-rules.js";
import { GraphError } from "../errors.js";
import type { Graph } from "../graph.js";
import { checkOptions, COUNT } from "../options.js";
import { BuiltInProcessor, configuration } from "../processor.js";
import { sharedFloats } from "../shared-memory.js";
import type { WithVertexProperty } from "./results.js";
import { BLOCK_SIZE, SumBlock } from "./sum-block.js";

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
   * Each vertex pulls from its predecessors and writes only its own entries, so threads need no locks. In the order
   * "any" a batch is a range. A block is updated whole when its first vertex comes, since a cycle has them all.
   */
  override visitBatch(indexes: Int32Array, state: State, graph: Graph): void {
    if (this.iterations === 0) return;
    const end = indexes[0] + indexes.length;
    for (let first = Math.ceil(indexes[0] / BLOCK_SIZE) * BLOCK_SIZE; first < end; first += BLOCK_SIZE) {
      updateBlock(first, state, graph, this.damping);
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

function updateBlock(first: number, state: State, { structure }: Graph, damping: number): void {
  const block = SumBlock.at(structure, first);
  const received = block.sum(state.gifts);
  const floor = (1 - damping + damping * state.stranded) / state.ranks.length;
  const ranks = state.ranks.subarray(first, first + BLOCK_SIZE);
  const nextGifts = state.nextGifts.subarray(first);
  const { outDegrees } = block;
  let change = 0;
  for (let at = 0; at < ranks.length; at++) {
    const rank = floor + damping * received[at];
    change += Math.abs(rank - ranks[at]);
    ranks[at] = rank;
    // Nothing reads a dead end's gift, and a test for one would often be mispredicted.
    nextGifts[at] = rank / outDegrees[at];
  }
  let stranded = 0;
  for (let at = 0; at < block.deadEnds.length; at++) stranded += ranks[block.deadEnds[at]];
  state.change += change;
  state.nextStranded += stranded;
}

/** Writes each vertex's PageRank as `rank`. The ranks sum to 1; weights are ignored. */
export function pageRank(options: PageRankOptions = {}): PageRank {
  return new PageRank(configuration(options));
}
