import type { Site } from "../../flow/program.js";
import { park } from "./admission.js";
import type { Cancellation } from "./cancellation.js";
import type { Activity, Fiber } from "./fiber.js";
import type { CallOrigin, RemoteCall } from "./remote.js";

/** A flow's call to a worker. Replies come in no run's async context, so each goes through the run's queue. */
export abstract class RemoteActivity<Step extends Site = Site> implements RemoteCall, Activity {
  attempt = 1;
  timeoutMs = 0;
  reportsStart = false;
  divisible = false;
  readonly index: number;
  private endIdling: (() => void) | undefined = undefined;

  constructor(
    protected readonly fiber: Fiber,
    readonly steps: readonly Step[],
    readonly value: unknown,
  ) {
    this.index = fiber.index;
  }

  protected abstract onResult(value: unknown): void;
  protected abstract onError(offset: number, error: unknown): void;
  protected onDrop(_offset: number): void {}

  get origin(): CallOrigin {
    return this.fiber.instance.originOf(this.fiber.contextOwner.family);
  }

  get mayWait(): boolean {
    return this.fiber.frame.hasNoRoomFor(this.fiber);
  }

  /** A call that is a batch in itself does not make room for more. */
  submit(): void {
    const { fiber, steps } = this;
    const remote = fiber.run.remote!;
    fiber.status = "worker";
    remote.submit(this);
    if (!this.divisible) park(fiber, steps[0], remote.demand(steps));
  }

  interrupt(cancellation: Cancellation): void {
    this.fiber.run.remote!.abort(this, cancellation.reason);
  }

  started(): void {}

  demandRose(): void {
    const { fiber, steps } = this;
    if (fiber.parked)
      fiber.run.queue.runNow(() => fiber.admission!.raiseDemand(steps[0], fiber.run.remote!.demand(steps)));
  }

  idles(): void {
    if (!this.endIdling) this.fiber.idlesUntil(new Promise<void>((resolve) => (this.endIdling = resolve)));
  }

  resolve(value: unknown): void {
    this.settle(() => this.onResult(value));
  }

  drop(offset: number): void {
    this.settle(() => this.onDrop(offset));
  }

  reject(offset: number, error: unknown): void {
    this.settle(() => this.onError(offset, error));
  }

  private settle(tell: () => void): void {
    this.endIdling?.();
    this.fiber.run.queue.runNow(tell);
  }
}
