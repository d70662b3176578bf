import type { AsyncResource } from "node:async_hooks";
import { leavesOf } from "../errors/combine.js";
import type { FlowError } from "../errors/flow-error.js";
import { Queue } from "../support/queue.js";
import type { Channel } from "./channel.js";
import type { RunOptions } from "./options.js";
import { cancellation } from "./lifecycle.js";
import type { SingleRun } from "./single-run.js";

type Next = IteratorResult<unknown, undefined>;

const DONE: Next = { done: true, value: undefined };

/** The iterator of a stream. Written out, because a generator would cost more for each result than the engine does. */
export class StreamReader implements AsyncIterableIterator<unknown> {
  private state: "unstarted" | "running" | "ended" | "closed" = "unstarted";
  private running: SingleRun | undefined = undefined;
  private ending: Promise<void> | undefined = undefined;
  private error: FlowError | undefined = undefined;
  private readonly requests = new Queue<(next: Next | Promise<never>) => void>();

  constructor(
    private readonly channel: Channel,
    private readonly options: RunOptions,
    /** The one in which `stream` was called. */
    private readonly context: AsyncResource,
    private readonly makeRun: () => SingleRun,
  ) {
    channel.onAdd = () => this.serve();
  }

  [Symbol.asyncIterator](): this {
    return this;
  }

  next(): Promise<Next> {
    if (this.state === "unstarted") this.ending = this.context.runInAsyncScope(() => this.run());
    if (this.state === "closed") return Promise.resolve(DONE);
    this.channel.markRead();
    if (this.requests.size === 0 && this.hasResult) return Promise.resolve({ done: false, value: this.channel.take() });
    return new Promise((resolve) => {
      this.requests.push(resolve);
      this.serve();
    });
  }

  /** The reader has what it wanted, so failures of flows that it will never read are logged, not thrown. */
  async return(): Promise<Next> {
    const wasOpen = this.state !== "closed";
    this.close();
    this.running?.cancel();
    this.channel.abandon(cancellation(undefined));
    await this.ending;
    if (wasOpen) for (const error of leavesOf(this.error)) this.running?.execution.reportLate(error);
    return DONE;
  }

  private async run(): Promise<void> {
    const { signal } = this.options;
    const onAbort = (): void => this.channel.abandon(cancellation(signal!.reason));
    this.state = "running";
    try {
      const ending = (this.running = this.makeRun()).run();
      signal?.addEventListener("abort", onAbort);
      await ending.finally(() => signal?.removeEventListener("abort", onAbort));
    } catch (error) {
      this.error = error as FlowError;
    }
    if (this.state === "running") this.state = "ended";
    this.serve();
  }

  /** After a failure the results before it are still handed over, unless a resumed run will do that. */
  private get hasResult(): boolean {
    const { channel, options } = this;
    return channel.size > 0 && !options.signal?.aborted && !(options.journal !== undefined && this.state === "ended");
  }

  private serve(): void {
    const { requests, channel } = this;
    while (requests.size > 0 && this.hasResult) requests.shift()!({ done: false, value: channel.take() });
    if (requests.size > 0) channel.markRead();
    if (requests.size === 0 || this.state !== "ended") return;
    const error = this.error ?? (channel.size > 0 ? cancellation(this.options.signal!.reason) : undefined);
    if (error) requests.shift()!(Promise.reject(error));
    this.close();
  }

  private close(): void {
    this.state = "closed";
    while (this.requests.size > 0) this.requests.shift()!(DONE);
  }
}
