import { Queue } from "../../../support/queue.js";
import { Condition } from "../time.js";

/** A call that waits for a place. `start` returns false if it no longer wants one. */
export interface WaitingCall {
  start(): boolean;
}

/** What one worker process may have under way, across all runs. */
export class Capacity {
  /** Notified when `hasRoom`, or anything else that a job runner waits for, may have changed. */
  readonly changed = new Condition();
  private calls = 0;
  private readonly waitingCalls = new Queue<WaitingCall>();
  /** Jobs that have entered: how many, or one that must be alone. */
  private inside: number | "one alone" = 0;
  private readonly outside: { alone: boolean; enter: () => void }[] = [];

  constructor(readonly limit: number) {}

  get hasRoom(): boolean {
    return this.calls < this.limit && this.inside !== "one alone" && this.outside.length === 0;
  }

  /** Waits until the job may start its calls. Jobs enter in order. `leave` must follow. */
  enter(alone: boolean): Promise<void> {
    return new Promise((enter) => {
      this.outside.push({ alone, enter });
      this.letIn();
    });
  }

  leave(): void {
    this.inside = this.inside === "one alone" ? 0 : this.inside - 1;
    this.letIn();
    this.changed.notify();
  }

  /** Starts the call now or later. If it does start, `release` must follow. */
  apply(call: WaitingCall): void {
    if (this.calls >= this.limit) this.waitingCalls.push(call);
    else if (call.start()) this.calls++;
  }

  release(): void {
    while (this.waitingCalls.size > 0) if (this.waitingCalls.shift()!.start()) return;
    if (this.calls-- === this.limit) this.changed.notify();
  }

  private letIn(): void {
    while (this.outside.length > 0 && this.inside !== "one alone" && (this.inside === 0 || !this.outside[0].alone)) {
      const { alone, enter } = this.outside.shift()!;
      this.inside = alone ? "one alone" : this.inside + 1;
      enter();
    }
  }
}
