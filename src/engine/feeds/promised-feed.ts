import type { SourceProgress } from "../../flow/source.js";
import type { Awaitable } from "../../support/thenable.js";
import { WAITING, type Feed } from "../core/feed.js";
import { ignore, WaitingFeed } from "./waiting-feed.js";

export class PromisedFeed extends WaitingFeed implements Feed {
  private feed: Feed | undefined = undefined;

  constructor(
    private readonly opening: Promise<Feed>,
    wake: () => void,
    /** How far an earlier process had come. */
    private readonly meanwhile?: SourceProgress,
  ) {
    super(wake);
    this.await(opening, (feed) => (this.feed = feed));
  }

  get isOpening(): boolean {
    return this.feed === undefined && !this.hasFailed;
  }

  get isFinite(): boolean | undefined {
    return this.feed?.isFinite;
  }

  get receipt(): Feed["receipt"] {
    return this.feed?.receipt?.bind(this.feed);
  }

  take(): unknown {
    if (this.feed) return this.feed.take();
    this.throwIfFailed();
    return WAITING;
  }

  close(): Awaitable<unknown> {
    return this.feed ? this.feed.close() : this.opening.then((feed) => feed.close(), ignore);
  }

  progress(): SourceProgress | undefined {
    return this.feed ? this.feed.progress() : this.meanwhile;
  }
}
