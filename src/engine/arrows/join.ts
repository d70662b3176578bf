import type { FlowError } from "../../errors/flow-error.js";
import type { Gate } from "../../flow/arrow.js";
import type { Failure } from "../../flow/options.js";
import type { Plan, Site } from "../../flow/program.js";
import { BadItem, type SourceProgress } from "../../flow/source.js";
import { advance, launch } from "../advance.js";
import { ENDED, WAITING, type Feed } from "../feeds/feed.js";
import { openFeed } from "../feeds/open-feed.js";
import type { Fiber } from "../fiber.js";
import { DROPPED } from "../outcome.js";
import { pace } from "../pace.js";
import { Seats } from "../seats.js";
import type { Fused } from "../steps/fuse.js";
import { SUSPENDED } from "../steps/plain.js";
import { FanOut } from "./fan-out.js";
import { Reorder, VACANT } from "./reorder.js";

/** An ordered join runs this far ahead of its oldest unfinished child, or four times its concurrency if that is more. */
const MIN_WINDOW = 256;

class Failed {
  constructor(readonly failure: Failure<unknown>) {}
}

/** `mapJoin` and `collect`. */
export class Join extends FanOut {
  private readonly plan: Plan;
  private readonly seats: Seats;
  private readonly ordered: boolean;
  private readonly window: number;
  /** Nothing but the collector has to hear of each child. */
  private readonly isBare: boolean;
  private readonly gate: Gate | undefined;
  /** Gone once it has ended or been closed. */
  private feed: Feed | undefined = undefined;
  /** The index of the next child to start, and of the next outcome to collect. */
  private admitted = 0;
  private collected = 0;
  private early: Reorder | undefined = undefined;
  /** Children that a journal holds from an earlier process, highest index first. */
  private unresumed: number[] | undefined = undefined;

  constructor(owner: Fiber, site: Site) {
    super(owner.run, site, owner);
    this.plan = site.children[0];
    this.seats = new Seats(this.run.concurrencyOf(site), this);
    this.ordered = site.arrow.options.ordered !== false;
    this.window = this.ordered ? Math.max(MIN_WINDOW, 4 * this.seats.limit) : Infinity;
    this.entry = owner.entry?.joinAt(site);
    this.gate = site.arrow.gate;
    this.isBare = !this.entry && !this.gate && !this.catches;
    if (this.gate) this.gate.onOpen = this.wake;
    if (this.gate && this.entry) this.gate.onRead = this.onRead.bind(this);
  }

  private onRead(): void {
    this.results!.log!.noteChanged();
    this.pump();
  }

  /** A journal must not record the end of a stream while there are results that a crash would lose. */
  protected override get isDone(): boolean {
    return this.isQuiet && !this.hasMore() && !(this.gate?.onRead && (this.gate.holdsResults || this.uncollected > 0));
  }

  begin(value: unknown): void {
    const { entry } = this;
    try {
      const items = (): unknown => this.select(value);
      this.feed = entry ? entry.openFeed(items, this.wake) : openFeed(items(), this.wake);
    } catch (thrown) {
      return this.failWith(thrown, "SOURCE_FAILED");
    }
    if (this.stop) return this.cutShort();
    if (entry) {
      const indexes = entry.storedFlows().map(({ index }) => index);
      this.admitted = entry.admitted;
      this.collected = indexes[0] ?? entry.admitted;
      if (indexes.length > 0) this.unresumed = indexes.reverse();
    }
    this.openCollectors(value);
    this.pump();
  }

  override hasMore(): boolean {
    return this.feed !== undefined || this.unresumed !== undefined;
  }

  couldAdmit(): boolean {
    const { seats } = this;
    if (!seats.hasRoom || this.admitted - this.collected >= this.window + seats.standingRoom + seats.lent) return false;
    return this.collectorsHaveRoom && (this.gate === undefined || this.gate.isOpen);
  }

  protected admit(): boolean {
    if (this.seats.recall()) return true;
    if (this.unresumed !== undefined) return this.resumeOne(this.unresumed);
    const item = this.couldAdmit() ? this.takeItem() : WAITING;
    if (item === WAITING) return false;
    this.start(item);
    return true;
  }

  /** The next item, or `WAITING` if there is none, for now or for good. */
  private takeItem(): unknown {
    if (this.feed === undefined) return WAITING;
    try {
      const item = this.feed.take();
      if (item !== ENDED) return item;
    } catch (thrown) {
      this.failWith(thrown, "SOURCE_FAILED");
    }
    this.cutShort();
    return WAITING;
  }

