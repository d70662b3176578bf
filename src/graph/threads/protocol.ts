import type { Component } from "../../components/component.js";
import type { AnyGraph } from "../graph.js";

/** What a worker is told once. */
export interface ProcessorSetup {
  readonly className: string;
  /** The file that exports the class; none for a built-in. */
  readonly module: string | undefined;
  readonly configuration: AnyGraph;
  readonly graph: AnyGraph;
  /** One shared counter of the vertices visited in this cycle. */
  readonly visited: Int32Array;
  readonly replyTo: Component<Reply>;
}

/** A worker's part in one cycle. */
export interface Assignment {
  readonly slot: number;
  readonly vertices: Int32Array;
  /** The state to begin with; without one, the worker calls `start`. */
  readonly state: object | undefined;
  /** Whether these are all the vertices, so that the worker also ends the cycle. */
  readonly whole: boolean;
}

export type Reply = { readonly slot: number; readonly state: object } | { readonly error: unknown };
