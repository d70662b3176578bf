import { AsyncResource } from "node:async_hooks";
import { performance } from "node:perf_hooks";
import type { FlowError } from "../../errors/flow-error.js";
import type { Site, StepSite } from "../../flow/program.js";
import { isThenable } from "../../support/thenable.js";
import type { Fiber } from "../core/fiber.js";
import type { AttemptWatch, FlowEnding, Watcher } from "../core/watcher.js";
import { companionsOf } from "../steps/offloaded-attempt.js";
import type { Load } from "./bottleneck.js";
import type { Monitor } from "./monitor.js";
import type { Span } from "./observer.js";
import type { Observers } from "./observers.js";
import { Taps, type Tapped } from "./taps.js";

/** The first flows of a plan are all timed, then ever fewer, down to one in this many. */
const MAX_SAMPLE_GAP = 4096;
const NEVER = 2 ** 30;

type OpenSpan = { -readonly [Field in keyof Span]: Span[Field] };

/** What `fiber.trace` holds. */
interface Trace {
  readonly span: OpenSpan | undefined;
  readonly tapped: Tapped | undefined;
}

/** Times a sample of a run's calls for its monitor, makes spans if an observer wants them, and shows values to taps. */
export class RunWatcher implements Watcher {
  readonly taps = new Taps();
  private readonly makesSpans: boolean;

  constructor(
    private readonly observers: Observers,
    private readonly monitor: Monitor | undefined,
  ) {
    this.makesSpans = observers.wants("onSpanStart") || observers.wants("onSpanEnd");
  }

  get seesEveryItem(): boolean {
    return this.makesSpans || this.taps.seeAll;
  }

  get seesEveryStep(): boolean {
    return this.taps.seeAll;
  }

  beginFlow(fiber: Fiber, site: Site, value: unknown): boolean {
    const parent = (fiber.subflow ? fiber.subflow.outerTrace : fiber.frame.owner?.trace) as Trace | undefined;
    const span = this.makesSpans ? this.startSpan("flow", site.plan.address, parent?.span) : undefined;
    const tapped = this.taps.beginFlow(site, value, parent?.tapped);
    if (span ?? tapped) fiber.trace = { span, tapped } satisfies Trace;
    if (this.seesEveryItem) return true;
    const tally = fiber.run.tallies[site.id];
    tally.nextWatched = tally.arrived + (this.monitor ? Math.min(tally.arrived >> 3, MAX_SAMPLE_GAP) : NEVER);
    return this.monitor !== undefined;
  }

  endFlow(fiber: Fiber, ending: FlowEnding, value?: unknown): void {
    const { span, tapped } = fiber.trace as Trace;
    fiber.trace = undefined;
    tapped?.end(ending, value, fiber.site);
    if (span) this.endSpan(span, ending, ending === "failed" ? value : undefined);
  }

  beginAttempt(
    fiber: Fiber,
    site: Site,
    input: unknown,
    attempt: number,
    offloaded: boolean,
  ): AttemptWatch | undefined {
    const { run } = fiber;
    const { isService, recorder } = run;
    const { makesSpans, taps } = this;
    let load = this.monitor?.loadOf(site);
    // Under a journal every flow is instrumented, so the sample is drawn here.
    if (recorder && !makesSpans && load?.timing.takesNext() === false) load = undefined;
    const span = makesSpans
      ? this.startSpan("step", site.address, traceOf(fiber)?.span, attempt, offloaded)
      : undefined;
    const tapped = taps.areOn
      ? taps.beginAttempt(fiber, companionsOf(run, site as StepSite), input, attempt, tappedFlowOf)
      : undefined;
    return load || span || tapped || isService ? new Stopwatch(this, load, span, tapped, isService) : undefined;
  }

  cacheHit(fiber: Fiber, site: Site, input: unknown, value: unknown): void {
    if (this.taps.areOn) this.taps.beginStep([site], input, 0, tappedFlowOf(fiber))?.end("cached", value);
  }

  dispatchedFlowEnded(node: string, result: unknown, error?: FlowError): void {
    this.observers.tell("onDispatched", error ? { node, error } : { node, result });
  }

  private startSpan(
    kind: Span["kind"],
    node: string,
    parent: Span | undefined,
    attempt = 0,
    offloaded = false,
  ): OpenSpan {
    const startMs = performance.now();
    const span = {
      kind,
      node,
      parent,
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
  private startMs = performance.now();
  private blockingMs = 0;
  private isOver = false;
  private idleMs = 0;

  constructor(
    private readonly watcher: RunWatcher,
    private readonly load: Load | undefined,
    private readonly span: OpenSpan | undefined,
    private readonly tapped: Tapped | undefined,
    /** Whether the function gets an async context of its own, so that what it enters there reaches no other flow. */
    private readonly isolates: boolean,
  ) {}

  call(fn: () => unknown): unknown {
    const { watcher, span } = this;
    const timed = (): unknown => this.time(fn);
    if (!this.isolates) return watcher.callWithin(span, timed);
    return new AsyncResource("millrace").runInAsyncScope(() => watcher.callWithin(span, timed));
  }

  /** The way to a sampled call is seldom taken, and takes longer than a quick step does, so it is left out. */
  private time(fn: () => unknown): unknown {
    let result;
    this.startMs = performance.now();
    try {
      return (result = fn());
    } finally {
      this.blockingMs = performance.now() - this.startMs;
      this.isOver = !isThenable(result);
    }
  }

  idled(ms: number, advice?: string): void {
    this.idleMs += ms;
    if (advice !== undefined) this.load?.obstacles.service.add(advice, ms);
  }

  done(value: unknown): void {
    this.stop("done", undefined);
    this.tapped?.end("done", value);
  }

  failed(thrown: unknown): void {
    this.stop("failed", thrown);
    this.tapped?.end("failed", thrown);
  }

  private stop(outcome: Span["outcome"], thrown: unknown): void {
    const { load, blockingMs } = this;
    const ms = this.isOver ? 0 : performance.now() - this.startMs - this.idleMs;
    load?.timing.record(Math.max(ms, blockingMs), blockingMs);
    if (this.span) this.watcher.endSpan(this.span, outcome, thrown);
  }
}

function traceOf(fiber: Fiber): Trace | undefined {
  return fiber.trace as Trace | undefined;
}

function tappedFlowOf(fiber: Fiber): Tapped | undefined {
  return traceOf(fiber)?.tapped;
}
