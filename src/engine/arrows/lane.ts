import type { Plan, Site } from "../../flow/program.js";
import { Queue } from "../../support/queue.js";
import type { JoinEntry } from "../durable/join-entry.js";
import type { Feed } from "../feeds/feed.js";
import type { Seats } from "../seats.js";
import type { Backlog } from "./backlog.js";

/** With this many dispatched flows waiting, whatever feeds them from outside their recursion pauses. */
const HIGH_WATER = 1024;
const MIN_OPEN_SUPPLIES = 64;

/** The dispatched flows of one plan in one scope: those that wait to start, and the seats of those that have. */
export class Lane {
  /** Lazy sources from within the recursion come first, since they are work that has been begun. */
  readonly inner = new Supplies();
  readonly outer = new Supplies();
  /** Children that a journal holds from an earlier process. */
  readonly unresumed = new Queue<number>();

  constructor(
    readonly plan: Plan,
    readonly seats: Seats,
    readonly backlog: Backlog,
    readonly pressure: Pressure,
  ) {}

  /** The lazy source to take from next, if any. */
  nextSupply(): Supply | undefined {
    const maxOpen = Math.max(MIN_OPEN_SUPPLIES, this.seats.limit);
    return this.inner.next(maxOpen) ?? (this.pressure.pausesSources ? undefined : this.outer.next(maxOpen));
  }

  get hasMore(): boolean {
    return this.backlog.size + this.unresumed.size + this.inner.all.size + this.outer.all.size > 0;
  }
}

/** The lazy items of one `mapDispatch`, or a gather's own items. */
export interface Supply {
  readonly site: Site;
  /** What its items come from. */
  readonly value: unknown;
  readonly group: Supplies;
  readonly entry: JoinEntry | undefined;
  readonly copiesItems: boolean;
  feed: Feed;
  state: "queued" | "ready" | "waiting";
}

/** Lazy sources, first come first served. Only so many are open at once, since each may hold a file. */
export class Supplies {
  readonly all = new Set<Supply>();
  private readonly queued = new Queue<Supply>();
  private readonly ready = new Queue<Supply>();

  add(supply: Supply): void {
    this.all.add(supply);
    this.queued.push(supply);
  }

  next(maxOpen: number): Supply | undefined {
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

  makeReady(supply: Supply): void {
    supply.state = "ready";
    this.ready.push(supply);
  }
}

/**
 * The backlog of all the lanes of one recursion, or of one lane that is in none. Flows inside the recursion never wait
 * for it, and it waits for nothing that does, so it cannot deadlock.
 */
export class Pressure {
  /** Inputs and inner supplies. */
  waiting = 0;
  outerSupplies = 0;
  /** Flows that are paused at a dispatch until the backlog shrinks. */
  readonly creators = new Queue<() => void>();

  get pausesSources(): boolean {
    return this.waiting >= HIGH_WATER;
  }

  get pausesCreators(): boolean {
    return this.waiting + this.outerSupplies >= HIGH_WATER;
  }
}
