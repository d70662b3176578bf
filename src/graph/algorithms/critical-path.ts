import { preview } from "../../errors/message.js";
import type { Properties } from "../columns.js";
import type { Graph } from "../graph.js";
import type { Id } from "../ids.js";
import { checkNames, optional, PROPERTY_NAME } from "../options.js";
import { configuration, Processor } from "../processor.js";
import type { Vertex } from "../vertex.js";
import { costOf, noSuchProperty } from "./costs.js";

/** Options of {@link criticalPath}. */
export interface CriticalPathOptions {
  /** The property that holds how long each vertex takes. `duration` by default. */
  readonly duration?: string;
}

type Result = Graph<Properties, Properties, Properties & { length: number; path: Id[] }>;

interface State {
  /** The earliest that each vertex can end, and the predecessor that it waits for longest. */
  readonly ends: Float64Array;
  readonly waitsFor: Int32Array;
  last: number;
}

const NONE = -1;

/** The processor behind {@link criticalPath}. */
export class CriticalPath extends Processor<State, Result> {
  private readonly duration = optional("duration", this.configuration.get("duration"), PROPERTY_NAME) ?? "duration";

  start(graph: Graph): State {
    if (graph.vertexCount > 0 && !graph.vertexColumns.has(this.duration)) {
      throw noSuchProperty("vertex", this.duration, graph.vertexKeys);
    }
    const waitsFor = new Int32Array(graph.vertexCount).fill(NONE);
    return { ends: new Float64Array(graph.vertexCount), waitsFor, last: NONE };
  }

  override visit(vertex: Vertex, state: State): void {
    const { ends, waitsFor } = state;
    let latest = NONE;
    for (const { index } of vertex.predecessors()) if (latest === NONE || ends[index] > ends[latest]) latest = index;
    const duration = costOf(vertex.get(this.duration), this.duration, () => `Vertex ${preview(vertex.id)}`);
    const end = (latest === NONE ? 0 : ends[latest]) + duration;
    ends[vertex.index] = end;
    waitsFor[vertex.index] = latest;
    if (vertex.outDegree === 0 && (state.last === NONE || end > ends[state.last])) state.last = vertex.index;
  }

  finish({ ends, waitsFor, last }: State, graph: Graph): Result {
    const path: Id[] = [];
    for (let vertex = last; vertex !== NONE; vertex = waitsFor[vertex]) path.push(graph.structure.idAt(vertex));
    return graph.withProperties({ length: last === NONE ? 0 : ends[last], path: path.reverse() });
  }
}

/** Writes on the graph the `path` of ids whose durations have the largest sum, and that sum as `length`. */
export function criticalPath(options: CriticalPathOptions = {}): CriticalPath {
  checkNames("criticalPath", options, ["duration"]);
  return new CriticalPath(configuration(options));
}
