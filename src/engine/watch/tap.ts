import type { Site } from "../../flow/program.js";
import type { RunView } from "./observer.js";

/** A flow that begins, or one attempt at a step. */
export interface Visit {
  readonly kind: "flow" | "step";
  readonly site: Site;
  /** The last of the steps that travel to a worker with this one, whose result it will end with. */
  readonly through: Site;
  /** For a step its flow, and for a flow the one that waits for it, if that was tapped too. */
  readonly parent: Visit | undefined;
  /** 0 for a flow, and for a step that the cache answers. */
  readonly attempt: number;
  /** Read it now: a step may change it. */
  readonly input: unknown;
}

export interface VisitEnd {
  readonly outcome: "done" | "cached" | "filtered" | "failed" | "cancelled";
  /** Where a flow was when it ended. */
  readonly site: Site;
  /** The result, or what was thrown. */
  readonly value: unknown;
  readonly ms: number;
}

export type VisitListener = (end: VisitEnd) => void;

/** Sees the values in a run, which observers do not. It must not throw. */
export interface Tap {
  /** Whether it sees every visit, at the cost of the fast paths. Otherwise it sees those of the flows that are timed. */
  readonly seesAll: boolean;
  /** Returns a listener if it wants to know how the visit ends. */
  begin(visit: Visit): VisitListener | undefined;
}

/** What `onStart` really gets. Only Millrace's own observers use more than `RunView`. */
export interface TappableRun extends RunView {
  /** The path of its journal. */
  readonly journal: string | undefined;
  /** One that `seesAll` must be added before the first step. Returns a function that removes it. */
  addTap(tap: Tap): () => void;
  /** Has the next flow of each plan timed, and so tapped, however seldom flows are by now. */
  watchNextFlows(): void;
}
