import { now } from "../../components/resources/clock.js";
import type { FlowError } from "../../errors/flow-error.js";
import type { Context } from "../../flow/context.js";
import type { StepSite } from "../../flow/program.js";
import { isThenable } from "../../support/thenable.js";
import type { Cancellation } from "../core/cancellation.js";
import { StepContext, type ContextOwner } from "../core/context.js";
import { timeoutError } from "../core/failures.js";
import type { Activity, Fiber } from "../core/fiber.js";
import { Timer } from "../core/timer.js";

/** The call that an attempt is part of. It hears `returned` or `threw`, once. */
export interface Attempted {
  readonly fiber: Fiber;
  readonly site: StepSite;
  readonly attempt: number;
  callFunction(input: unknown, context: Context): unknown;
  /** The function has given the thread back. */
  started(): void;
  returned(input: unknown, result: unknown): void;
  threw(step: StepSite, thrown: unknown): void;
}

/** One attempt at a step, on whichever thread runs it: its context, its deadline and its outcome. */
export function attempt(call: Attempted, input: unknown, deadline: Deadline | undefined): void {
  const { fiber, site } = call;
  const context = new StepContext(deadline ?? fiber.contextOwner, site, fiber.index, call.attempt);
  const watch = fiber.attemptWatch;
  let result;
  try {
    result = watch ? watch.call(() => call.callFunction(input, context)) : call.callFunction(input, context);
    call.started();
    if (isThenable(result)) return awaitResult(call, input, result, deadline);
  } catch (thrown) {
    if (deadline?.met() !== false) call.threw(site, thrown);
    return;
  }
  if (deadline?.met() !== false) call.returned(input, result);
}

function awaitResult(call: Attempted, input: unknown, pending: PromiseLike<unknown>, deadline?: Deadline): void {
  const { queue } = call.fiber.run;
  Promise.resolve(pending).then(
    (result) => queue.runNow(() => deadline?.met() !== false && call.returned(input, result)),
    (thrown) => queue.runNow(() => deadline?.met() !== false && call.threw(call.site, thrown)),
  );
}

/** The time limit of one attempt. It has a signal of its own, which a later attempt does not share. */
export class Deadline implements ContextOwner, Activity {
  private readonly due: number;
  private readonly owner: ContextOwner;
  private readonly timer: Timer;
  private expired = false;
  private controller: AbortController | undefined = undefined;
  private abortReason: FlowError | undefined = undefined;

  constructor(
    private readonly call: Attempted,
    private readonly timeoutMs: number,
  ) {
    this.owner = call.fiber.contextOwner;
    this.due = now() + timeoutMs;
    this.timer = new Timer(timeoutMs, () => call.fiber.run.queue.runNow(() => this.expire()));
  }

  get family(): string {
    return this.owner.family;
  }

  get host(): Fiber {
    return this.call.fiber;
  }

  signalFor(): AbortSignal {
    this.controller ??= new AbortController();
    if (this.abortReason) this.controller.abort(this.abortReason);
    return this.controller.signal;
  }

  /** Call when the function has settled. If this returns false, the attempt has timed out and its outcome is void. */
  met(): boolean {
    this.timer.clear();
    // A function that blocks the thread keeps the timer from firing, but it is late all the same.
    if (now() > this.due) this.expire();
    return !this.expired;
  }

  interrupt(cancellation: Cancellation): void {
    this.timer.unref();
    this.abort(cancellation.reason);
  }

  private expire(): void {
    if (this.expired) return;
    this.expired = true;
    const error = timeoutError(this.timeoutMs);
    this.abort(error);
    this.call.threw(this.call.site, error);
  }

  private abort(reason: FlowError): void {
    this.abortReason ??= reason;
    this.controller?.abort(reason);
  }
}
