import { now } from "../../components/resources/clock.js";
import type { FlowError } from "../../errors/flow-error.js";
import type { ContextOwner } from "../context.js";
import { timeoutError } from "../failures.js";
import type { Errand, Fiber } from "../fiber.js";
import type { Stop } from "../stop.js";
import { Timer } from "../timer.js";

/** One attempt under `timeoutMs`. It has a signal of its own, which a later attempt does not share. */
export class Deadline implements ContextOwner, Errand {
  private readonly due: number;
  private readonly owner: ContextOwner;
  private readonly timer: Timer;
  private expired = false;
  private controller: AbortController | undefined = undefined;
  private abortReason: FlowError | undefined = undefined;

  constructor(
    private readonly fiber: Fiber,
    private readonly timeoutMs: number,
    private readonly onTimeout: (error: FlowError) => void,
  ) {
    this.owner = fiber.contextOwner;
    this.due = now() + timeoutMs;
    this.timer = new Timer(timeoutMs, () => this.expire());
  }

  get family(): string {
    return this.owner.family;
  }

  get host(): Fiber {
    return this.fiber;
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

  interrupt(stop: Stop): void {
    this.timer.unref();
    this.abort(stop.reason);
  }

  private expire(): void {
    if (this.expired) return;
    this.expired = true;
    const error = timeoutError(this.timeoutMs);
    this.abort(error);
    this.onTimeout(error);
  }

  private abort(reason: FlowError): void {
    this.abortReason ??= reason;
    this.controller?.abort(reason);
  }
}
