import { isA, preview } from "../../errors/message.js";
import type { Collection, Collector } from "../../flow/collector.js";
import type { Into } from "../../flow/options.js";
import { BadItem } from "../../flow/source.js";
import { andThen, isThenable, type Awaitable } from "../../support/thenable.js";
import type { CollectorCalls, CollectorRecord } from "../core/recorder.js";
import type { Run } from "../core/run.js";
import { OpeningContext } from "./opening-context.js";

/** The join that a collector belongs to. */
export interface CollectorOwner {
  readonly family: string;
  readonly run: Run;
  /** How many calls on its collectors are pending. */
  busy: number;
  onCollectorIdle(): void;
  onCollectorFailure(thrown: unknown): void;
}

type Task = () => Awaitable<unknown>;

/** A join's `into` or `onError`, from `open` to `finish` or `abort`. It sees to it that calls never overlap. */
export class OpenCollector implements CollectorCalls {
  collector: Collector<unknown, unknown> | undefined = undefined;
  collection: Collection<unknown, unknown> | undefined = undefined;
  private state: "open" | "broken" | "closed" = "open";
  private pending: Promise<void> | undefined = undefined;
  /** Calls that wait for the pending one: a replay, a checkpoint or the finish, so never many. */
  private tasks: Task[] | undefined = undefined;

  constructor(
    private readonly owner: CollectorOwner,
    readonly record: CollectorRecord | undefined,
  ) {}

  open(into: Into<unknown, unknown, unknown>, value: unknown, role: "results" | "failures"): void {
    const collector = (this.collector = typeof into === "function" ? into(value) : into);
    if (typeof collector?.open !== "function") {
      const option = role === "results" ? "into" : "onError";
      throw new TypeError(
        `the function for ${option} must give a collector, such as toArray(), but gave ${preview(collector)}`,
      );
    }
    const context = new OpeningContext(this.owner, role, this.record);
    this.call(() => andThen(collector.open(context), (collection) => void (this.collection = collection)));
    this.record?.attach(this, collector.reopenable === true);
  }

  /** Only while the owner is not `busy`. Throws what the collection throws. Give a thenable to {@link awaitCall}. */
  add(item: unknown): unknown {
    const { record } = this;
    if (record === undefined) return this.collection!.add(item);
    record.stage(item);
    return record.defers ? undefined : this.collection!.add(item);
  }

  call(task: Task): void {
    if (this.pending) return void (this.tasks ??= []).push(task);
    if (this.state !== "open") return;
    try {
      const result = task();
      if (isThenable(result)) this.awaitCall(result);
    } catch (thrown) {
      this.break(thrown);
    }
  }

  /** Keeps other calls back until `result` settles. The handlers run before any of those. */
  awaitCall(
    result: PromiseLike<unknown>,
    onDone?: () => void,
    onThrow = (thrown: unknown) => this.break(thrown),
  ): void {
    const { owner } = this;
    const settle = (handle: (() => void) | undefined): void =>
      owner.run.queue.runNow(() => {
        this.pending = undefined;
        owner.busy--;
        handle?.();
        while (!this.pending && this.tasks?.length) this.call(this.tasks.shift()!);
        if (owner.busy === 0) owner.onCollectorIdle();
      });
    owner.busy++;
    this.pending = Promise.resolve(result).then(
      () => settle(onDone),
      (thrown) => settle(() => onThrow(thrown)),
    );
  }

  /** Does all that is likely to fail, and shows nothing yet. */
  prepare(then: () => void): void {
    if (this.record) this.call(() => this.record!.seal());
    this.call(() => this.collection!.prepare?.());
    this.call(then);
  }

  finish(accept: (result: unknown) => void): void {
    this.call(() =>
      andThen(this.collection!.finish(), (result) => {
        this.state = "closed";
        this.owner.run.queue.runNow(() => accept(result));
      }),
    );
  }

  /** Aborts the collection once the call under way has ended. */
  async abort(): Promise<void> {
    if (this.state === "open") this.state = "broken";
    // The call under way may be a synchronous one, further up the stack.
    await Promise.resolve();
    await this.pending;
    if (this.state === "broken") await this.collection?.abort?.();
  }

  break(thrown: unknown): void {
    this.state = "broken";
    this.owner.onCollectorFailure(isA(thrown, BadItem) ? thrown.error : thrown);
  }
}
