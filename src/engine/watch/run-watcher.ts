import { AsyncResource } from "node:async_hooks";
import { performance } from "node:perf_hooks";
import type { FlowError } from "../../errors/flow-error.js";
import type { Site } from "../../flow/program.js";
import type { Fiber } from "../core/fiber.js";
import type { AttemptWatch, FlowEnding, Watcher } from "../core/watcher.js";
import type { Monitor } from "./monitor.js";
import type { Span } from "./observer.js";
import type { Observers } from "./observers.js";
import type { Timing } from "./timing.js";

/** The first flows of a plan are all timed, then ever fewer, down to one in this many. */
const MAX_SAMPLE_GAP = 4096;
const NEVER = 2 ** 30;

type OpenSpan = { -readonly [Field in keyof Span]: Span[Field] };

/** Times a sample of a run's calls for its monitor, and makes spans if an observer wants them. */
export class RunWatcher implements Watcher {
  readonly seesEveryItem: boolean;
  readonly seesEveryStep = false;

  constructor(
    private readonly observers: Observers,
    private readonly monitor: Monitor | undefined,
  ) {
    this.seesEveryItem = observers.wants("onSpanStart") || observers.wants("onSpanEnd");
  }

  beginFlow(fiber: Fiber, site: Site): boolean {
    if (this.seesEveryItem) {
      const parent = fiber.subflow ? fiber.subflow.outerTrace : fiber.frame.owner?.trace;
      fiber.trace = this.startSpan("flow", site.plan.address, parent);
      return true;
    }
    const tally = fiber.run.tallies[site.id];
    tally.nextWatched = tally.arrived + (this.monitor ? Math.min(tally.arrived >> 3, MAX_SAMPLE_GAP) : NEVER);
    return this.monitor !== undefined;
  }

  endFlow(fiber: Fiber, ending: FlowEnding, error?: FlowError): void {
    const span = fiber.trace as OpenSpan;
    fiber.trace = undefined;
    this.endSpan(span, ending, error);
  }

  beginAttempt(
    fiber: Fiber,
    site: Site,
    _input: unknown,
    attempt: number,
    offloaded: boolean,
  ): AttemptWatch | undefined {
    const { isService, recorder } = fiber.run;
    let timing = this.monitor?.loadOf(site).timing;
    // Under a journal every flow is instrumented, so the sample is drawn here.
    if (recorder && !this.seesEveryItem && timing?.takesNext() === false) timing = undefined;
    const span = this.seesEveryItem ? this.startSpan("step", site.address, fiber.trace, attempt, offloaded) : undefined;
    return timing || span || isService ? new Stopwatch(this, timing, span, isService) : undefined;
  }

  cacheHit(): void {}

  dispatchedFlowEnded(node: string, result: unknown, error?: FlowError): void {
    this.observers.tell("onDispatched", error ? { node, error } : { node, result });
  }

  private startSpan(
    kind: Span["kind"],
    node: string,
    parent: object | undefined,
    attempt = 0,
    offloaded = false,
  ): OpenSpan {
    const startMs = performance.now();
    const span = {
      kind,
      node,
      parent: parent as Span | undefined,
      attempt,
      offloaded,
      startMs,
      endMs: undefined,
      outcome: undefined,
      error: undefined,
    };
    this.observers.tell("onSpanStart", span);
    return span;
  }

  endSpan(span: OpenSpan, outcome: Span["outcome"], error?: unknown): void {
    span.endMs = performance.now();
    span.outcome = outcome;
    span.error = error;
    this.observers.tell("onSpanEnd", span);
  }

  callWithin(span: Span | undefined, fn: () => unknown): unknown {
    return span ? this.observers.callWithin(span, fn) : fn();
  }
}

/** Times one attempt. */
class Stopwatch implements AttemptWatch {
  private readonly startMs = performance.now();
  private blockingMs = 0;
  private idleMs = 0;

  constructor(
    private readonly watcher: RunWatcher,
    private readonly timing: Timing | undefined,
    private readonly span: OpenSpan | undefined,
    /** Whether the function gets an async context of its own, so that what it enters there reaches no other flow. */
    private readonly isolates: boolean,
  ) {}

  call(fn: () => unknown): unknown {
    const { watcher, span } = this;
    try {
      return this.isolates
        ? new AsyncResource("millrace").runInAsyncScope(() => watcher.callWithin(span, fn))
        : watcher.callWithin(span, fn);
    } finally {
      this.blockingMs = performance.now() - this.startMs;
    }
  }

  idled(ms: number): void {
    this.idleMs += ms;
  }

  done(): void {
    this.stop("done", undefined);
  }

  failed(thrown: unknown): void {
    this.stop("failed", thrown);
  }

  private stop(outcome: Span["outcome"], thrown: unknown): void {
    const { timing, blockingMs } = this;
    timing?.record(Math.max(performance.now() - this.startMs - this.idleMs, blockingMs), blockingMs);
    if (this.span) this.watcher.endSpan(this.span, outcome, thrown);
  }
}
