import type { Awaitable } from "../../support/thenable.js";
import { WAITING } from "../core/feed.js";

/** A feed that has at most one request pending, and keeps its failure for the next `take`. */
export abstract class WaitingFeed {
  protected pending = false;
  private failure: { thrown: unknown } | undefined = undefined;
  private onValue: ((value: never) => void) | undefined = undefined;
  private readonly onFulfilled = this.fulfil.bind(this);
  private readonly onRejected = this.reject.bind(this);

  constructor(private readonly wake: () => void) {}

  protected await<T>(request: Awaitable<T>, onValue: (value: T) => void): symbol {
    this.pending = true;
    this.onValue = onValue;
    Promise.resolve(request).then(this.onFulfilled, this.onRejected);
    return WAITING;
  }

  private fulfil(value: unknown): void {
    try {
      this.onValue!(value as never);
    } catch (thrown) {
      return this.reject(thrown);
    }
    this.pending = false;
    this.wake();
  }

  private reject(thrown: unknown): void {
    this.failure = { thrown };
    this.pending = false;
    this.wake();
  }

  protected get hasFailed(): boolean {
    return this.failure !== undefined;
  }

  protected throwIfFailed(): void {
    if (this.failure) throw this.failure.thrown;
  }
}

/** What never opened needs no closing, and `take` reports why. */
export function ignore(): void {}
