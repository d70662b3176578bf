import type { Gate } from "../../flow/arrow.js";
import type { Plan, Site } from "../../flow/program.js";
import { Source, type SourceProgress } from "../../flow/source.js";
import { Admission } from "../core/admission.js";
import { launch } from "../core/advance.js";
import { failureAt } from "../core/failures.js";
import { isItem, WAITING, type Feed } from "../core/feed.js";
import type { Fiber } from "../core/fiber.js";
import type { JoinRecord, PartRecord, PartsOf } from "../core/recorder.js";
import { SUSPENDED } from "../core/run.js";
import { Collecting } from "./collecting.js";

/** An ordered join runs this far ahead of its oldest unfinished child, or four times its concurrency if that is more. */
const MIN_WINDOW = 256;

/** `mapJoin` and `collect`. */
export class Join extends Collecting {
  /** Its items, if they are a `Source`. */
  source: Source<unknown> | undefined = undefined;
  protected readonly plan: Plan;
  protected readonly admission: Admission;
  private readonly window: number;
  private readonly gate: Gate | undefined;
  /** Gone once it has ended or been closed. */
  protected feed: Feed | undefined = undefined;
  /** Whether a journal may hold more children from an earlier process. */
  protected hasStored: boolean;
  /** Whether `onOutcome` is on the stack. */
  private isLooping = false;

  constructor(
    owner: Fiber,
    site: Site,
    record: JoinRecord | undefined,
    ordered = site.arrow.options.ordered !== false,
  ) {
    super(owner.instance, site, owner, record, ordered);
    this.plan = site.children[0];
    this.admission = new Admission(this.run.optionsOf(site).concurrency, this, owner);
    this.window = site.arrow.options.ordered === false ? Infinity : Math.max(MIN_WINDOW, 4 * this.admission.limit);
    this.hasStored = record !== undefined;
    this.gate = site.arrow.gate;
    if (this.gate) this.gate.onOpen = this.pumpFromOutside.bind(this);
  }

  private pumpFromOutside(): void {
    this.run.queue.runNow(() => this.pump());
  }

  begin(value: unknown, inParts?: PartsOf): void {
    try {
      this.feed = this.openFeed(() => this.itemsOf(value), this.site, this.record, this.pump.bind(this), inParts);
    } catch (thrown) {
      return this.failWith(thrown, "SOURCE_FAILED");
    }
    if (this.cancellation) return this.closeItems();
    this.openCollectors(value);
    this.pump();
  }

  private itemsOf(value: unknown): unknown {
    const items = this.select(value);
    if (items instanceof Source) this.source = items;
    return items;
  }

  override hasMore(): boolean {
    return this.feed !== undefined || this.hasStored;
  }

  override couldAdmit(): boolean {
    const { admission } = this;
    if (this.live >= this.window && this.live >= this.window + admission.parkingRoom + admission.idleRoom) return false;
    return this.collectorsHaveRoom && (this.gate === undefined || this.gate.isOpen) && admission.hasRoom;
  }

  protected admit(): boolean {
    if (this.admission.recall()) return true;
    if (this.isFull) this.closeItems();
    if (this.cancellation !== undefined || !this.couldAdmit()) return false;
    return this.hasStored ? this.resumeOne() : this.startNext();
  }

  /** Whether the collector wants no more. A getter that throws fails the join. */
  private get isFull(): boolean {
    try {
      return this.results!.collection?.closed === true;
    } catch (thrown) {
      this.onCollectorFailure(thrown);
      return true;
    }
  }

  protected offerSpareShares(): void {
    this.admission.offerSpareShares();
  }

