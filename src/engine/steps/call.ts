import { copy } from "../../codec/copy.js";
import { messageOf } from "../../errors/message.js";
import type { Context } from "../../flow/context.js";
import type { StepSite } from "../../flow/program.js";
import { mayBeHandled } from "../core/advance.js";
import type { Cancellation } from "../core/cancellation.js";
import { callStep } from "../core/context.js";
import type { Activity, Fiber } from "../core/fiber.js";
import { outcomeOf, resultIn } from "../core/outcome.js";
import type { SiteNotes } from "../core/recorder.js";
import { promptly } from "../core/schedulers.js";
import { Timer } from "../core/timer.js";
import { attempt, Deadline, type Attempted } from "./attempt.js";
import { Clearance } from "./clearance.js";
import { InputCopy } from "./input-copy.js";
import { failStep, leaveStep, saveOutcome, type StepFailure } from "./leave.js";
import type { NodeRuntime } from "./node-runtime.js";
import { OffloadedAttempt } from "./offloaded-attempt.js";
import { requestedDelay } from "./retry.js";
import type { StateAccess } from "./states.js";

/** One flow's visit to a step: clearance, then an attempt, here or on a worker, and backoff and more attempts as needed. */
export class Call implements Activity, Attempted {
  attempt = 1;
  clearance: Clearance | undefined = undefined;
  private state: StateAccess | undefined = undefined;
  /** The attempt under way, if it has to hear of cancellation. */
  private current: Activity | undefined = undefined;
  private inputCopy: InputCopy | undefined = undefined;
  private backoff: Timer | undefined = undefined;

  constructor(
    readonly fiber: Fiber,
    readonly site: StepSite,
    readonly node: NodeRuntime,
    /** What the next attempt gets. */
    public input: unknown,
  ) {
    fiber.activity = this;
  }

  /** Starts with the attempt after those that were made, when that is due. */
  begin(retry?: SiteNotes["retry"]): void {
    const { fiber, node, input } = this;
    this.attempt = (retry?.attempts ?? 0) + 1;
    if (node.needsPermit) {
      try {
        this.state = node.states?.accessFor(input);
        this.clearance = new Clearance(fiber, node, input, this.state?.turn, this);
      } catch (thrown) {
        return this.refused(thrown);
      }
    }
    if (retry?.dueAt) this.backOff(retry.dueAt - Date.now());
    else this.acquire();
  }

  interrupt(cancellation: Cancellation): void {
    this.backoff?.clear();
    this.current?.interrupt(cancellation, this.fiber);
    this.clearance?.withdraw();
  }

  private acquire(): void {
    if (this.fiber.cancelled) leaveStep(this.fiber, this.site, undefined);
    else if (this.fiber.run.isDraining) this.fiber.status = "turn";
    else if (this.clearance) this.clearance.acquire();
    else this.cleared();
  }

  refused(thrown: unknown): void {
    this.giveUp(this.site, { thrown, input: this.input, attempts: this.attempt - 1 });
  }

  cleared(): void {
    const { fiber, site, node, input } = this;
    const offloads = site.offloaded && fiber.run.remote !== undefined;
    if (fiber.instrumented)
      fiber.attemptWatch = fiber.run.watcher.beginAttempt(fiber, site, input, this.attempt, offloads);
    if (offloads) return (this.current = new OffloadedAttempt(this)).submit();
    attempt(this, input, (this.current = node.timeoutMs > 0 ? new Deadline(this, node.timeoutMs) : undefined));
  }

  callFunction(input: unknown, context: Context): unknown {
    if (this.node.retry && !this.node.shares) {
      this.inputCopy = new InputCopy(this.site.address, this.inputCopy !== undefined);
      this.input = this.inputCopy.copy(input);
    }
    return this.state ? this.state.call(input, context) : callStep(this.site, input, context);
  }

  /** A rate counts from here, so that no clock that the function reads can show it exceeded. */
  started(): void {
    this.clearance?.started();
  }

  returned(input: unknown, result: unknown): void {
    const { site } = this;
    let value;
    try {
      // A result that is part of the state would change with later calls.
      value = outcomeOf(site, input, this.state && !this.node.shares ? copy(result) : result);
    } catch (thrown) {
      return this.threw(site, thrown);
    }
    this.succeeded(site, value);
  }

