import { roughSize } from "../../codec/rough-size.js";
import type { Plan } from "../../flow/program.js";
import { Queue } from "../../support/queue.js";
import { Line } from "../../components/resources/line.js";
import type { Admission } from "../core/admission.js";
import type { Feed } from "../core/feed.js";
import type { Backlog, ChildRecord, FeedRecord, LazyItemsOrigin, LazyItemsRecord } from "../core/recorder.js";

/** With this many dispatched flows waiting, or the fewest and this many bytes, whatever feeds them from outside their recursion pauses. */
const HIGH_WATER = { most: 1024, fewest: 64, bytes: 64 * 1024 * 1024 };
const MEASURED_EVERY = 7;
const MIN_OPEN_SOURCES = 64;

/** The dispatched flows of one plan in one scope: those that wait to start, and the admission of the rest. */
export class DispatchQueue {
  /** Lazy items from within the recursion come first, since they are work that has been begun. */
  readonly inner = new LazySources();
  readonly outer = new LazySources();
  /** Children that a journal holds from an earlier process. */
  readonly stored = new Queue<ChildRecord>();

  constructor(
    readonly plan: Plan,
    readonly admission: Admission,
    readonly backlog: Backlog,
    readonly pressure: Backpressure,
    readonly priority: ((input: unknown) => number) | undefined,
  ) {}

  /** The lazy items to take from next, if any. */
  nextSource(): LazyItems | undefined {
    const maxOpen = Math.max(MIN_OPEN_SOURCES, this.admission.limit);
    return this.inner.next(maxOpen) ?? (this.pressure.pausesSources ? undefined : this.outer.next(maxOpen));
  }

  get hasMore(): boolean {
    return this.backlog.size + this.stored.size + this.inner.all.size + this.outer.all.size > 0;
  }
}

/** The lazy items of one `mapDispatch`, or a gather's own items. */
export interface LazyItems {
  readonly origin: LazyItemsOrigin;
  readonly group: LazySources;
  readonly record: LazyItemsRecord | FeedRecord | undefined;
  readonly copiesItems: boolean;
  readonly feed: Feed;
  state: "queued" | "ready" | "waiting";
}

/** Lazy items, first come first served. Only so many are open at once, since each may hold a file. */
class LazySources {
  readonly all = new Set<LazyItems>();
  private readonly queued = new Queue<LazyItems>();
  private readonly ready = new Queue<LazyItems>();

  add(items: LazyItems): void {
    this.all.add(items);
    this.queued.push(items);
  }

  next(maxOpen: number): LazyItems | undefined {
    if (this.ready.size === 0 && this.queued.size > 0 && this.all.size - this.queued.size < maxOpen) {
      this.makeReady(this.queued.shift()!);
    }
    return this.ready.peek();
  }

  /** The one that `next` gave has nothing yet. */
  setAside(): void {
    this.ready.shift()!.state = "waiting";
  }

  /** The one that `next` gave has ended. */
  remove(): void {
    this.all.delete(this.ready.shift()!);
  }

  makeReady(items: LazyItems): void {
    items.state = "ready";
    this.ready.push(items);
  }
}

/**
 * The backlog of all the queues of one recursion, or of one queue that is in none. Flows inside the recursion never wait
 * for it, and it waits for nothing that does, so it cannot deadlock.
 */
export class Backpressure {
  /** Inputs, and lazy items from within the recursion. */
  waiting = 0;
  outerSources = 0;
  /** Flows that are paused at a dispatch until the backlog shrinks. */
  readonly creators = new Queue<() => void>();
  private highWater = HIGH_WATER.most;
  private bytesEach = 0;
  private unmeasured = 0;

  /** Notes a value that waits. Some are measured, and the largest of late stands for the rest. */
  note(value: unknown): void {
    if (++this.unmeasured < MEASURED_EVERY) return;
    const { most, fewest, bytes } = HIGH_WATER;
    this.unmeasured = 0;
    this.bytesEach = Math.max(roughSize(value), this.bytesEach * 0.75);
    this.highWater = Math.min(Math.max(bytes / this.bytesEach, fewest), most);
  }

  get pausesSources(): boolean {
    return this.waiting >= this.highWater;
  }

  get pausesCreators(): boolean {
    return this.waiting + this.outerSources >= this.highWater;
  }
}

/** A backlog in memory: highest priority first, and first in, first out among equals. */
export class PriorityBacklog implements Backlog {
  size = 0;
  private readonly levels = new Map<number, Level>();
  private readonly order = new Line<Level>();

  push(input: unknown, priority: number): void {
    let level = this.levels.get(priority);
    if (!level) {
      this.levels.set(priority, (level = { arrival: -priority, index: -1, inputs: new Queue() }));
      this.order.add(level);
    }
    level.inputs.push(input);
    this.size++;
  }

  shift(): unknown {
    const level = this.order.first!;
    if (level.inputs.size === 1) {
      this.order.remove(level);
      this.levels.delete(-level.arrival);
    }
    this.size--;
    return level.inputs.shift();
  }
}

interface Level {
  /** The priority, negated: a line puts the lowest first. */
  readonly arrival: number;
  index: number;
  readonly inputs: Queue<unknown>;
}
