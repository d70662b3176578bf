import { performance } from "node:perf_hooks";
import { LONGEST_DELAY_MS } from "../components/arguments.js";
import { callStep, StepContext, type ContextHost, type ContextOwner } from "../engine/context.js";
import { timeoutError } from "../engine/failures.js";
import { DROPPED, outcomeOf } from "../engine/outcome.js";
import type { Services } from "../engine/services.js";
import type { StepSite } from "../flow/program.js";
import { isThenable } from "../support/thenable.js";
import type { Board } from "./board.js";
import type { Outbox } from "./outbox.js";
import { Outcome, refusalError, type CallTerms } from "./protocol.js";

/** What the jobs of one route have in common. */
export interface Bench {
  readonly steps: readonly StepSite[];
  readonly services: Services;
  readonly outbox: Outbox;
  readonly board: Board | undefined;
  /** The job's function returned a promise. If this is called, `ended` follows. */
  waits(job: Job): void;
  ended(job: Job): void;
  /** Sees to it that the outbox is sent. */
  wake(): void;
}

/** One call on a worker: takes a value through the route's steps, and puts exactly one outcome in the outbox. */
export class Job implements ContextOwner, ContextHost {
  private state: "running" | "waiting" | "ended" = "running";
  private controller: AbortController | undefined = undefined;
  private timer: NodeJS.Timeout | undefined = undefined;
  private stepStartedAt = 0;

  constructor(
    private readonly bench: Bench,
    readonly slot: number,
    private readonly index: number,
    private readonly terms: CallTerms,
    /** Reading the clock would be most of a tiny step's cost, so only some calls are timed. */
    private readonly isTimed: boolean,
  ) {}

  get family(): string {
    return this.terms.origin.family;
  }

  get host(): this {
    return this;
  }

  get services(): Services {
    return this.bench.services;
  }

  signalFor(): AbortSignal {
    return (this.controller ??= new AbortController()).signal;
  }

  idlesUntil(): void {
    if (this.state === "ended") return;
    this.bench.outbox.report(this.slot, Outcome.idle);
    this.bench.wake();
  }

  abort(reason: unknown): void {
    (this.controller ??= new AbortController()).abort(reason);
  }

  start(value: unknown): void {
    const { timeoutMs, reportsStart } = this.terms;
    if (reportsStart) this.bench.outbox.report(this.slot, Outcome.started);
    if (timeoutMs > 0) this.bench.board?.setTimeout(this.slot, timeoutMs);
    this.runFrom(0, value);
  }

  private runFrom(first: number, input: unknown): void {
    const { steps } = this.bench;
    const { attempt, timeoutMs } = this.terms;
    let value = input;
    for (let offset = first; offset < steps.length; offset++) {
      const step = steps[offset];
      if (this.isTimed || timeoutMs > 0) this.stepStartedAt = performance.now();
      try {
        const result = callStep(step, value, new StepContext(this, step, this.index, attempt));
        if (isThenable(result)) return this.wait(offset, value, result);
        if (this.isLate()) return this.timeOut();
        value = this.outcome(step, value, result);
      } catch (error) {
        return this.isLate() ? this.timeOut() : this.fail(offset, error);
      }
      if (value === DROPPED) return this.drop(offset);
    }
    this.resolve(value);
  }

  private wait(offset: number, input: unknown, pending: PromiseLike<unknown>): void {
    Promise.resolve(pending).then(
      (result) => this.resume(offset, input, result),
      (error) => this.fail(offset, error),
    );
    if (this.state === "running") this.bench.waits(this);
    this.state = "waiting";
    if (this.terms.timeoutMs === 0) return;
    const left = this.stepStartedAt + this.terms.timeoutMs - performance.now();
    if (left < 0) this.timeOut();
    else this.timer = setTimeout(() => this.timeOut(), Math.min(Math.ceil(left), LONGEST_DELAY_MS));
  }

  private resume(offset: number, input: unknown, result: unknown): void {
    if (this.state === "ended") return;
    const { steps } = this.bench;
    let value: unknown;
    try {
      value = this.outcome(steps[offset], input, result);
      if (offset + 1 < steps.length) this.controller?.signal.throwIfAborted();
    } catch (error) {
      return this.fail(offset, error);
    }
    if (value === DROPPED) this.drop(offset);
    else this.runFrom(offset + 1, value);
  }

  private outcome(step: StepSite, input: unknown, result: unknown): unknown {
    if (this.isTimed) this.bench.outbox.addTiming(step.id, performance.now() - this.stepStartedAt);
    return outcomeOf(step, input, result);
  }

  private isLate(): boolean {
    const { timeoutMs } = this.terms;
    return timeoutMs > 0 && performance.now() - this.stepStartedAt > timeoutMs;
  }

  private resolve(value: unknown): void {
    const { outbox, steps } = this.bench;
    try {
      outbox.resolve(this.slot, steps[0].id, value);
    } catch (refusal) {
      return this.fail(steps.length - 1, refusalError("result", refusal));
    }
    this.end();
  }

  private drop(offset: number): void {
    this.bench.outbox.report(this.slot, Outcome.dropped, offset);
    this.end();
  }

  private fail(offset: number, error: unknown): void {
    if (this.state === "ended") return;
    this.bench.outbox.fail(this.slot, offset, error);
    this.end();
  }

  private timeOut(): void {
    this.bench.outbox.report(this.slot, Outcome.timedOut);
    this.end();
    this.abort(timeoutError(this.terms.timeoutMs));
  }

  private end(): void {
    const { bench, slot, state } = this;
    this.state = "ended";
    bench.board?.finish(slot);
    if (this.terms.timeoutMs > 0) {
      clearTimeout(this.timer);
      bench.board?.clearTimeout(slot);
    }
    if (state === "waiting") bench.ended(this);
  }
}