  /** The attempt has ended well at `step`: this call's site, or a later one that travelled with it. */
  succeeded(step: StepSite, value: unknown): void {
    const { fiber, clearance } = this;
    // A step that could see its signal abort may have returned less than a whole result.
    const isWhole = !fiber.cancelled || (fiber.contextOwner.controller === undefined && this.current === undefined);
    try {
      clearance?.succeeded(resultIn(step, value));
      if (isWhole) this.store(step, value);
    } catch (thrown) {
      this.endWatch()?.failed(thrown);
      return this.releaseAndGiveUp(step, thrown, false);
    }
    this.endWatch()?.done(value);
    this.current = undefined;
    // The caller is inside the run's queue, so this flow goes on before the one that gets its permit.
    clearance?.release();
    this.passOn(step, value);
  }

  /** State and result are stored together or not at all, so both are encoded before either is written. */
  private store(step: StepSite, value: unknown): void {
    const { fiber } = this;
    const writeState = this.state?.prepare();
    if (fiber.onLeave !== undefined) fiber.leaveStep({ value: resultIn(step, value) });
    saveOutcome(fiber, step, value);
    writeState?.();
  }

  /** The attempt has failed at `step`. */
  threw(step: StepSite, thrown: unknown): void {
    const { fiber, node, clearance } = this;
    this.endWatch()?.failed(thrown);
    this.current = undefined;
    let again: boolean;
    let costsNoAttempt = false;
    let hasChangedState = false;
    let delayMs = 0;
    try {
      this.honourDelay(thrown);
      const retry = fiber.cancelled ? undefined : node.retry;
      const mayRetry = retry !== undefined && (this.attempt < retry.attempts || node.hasBreaker);
      const isRetryable = mayRetry && retry.isRetryable(thrown, this.attempt);
      costsNoAttempt = clearance?.failed(thrown, isRetryable) ?? false;
      again = isRetryable && (costsNoAttempt || this.attempt < retry.attempts);
      if (again) delayMs = retry!.delayAfter(thrown, this.attempt);
      hasChangedState = this.state?.afterFailure(again || mayBeHandled(fiber, step)) ?? false;
    } catch (another) {
      again = false;
      const message = `${messageOf(thrown)}, and then ${messageOf(another)}`;
      thrown = new AggregateError([thrown, another], message, { cause: thrown });
    }
    const refusal = again ? this.inputCopy?.refusalToRetry(thrown) : undefined;
    if (refusal) return this.releaseAndGiveUp(step, refusal, hasChangedState);
    if (!again || fiber.cancelled) return this.releaseAndGiveUp(step, thrown, hasChangedState);
    fiber.run.tallies[step.id].retries++;
    if (!costsNoAttempt) this.noteRetry({ attempts: this.attempt++, dueAt: Date.now() + delayMs });
    clearance?.release();
    this.backOff(delayMs);
    if (requestedDelay(thrown) > 0) clearance?.makeWay();
  }

  private endWatch(): Fiber["attemptWatch"] {
    const watch = this.fiber.attemptWatch;
    this.fiber.attemptWatch = undefined;
    return watch;
  }

  protected honourDelay(thrown: unknown): void {
    const delay = requestedDelay(thrown);
    if (delay > 0) this.clearance?.pauseLimits(delay);
  }

  protected noteRetry(retry: SiteNotes["retry"] | undefined): void {
    this.fiber.record?.note("retry", this.site, retry);
  }

  private backOff(delayMs: number): void {
    const wake = this.fiber.pause("backoff", () => this.acquire());
    if (delayMs > 0) this.backoff = new Timer(delayMs, wake);
    else this.fiber.run.queue.defer(wake);
  }

  /** The permit is held until the failure has had its effect, so that no waiting sibling starts after its join has failed. */
  private releaseAndGiveUp(step: StepSite, thrown: unknown, hasChangedState: boolean): void {
    const { clearance } = this;
    this.clearance = this.current = undefined;
    try {
      this.giveUp(step, { thrown, input: this.input, attempts: this.attempt, hasChangedState });
    } finally {
      // Other runs may be waiting for the permit, and even looking at what was thrown can throw.
      if (clearance) promptly.schedule(() => clearance.release());
    }
  }

  protected passOn(step: StepSite, value: unknown): void {
    leaveStep(this.fiber, step, value);
  }

  protected giveUp(step: StepSite, failure: StepFailure): void {
    // The step has failed for good, so a resumed run gives it all its attempts again.
    if (!this.fiber.cancelled) this.noteRetry(undefined);
    failStep(this.fiber, step, failure);
  }
}
