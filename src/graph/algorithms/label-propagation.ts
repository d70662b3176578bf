import type { Graph } from "../graph.js";
import { compareIds, type Id } from "../ids.js";
import { checkOptions, COUNT } from "../options.js";
import { allIndexes } from "../order.js";
import { BuiltInProcessor, configuration } from "../processor.js";
import { filled, sharedInts } from "../shared-memory.js";
import { idsAt, type WithVertexProperty } from "./results.js";
import { scratchFor } from "./scratch.js";

/** Options of {@link labelPropagation}. */
export interface LabelPropagationOptions {
  /** The most rounds to run; it stops sooner once no label changes. 10 by default. */
  readonly iterations?: number;
}

interface State {
  /** A label is the index of the vertex that it started at. */
  labels: Int32Array;
  nextLabels: Int32Array;
  changes: number;
  lastChanges: number;
  rounds: number;
}

const RULES = { iterations: COUNT };

/** The processor behind {@link labelPropagation}. One cycle is one round. */
export class LabelPropagation extends BuiltInProcessor<State, WithVertexProperty<"label", Id>> {
  override readonly order = "any";
  private readonly options = checkOptions<LabelPropagationOptions>(
    "labelPropagation",
    this.configuration.properties,
    RULES,
  );
  private readonly iterations = this.options.iterations ?? 10;

  start({ vertexCount }: Graph): State {
    const labels = filled(sharedInts(vertexCount), allIndexes(vertexCount));
    return { labels, nextLabels: filled(sharedInts(vertexCount), labels), changes: 0, lastChanges: 0, rounds: 0 };
  }

  override visitBatch(indexes: Int32Array, state: State, graph: Graph): void {
    if (this.iterations === 0) return;
    const { labels, nextLabels } = state;
    const { ids, sides } = graph.structure;
    const votes = scratchFor(graph);
    for (let at = 0; at < indexes.length; at++) {
      const vertex = indexes[at];
      let winner = labels[vertex];
      let most = 0;
      for (const { offsets, neighbors } of sides) {
        for (let entry = offsets[vertex]; entry < offsets[vertex + 1]; entry++) votes[labels[neighbors[entry]]]++;
      }
      for (const { offsets, neighbors } of sides) {
        for (let entry = offsets[vertex]; entry < offsets[vertex + 1]; entry++) {
          const label = labels[neighbors[entry]];
          const count = votes[label];
          votes[label] = 0;
          if (count < most || (count === most && compareIds(ids[label], ids[winner]) > 0)) continue;
          winner = label;
          most = count;
        }
      }
      nextLabels[vertex] = winner;
      if (winner !== labels[vertex]) state.changes++;
    }
  }

  override fork(state: State): State {
    return { ...state, changes: 0 };
  }

  override merge(state: State, part: State): void {
    state.changes += part.changes;
  }

  override endCycle(state: State): void {
    [state.labels, state.nextLabels] = [state.nextLabels, state.labels];
    [state.lastChanges, state.changes] = [state.changes, 0];
    state.rounds++;
  }

  override isDone(state: State): boolean {
    return state.rounds >= this.iterations || state.lastChanges === 0;
  }

  finish(state: State, graph: Graph): WithVertexProperty<"label", Id> {
    return graph.withVertexProperty("label", idsAt(graph, state.labels));
  }
}

/**
 * Finds communities and writes them as `label`. Each vertex starts with its own id, and in each round takes the
 * commonest label at the far ends of its edges, in and out; a tie goes to the smallest.
 */
export function labelPropagation(options: LabelPropagationOptions = {}): LabelPropagation {
  return new LabelPropagation(configuration(options));
}
