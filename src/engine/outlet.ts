import { BasicComponent } from "../components/basic-component.js";
import { preview } from "../errors/message.js";
import type { Collection } from "../flow/collector.js";
import type { Into } from "../flow/options.js";
import { Queue } from "../support/queue.js";
import { andThen, isThenable, type Awaitable } from "../support/thenable.js";
import type { CollectorLog } from "./durable/collector-log.js";
import { OpeningContext } from "./opening-context.js";
import { promptly } from "./schedulers.js";

/** Past this many calls waiting for a collector, its join starts no more children. */
const MAX_BACKLOG = 64;

/** The join that an outlet belongs to. */
export interface OutletOwner {
  readonly family: string;
  pump(): void;
  onCollectorFailure(thrown: unknown): void;
}

/** Calls a collector serially. While it is synchronous, each call is made at once; otherwise calls wait in line. */
export class Outlet {
  collection: Collection<unknown, unknown> | undefined = undefined;
  /** Calls that are under way or in line. */
  backlog = 0;
  private state: "open" | "broken" | "closed" = "open";
  private line: CallLine | undefined = undefined;

  constructor(
    private readonly owner: OutletOwner,
    readonly log: CollectorLog | undefined,
  ) {}

  open(into: Into<unknown, unknown, unknown>, value: unknown, role: string): void {
    const collector = typeof into === "function" ? into(value) : into;
    if (typeof collector?.open !== "function") {
      throw new TypeError(
        `the function for ${role === "results" ? "into" : "onError"} must give a collector, such as toArray(), but gave ${preview(collector)}`,
      );
    }
    const context = new OpeningContext(this.owner, role, this.log);
    this.call(() => andThen(collector.open(context), (collection) => void (this.collection = collection)));
    this.log?.attach(this);
  }

  /** Children wait for the collector to open, so that one that cannot open wastes no work. */
  get hasRoom(): boolean {
    return this.backlog === 0 || (this.backlog < MAX_BACKLOG && this.collection !== undefined);
  }

  /** Whether it has taken every item so far, and wants more. */
  get isEager(): boolean {
    return this.backlog === 0 && this.collection!.closed !== true;
  }

  /** Returns false if a journal could not log the item, so that the flow that made it must stay stored. */
  add(item: unknown): boolean {
    let logged = false;
    try {
      this.log?.append(item);
      logged = true;
      if (this.backlog !== 0) this.enqueue(() => this.collection!.add(item));
      else this.awaitIfPending(this.collection!.add(item));
    } catch (thrown) {
      this.break(thrown);
    }
    return logged;
  }

  /** Makes a call on the collection, now if no other is under way. */
  call(task: () => Awaitable<unknown>): void {
    if (this.backlog !== 0) return this.enqueue(task);
    if (this.state !== "open") return;
    try {
      this.awaitIfPending(task());
    } catch (thrown) {
      this.break(thrown);
    }
  }

  finish(accept: (result: unknown) => void): void {
    const finish = (): Awaitable<void> =>
      andThen(this.collection!.finish(), (result) => {
        this.state = "closed";
        accept(result);
      });
    this.call(
      this.log ? () => andThen(this.log!.seal(), () => (this.state === "open" ? finish() : undefined)) : finish,
    );
  }

  /** Drops the calls in line, and aborts the collection after the one under way. */
  async abort(): Promise<void> {
    if (this.state === "open") this.state = "broken";
    // The call under way may be a synchronous one, further up the stack.
    await Promise.resolve();
    if (this.backlog > 0) await new Promise<void>((resolve) => this.line!.enqueueEvent(resolve));
    if (this.state === "broken") await this.collection?.abort?.();
  }

  private awaitIfPending(pending: unknown): void {
    if (pending === undefined || !isThenable(pending)) return;
    const settled = Promise.resolve(pending).catch((thrown) => this.break(thrown));
    this.push(() => settled);
  }

  private enqueue(task: () => Awaitable<unknown>): void {
    this.push(() => (this.state === "open" ? task() : undefined));
  }

  /** The join is not asked for more after each quick call, or the line would never empty and calls stay queued for good. */
  private push(task: () => Awaitable<unknown>): void {
    this.backlog++;
    (this.line ??= new CallLine({ scheduler: promptly })).enqueueEvent(() => {
      let pending;
      try {
        pending = task();
      } catch (thrown) {
        this.break(thrown);
      }
      if (isThenable(pending)) return this.awaitCall(pending);
      if (--this.backlog === 0) this.owner.pump();
      return undefined;
    });
  }

  private async awaitCall(pending: PromiseLike<unknown>): Promise<void> {
    try {
      await pending;
    } catch (thrown) {
      this.break(thrown);
    }
    this.backlog--;
    this.owner.pump();
  }

  private break(thrown: unknown): void {
    this.state = "broken";
    this.owner.onCollectorFailure(thrown);
  }
}

type QueuedCall = () => Promise<void> | void;

class CallLine extends BasicComponent<QueuedCall> {
  private readonly calls = new Queue<QueuedCall>();

  override processEvent(call: QueuedCall): void {
    this.calls.push(call);
  }

  override async run(): Promise<void> {
    while (this.calls.size > 0) {
      const pending = this.calls.shift()!();
      if (pending !== undefined) await pending;
    }
  }
}
