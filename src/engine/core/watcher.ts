import type { FlowError } from "../../errors/flow-error.js";
import type { Site } from "../../flow/program.js";
import type { Fiber } from "./fiber.js";

export type FlowEnding = "done" | "filtered" | "failed" | "cancelled";

/** What the engine tells those who watch a run. The fast path never calls it. */
export interface Watcher {
  /** Whether each flow must be seen on its own, so that none may travel to a worker with others. */
  readonly seesEveryItem: boolean;
  /** Whether the value after each step must be seen, so that no two steps may travel to a worker together. */
  readonly seesEveryStep: boolean;
  /**
   * A flow begins at `site`. Returns whether its steps are to be watched, and sets `nextWatched` on the site's tally to
   * say when it wants to be asked again. If it sets `fiber.trace`, `endFlow` follows.
   */
  beginFlow(fiber: Fiber, site: Site, value: unknown): boolean;
  /** `value` is the flow's result, or its error. */
  endFlow(fiber: Fiber, ending: FlowEnding, value?: unknown): void;
  beginAttempt(fiber: Fiber, site: Site, input: unknown, attempt: number, offloaded: boolean): AttemptWatch | undefined;
  cacheHit(fiber: Fiber, site: Site, input: unknown, value: unknown): void;
  dispatchedFlowEnded(node: string, result: unknown, error?: FlowError): void;
}

/** Follows one attempt at a step. */
export interface AttemptWatch {
  /** Calls the step's function, with its span active. */
  call(fn: () => unknown): unknown;
  /** The attempt has spent this long in `context.idle`, which is no part of its latency. */
  idled(ms: number, advice?: string): void;
  done(value: unknown): void;
  failed(thrown: unknown): void;
}
