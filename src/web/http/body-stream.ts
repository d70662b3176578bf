import type { Dispatcher } from "undici";

/** The connection is paused while this much waits to be read. */
const HIGH_WATER_BYTES = 1024 * 1024;

/**
 * A body as it arrives, still compressed, in runs of chunks. Unlike a `Readable`, it gives all that came before an
 * error, which a resumed download then need not ask for again.
 */
export class BodyStream implements AsyncIterable<Buffer[]> {
  /** Settles when the connection has no more to do for it. */
  readonly ended: Promise<Error | undefined>;
  private settle!: (error: Error | undefined) => void;
  private hasEnded = false;
  private chunks: Buffer[] = [];
  private size = 0;
  private wake: (() => void) | undefined;

  constructor(private readonly controller: Dispatcher.DispatchController) {
    this.ended = new Promise((resolve) => (this.settle = resolve));
  }

  push(chunk: Buffer): void {
    this.chunks.push(chunk);
    if ((this.size += chunk.length) >= HIGH_WATER_BYTES) this.controller.pause();
    this.wake?.();
  }

  end(error?: Error): void {
    this.hasEnded = true;
    this.settle(error);
    this.wake?.();
  }

  /** Drops the rest. Whoever gets a stream must call this, read or not. */
  close(): void {
    if (!this.hasEnded) this.controller.abort(new Error("the body is not wanted"));
  }

  async *[Symbol.asyncIterator](): AsyncGenerator<Buffer[], void> {
    while (this.chunks.length > 0 || !this.hasEnded) {
      if (this.chunks.length === 0) {
        await new Promise<void>((resolve) => (this.wake = resolve));
        continue;
      }
      const { chunks } = this;
      this.chunks = [];
      this.size = 0;
      if (!this.hasEnded) this.controller.resume();
      yield chunks;
    }
    const error = await this.ended;
    if (error) throw error;
  }
}