  /**
   * The loop in which a join spends its time. A child that is collected at once passes its fiber, and its place under the
   * concurrency limit, to the next item, for as long as those end without waiting.
   */
  protected override onOutcome(fiber: Fiber, outcome: unknown): void {
    if (this.isLooping) return super.onOutcome(fiber, outcome);
    this.isLooping = true;
    const { passesOn } = this;
    while (outcome !== SUSPENDED && this.offer(fiber, outcome)) {
      const item = passesOn && !this.isFull && this.run.queue.allowsMore() ? this.takeItem() : WAITING;
      if (!isItem(item) || this.cancellation !== undefined) {
        this.release(fiber);
        if (this.cancellation) this.settle();
        break;
      }
      fiber.index = this.counters.admitted++;
      fiber.turn = this.nextTurn();
      if (fiber.controller !== undefined) fiber.controller = undefined;
      outcome = this.startOn(fiber, item, true);
    }
    this.isLooping = false;
    if (outcome !== SUSPENDED) this.onCollectorIdle();
  }

  /** Whether the next item may start now, and nothing else is waiting for a place. */
  protected get passesOn(): boolean {
    return !this.hasStored && this.uncollected === 0 && this.gate === undefined && this.admission.passesOn;
  }

  protected startNext(): boolean {
    const item = this.takeItem();
    return item !== WAITING && this.startTaken(item);
  }

  /** Only the item that was taken last can be put back. */
  protected startTaken(item: unknown, wasLast = true): true {
    const fiber = this.newChild(this.counters.admitted++, this.nextTurn());
    const outcome = this.startOn(fiber, item, wasLast);
    if (outcome !== SUSPENDED) this.onOutcome(fiber, outcome);
    return true;
  }

  private startOn(fiber: Fiber, item: unknown, wasLast: boolean): unknown {
    this.tally.read++;
    if (this.feed !== undefined && this.feed.receipt !== undefined) fiber.receipt = this.feed.receipt();
    return this.startItem(fiber, this.plan, item, wasLast ? this.record : undefined);
  }

  /** The next item, or `WAITING` if there is none, for now or for good. */
  protected takeItem(): unknown {
    if (this.feed === undefined) return WAITING;
    try {
      const item = this.feed.take();
      if (isItem(item) || item === WAITING) return item;
    } catch (thrown) {
      this.failWith(thrown, "SOURCE_FAILED");
    }
    this.closeItems();
    return WAITING;
  }

  private nextTurn(): number {
    return this.ordered === true ? this.turns++ : 0;
  }

  protected newChild(index: number, turn: number): Fiber {
    const fiber = this.spawn(index);
    fiber.turn = turn;
    this.admission.admit(fiber);
    return fiber;
  }

  private resumeOne(): boolean {
    const stored = this.record!.nextStored();
    if (stored === undefined) {
      this.hasStored = false;
    } else if ("part" in stored) {
      return this.resumePart(stored.part);
    } else if ("record" in stored) {
      const fiber = this.newChild(stored.record.index, this.nextTurn());
      fiber.record = stored.record;
      launch(fiber, this.plan, undefined);
    }
    return true;
  }

  /** A join whose record has parts is a `PartJoin`. */
  protected resumePart(_record: PartRecord): boolean {
    return true;
  }

  /** Goes on once items that are being read have come. */
  protected awaitItems(read: () => unknown): void {
    this.awaitCleanup(read, (thrown) => failureAt(this.site, thrown, "SOURCE_FAILED"));
  }

  protected closeItems(): void {
    const { feed } = this;
    this.feed = undefined;
    if (feed) this.closeFeed(feed);
  }

  override onStop(): void {
    this.admission.close();
    this.closeItems();
    super.onStop();
  }

  get width(): number {
    return this.admission.limit;
  }

  /** How many items have been read and have not ended. */
  protected get unfinished(): number {
    return this.live - this.uncollected + (this.record?.stored ?? 0);
  }

  /** A source tells what has been read. Of that, the items that have not ended are not done. */
  override progress(): SourceProgress | undefined {
    const { admitted } = this.counters;
    const ended = Math.max(admitted - this.unfinished, 0);
    if (this.feed === undefined) return { done: ended, total: admitted };
    const read = this.feed.progress();
    return read && { done: admitted === 0 ? read.done : (read.done * ended) / admitted, total: read.total };
  }
}
