import type { Graph } from "../graph.js";
import type { Id } from "../ids.js";
import { BuiltInProcessor } from "../processor.js";
import { findStrongComponents } from "../tarjan.js";
import { withComponents, type WithVertexProperty } from "./results.js";

interface State {
  roots: Int32Array;
}

/** The processor behind {@link strongComponents}. A search picks its own order, so it runs when the cycle ends. */
export class StrongComponents extends BuiltInProcessor<State, WithVertexProperty<"component", Id>> {
  override readonly order = "any";

  start(): State {
    return { roots: new Int32Array(0) };
  }

  override *endCycle(state: State, graph: Graph): Iterable<void> {
    state.roots = (yield* findStrongComponents(graph)).roots;
  }

  finish(state: State, graph: Graph): WithVertexProperty<"component", Id> {
    return withComponents(graph, state.roots);
  }
}

/** Writes as `component` the smallest id among the vertices that each vertex both reaches and is reached from. */
export function strongComponents(): StrongComponents {
  return new StrongComponents();
}
