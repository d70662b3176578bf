import { messageOf } from "../../errors/message.js";
import type { LiveSource, SourceContext } from "../../flow/source.js";
import type { Awaitable } from "../../support/thenable.js";
import { ENDED, WAITING, type Feed } from "../core/feed.js";
import { AsyncFeed } from "./async-feed.js";

/** The messages of a queue. Each is acknowledged through its receipt, once that can lose nothing. */
export class LiveFeed implements Feed {
  protected last: unknown = undefined;
  private readonly messages: AsyncFeed;
  /** Those that have a receipt, and have not been acknowledged. The queue is closed only after them. */
  private readonly pending = new Set<Promise<void>>();

  constructor(
    protected readonly source: LiveSource<unknown>,
    private readonly context: SourceContext,
    wake: () => void,
  ) {
    this.messages = new AsyncFeed(source.messages(), wake);
  }

  take(): unknown {
    const message = this.messages.take();
    return message === WAITING || message === ENDED ? message : this.source.itemOf((this.last = message));
  }

  receipt(): (() => void) | undefined {
    return this.acknowledge.bind(this, this.last);
  }

  /** A message that is not acknowledged comes again, so a failure here loses nothing. */
  protected acknowledge(message: unknown): void {
    const acknowledging = (async () => void (await this.source.options.acknowledge(message)))()
      .catch((thrown) =>
        this.context.log?.(`a message could not be acknowledged, and may come again: ${messageOf(thrown)}`),
      )
      .then(() => void this.pending.delete(acknowledging));
    this.pending.add(acknowledging);
  }

  close(): Awaitable<unknown> {
    return Promise.all(this.pending).then(() => this.messages.close());
  }

  progress(): undefined {}
}