  private start(item: unknown): void {
    this.tally.read++;
    const fiber = this.spawn(this.admitted++);
    this.seats.take(fiber);
    this.startItem(fiber, this.plan, item, this.entry);
  }

  private resumeOne(indexes: number[]): boolean {
    if (!this.seats.hasRoom || !this.collectorsHaveRoom) return false;
    const fiber = this.spawn(indexes.pop()!);
    if (indexes.length === 0) this.unresumed = undefined;
    this.seats.take(fiber);
    fiber.entry = this.entry!.flowAt(this.plan.first.id, fiber.index);
    launch(fiber, this.plan, undefined);
    return true;
  }

  protected cutShort(): void {
    const { feed } = this;
    this.feed = undefined;
    if (feed) this.closeFeed(feed);
  }

  onResult(fiber: Fiber, value: unknown): void {
    if (this.isBare && this.plan.first.fused !== undefined && this.isInTurn(fiber)) this.relay(fiber, value);
    else this.onOutcome(fiber, value);
  }

  private isInTurn({ index }: Fiber): boolean {
    return !this.ordered || (index === this.collected && (this.early === undefined || this.early.size === 0));
  }

  /**
   * The fast path. A child that ends in its turn hands its fiber and its seat straight to the next item, for as long as
   * those end without waiting. That spares each item the release, the pump and the spawn, which is a third of its cost.
   */
  private relay(fiber: Fiber, value: unknown): void {
    const { first } = this.plan;
    const { seats, tally } = this;
    const fused = first.fused as Fused;
    const results = this.results!;
    const beginnings = this.run.tallies[first.id];
    do {
      this.collected++;
      tally.collected++;
      results.add(value);
      const goesOn = this.stop === undefined && results.isEager && seats.staysFree && pace.allowsMore();
      const item = goesOn && beginnings.arrived < beginnings.nextCareful ? this.takeItem() : WAITING;
      const isOdd = typeof item === "object" ? item instanceof BadItem || item instanceof Promise : item === WAITING;
      if (isOdd || this.stop !== undefined) return this.endRelay(fiber, item);
      tally.read++;
      beginnings.arrived++;
      fiber.index = this.admitted++;
      fiber.careful = false;
      fiber.controller = undefined;
      value = fused(fiber, item);
      if (value === SUSPENDED) return;
    } while (fiber.site.kind === "end" && this.isInTurn(fiber));
    advance(fiber, fiber.site, value);
  }

  private endRelay(fiber: Fiber, item: unknown): void {
    this.seats.taken--;
    this.release(fiber);
    if (this.stop) return this.settle();
    if (item !== WAITING) this.start(item);
    this.pump();
  }

  private onOutcome(fiber: Fiber, value: unknown): void {
    const { index } = fiber;
    this.seats.taken--;
    this.release(fiber);
    if (index === this.collected || !this.ordered) {
      this.collect(index, value);
      if (this.early !== undefined) this.collectEarly(this.early);
    } else {
      (this.early ??= new Reorder()).put(index, value, this.collected);
    }
    if (!this.isPumping) this.pump();
  }

  onNoResult(fiber: Fiber): void {
    this.onOutcome(fiber, DROPPED);
  }

  override onFailure(fiber: Fiber, error: FlowError): void {
    const failure = this.failureOf(fiber, error);
    if (!failure) return super.onFailure(fiber, error);
    fiber.entry?.saveFailure(error, failure.input);
    this.onOutcome(fiber, new Failed(failure));
  }

  private collectEarly(early: Reorder): void {
    while (early.size !== 0 && this.stop === undefined) {
      const outcome = early.take(this.collected);
      if (outcome === VACANT) return;
      this.collect(this.collected, outcome);
    }
  }

  private collect(index: number, outcome: unknown): void {
    let kept = true;
    this.collected++;
    if (outcome === DROPPED) {
      this.tally.itemsFiltered++;
    } else if (this.catches && outcome instanceof Failed) {
      this.tally.itemsFailed++;
      kept = this.failures!.add(outcome.failure);
    } else {
      this.tally.collected++;
      kept = this.results!.add(outcome);
    }
    if (kept) this.entry?.forgetFlow(this.plan.first.id, index);
  }

  override onStop(): void {
    if (this.gate) {
      this.gate.stopped = true;
      // So that a resumed stream repeats nothing that its reader has had.
      this.results?.log?.checkpointSoon();
    }
    this.cutShort();
    super.onStop();
  }

  get width(): number {
    return this.seats.limit;
  }

  override get outOfTurn(): number {
    return this.early?.size ?? 0;
  }

  override progress(): SourceProgress | undefined {
    return this.feed?.progress() ?? (this.feed ? undefined : { done: this.collected, total: this.admitted });
  }
}
