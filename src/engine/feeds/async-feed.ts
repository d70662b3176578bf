import type { Awaitable } from "../../support/thenable.js";
import { Timer } from "../core/timer.js";
import { ENDED, WAITING, type Feed } from "../core/feed.js";
import { WaitingFeed } from "./waiting-feed.js";

const CLOSE_PATIENCE_MS = 250;

export class AsyncFeed extends WaitingFeed implements Feed {
  private readonly iterator: AsyncIterator<unknown>;
  private next: unknown = WAITING;
  private readonly accept = this.keep.bind(this);

  constructor(
    private readonly items: AsyncIterable<unknown> & { destroy?: () => void },
    wake: () => void,
  ) {
    super(wake);
    this.iterator = items[Symbol.asyncIterator]();
  }

  take(): unknown {
    this.throwIfFailed();
    const { next } = this;
    if (next === WAITING) return this.pending ? WAITING : this.await(this.iterator.next(), this.accept);
    if (next !== ENDED) this.next = WAITING;
    return next;
  }

  private keep(result: IteratorResult<unknown>): void {
    this.next = result.done ? ENDED : result.value;
  }

  close(): Awaitable<unknown> {
    if (this.next === ENDED || this.hasFailed) return;
    // A stream's iterator would close only after its pending read, which may never end.
    if (typeof this.items.destroy === "function") this.items.destroy();
    const closing = this.iterator.return?.();
    if (!this.pending || !closing) return closing;
    // A generator closes only after its pending `next`, and one that is waiting for input may do so for ever.
    return new Promise((resolve, reject) => {
      const patience = new Timer(CLOSE_PATIENCE_MS, () => resolve(undefined));
      void Promise.resolve(closing)
        .then(resolve, reject)
        .then(() => patience.clear());
    });
  }

  progress(): undefined {}
}
