import { preview } from "../errors/message.js";
import type { Id } from "./ids.js";

/** What was wrong with a graph, or with the use of a processor. */
export type GraphErrorCode =
  | "UNKNOWN_VERTEX"
  | "DUPLICATE_VERTEX"
  | "INVALID_ID"
  | "INVALID_GRAPH"
  | "INVALID_PROPERTY"
  | "INVALID_OPTION"
  | "INVALID_PROCESSOR"
  | "INVALID_BYTES"
  | "NEGATIVE_WEIGHT"
  | "NOT_CONVERGED"
  | "CYCLE"
  | "WRONG_STATE";

/** Every error about a graph or a processor. */
export class GraphError extends Error {
  override readonly name: string = "GraphError";
  readonly code: GraphErrorCode;

  constructor(code: GraphErrorCode, message: string, options?: ErrorOptions) {
    super(message, options);
    this.code = code;
  }
}

const SHOWN_IDS = 12;

/** A topological order was needed, and the graph has none. */
export class CycleError extends GraphError {
  override readonly name: string = "CycleError";
  /** One cycle of the graph: each vertex has an edge to the next, and the last to the first. */
  readonly cycle: readonly Id[];

  constructor(cycle: readonly Id[], hint = "") {
    const shown = cycle.slice(0, SHOWN_IDS).map(preview);
    if (cycle.length > SHOWN_IDS) shown.push(`(${cycle.length - SHOWN_IDS} more)`);
    super("CYCLE", `The graph has a cycle: ${[...shown, shown[0]].join(" → ")}. ${hint}`.trimEnd());
    this.cycle = cycle;
  }
}

/** A processor or a stream was asked for something that its present state does not allow. */
export class StateError extends GraphError {
  override readonly name: string = "StateError";

  constructor(message: string) {
    super("WRONG_STATE", message);
  }
}
