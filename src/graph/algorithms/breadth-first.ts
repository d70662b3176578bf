import type { Graph } from "../graph.js";
import type { Id } from "../ids.js";
import { checkOptions, VERTEX_ID } from "../options.js";
import { fetchRows } from "../prefetch.js";
import { BuiltInProcessor, configuration } from "../processor.js";
import { STEPS_BETWEEN_PAUSES } from "../work.js";
import type { WithVertexProperty } from "./results.js";

/** Options of {@link breadthFirst}. */
export interface BreadthFirstOptions {
  /** The id of the vertex to start from. */
  readonly source: Id;
}

interface State {
  /** One more than each vertex's depth, and 0 until it is reached. */
  readonly levels: Int32Array;
  /** The vertices as they are reached. Those from `expanded` to `reached` have edges left to follow. */
  readonly queue: Int32Array;
  expanded: number;
  reached: number;
}

const RULES = { source: VERTEX_ID };

/** The processor behind {@link breadthFirst}. A search picks its own order, so it runs when the cycle ends. */
export class BreadthFirst extends BuiltInProcessor<State, WithVertexProperty<"depth", number>> {
  override readonly order = "any";
  private readonly options = checkOptions<BreadthFirstOptions>(
    "breadthFirst",
    this.configuration.properties,
    RULES,
    "source",
  );

  start(graph: Graph): State {
    const levels = new Int32Array(graph.vertexCount);
    const queue = new Int32Array(graph.vertexCount);
    queue[0] = graph.vertex(this.options.source).index;
    levels[queue[0]] = 1;
    return { levels, queue, expanded: 0, reached: 1 };
  }

  override *endCycle(state: State, graph: Graph): Iterable<void> {
    while (state.expanded < state.reached) yield expand(state, graph);
  }

  finish({ levels }: State, graph: Graph): WithVertexProperty<"depth", number> {
    const depths = new Float64Array(levels.length);
    for (let vertex = 0; vertex < levels.length; vertex++) {
      depths[vertex] = levels[vertex] === 0 ? Infinity : levels[vertex] - 1;
    }
    return graph.withVertexProperty("depth", depths);
  }
}

function expand(state: State, graph: Graph): void {
  const { offsets, neighbors } = graph.outgoing;
  const { levels, queue } = state;
  let { expanded, reached } = state;
  for (let steps = 0, fetched = 0; expanded < reached && steps < STEPS_BETWEEN_PAUSES; expanded++) {
    if (expanded >= fetched) fetched = fetchRows(graph.outgoing, queue, expanded, reached);
    const vertex = queue[expanded];
    const next = levels[vertex] + 1;
    const end = offsets[vertex + 1];
    for (let entry = offsets[vertex]; entry < end; entry++) {
      const neighbor = neighbors[entry];
      if (levels[neighbor] !== 0) continue;
      levels[neighbor] = next;
      queue[reached++] = neighbor;
    }
    steps += 1 + end - offsets[vertex];
  }
  state.expanded = expanded;
  state.reached = reached;
}

/** Writes the fewest edges from `source` to each vertex as `depth`, which is `Infinity` where there is no way. */
export function breadthFirst(options: BreadthFirstOptions): BreadthFirst {
  return new BreadthFirst(configuration(options));
}
