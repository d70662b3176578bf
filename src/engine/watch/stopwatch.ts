import { performance } from "node:perf_hooks";
import type { Span } from "./observer.js";
import type { Tracer } from "./tracer.js";

/** The calls of one step that were timed, which are a sample of them all. */
export class Timing {
  calls = 0;
  totalMs = 0;
  /** The part before the function first returned, for which it had the thread to itself. */
  blockingMs = 0;
  private gap = 0;

  /** Whether to time the next call: all of the first, and then ever fewer. */
  takesNext(): boolean {
    if (this.gap-- > 0) return false;
    this.gap = Math.min(this.calls >> 4, 64);
    return true;
  }
}

/** Times one attempt. */
export class Stopwatch {
  private readonly startMs = performance.now();
  private returnedMs: number | undefined = undefined;

  constructor(
    private readonly timing: Timing | undefined,
    private readonly tracer: Tracer | undefined,
    private readonly span: Span | undefined,
  ) {}

  returned(): void {
    this.returnedMs = performance.now();
  }

  done(): void {
    this.stop("done", undefined);
  }

  failed(thrown: unknown): void {
    this.stop("failed", thrown);
  }

  private stop(outcome: Span["outcome"], thrown: unknown): void {
    const { timing, startMs } = this;
    if (timing) {
      const endMs = performance.now();
      timing.calls++;
      timing.totalMs += endMs - startMs;
      timing.blockingMs += (this.returnedMs ?? startMs) - startMs;
    }
    if (this.span) this.tracer!.end(this.span, outcome, thrown);
  }
}
