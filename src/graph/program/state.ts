import type { Reducer, Mail } from "./mail.js";

/** All that a `VertexProgram` carries from round to round. It is part of the stored format. */
export interface ProgramState {
  round: number;
  /** Each vertex's value: in `others` if it is there, which is when it is not a number. */
  readonly numbers: Float64Array;
  readonly others: Map<number, unknown>;
  /** 1 for each vertex that computes in this round; after its turn, 1 unless it voted to halt. */
  readonly awake: Uint8Array;
  /** The first `activeCount` entries list the vertices of this round, ascending. */
  readonly active: Int32Array;
  activeCount: number;
  inbox: Mail;
  outbox: Mail;
  /** One entry for each aggregator: what this round has given so far, and what the last one came to. */
  totals: number[];
  lastTotals: number[];
}

export const NEUTRAL: Readonly<Record<Reducer, number>> = { sum: 0, min: Infinity, max: -Infinity };

export function reduce(reducer: Reducer, a: number, b: number): number {
  return reducer === "sum" ? a + b : reducer === "min" ? Math.min(a, b) : Math.max(a, b);
}

export function valueAt(state: ProgramState, vertex: number): unknown {
  return state.others.size > 0 && state.others.has(vertex) ? state.others.get(vertex) : state.numbers[vertex];
}

export function setValue(state: ProgramState, vertex: number, value: unknown): void {
  if (typeof value !== "number") return void state.others.set(vertex, value);
  state.numbers[vertex] = value;
  if (state.others.size > 0) state.others.delete(vertex);
}
