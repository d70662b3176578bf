import type { Gate } from "../../flow/arrow.js";
import type { Plan, Site } from "../../flow/program.js";
import { Source, type SourceProgress } from "../../flow/source.js";
import { Admission } from "../core/admission.js";
import { launch } from "../core/advance.js";
import { failureAt } from "../core/failures.js";
import { ENDED, WAITING, type Feed } from "../core/feed.js";
import type { Fiber } from "../core/fiber.js";
import type { JoinRecord, PartRecord, PartsOf } from "../core/recorder.js";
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
  /** The fiber of a child that has just been collected, with its place. */
  private spare: Fiber | undefined = undefined;
  private isHandingOn = false;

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

  /** Keeps the fiber and its place for the next item, if nothing else is waiting for either. */
  protected override vacate(fiber: Fiber): void {
    const isFree = !this.hasStored && this.uncollected === 0 && this.admission.passesOn && this.gate === undefined;
    if (isFree && fiber.isAdmitted && this.spare === undefined) this.spare = fiber;
    else this.release(fiber);
  }

  /**
   * A child that ends in its turn hands its fiber straight to the next item, for as long as those end without waiting.
   * That spares each a release, a pump and an admission, which are a third of its cost.
   */
  protected override afterOutcome(): void {
    if (this.isHandingOn) return;
    this.isHandingOn = true;
    let fiber = this.spare;
    while (this.spare !== undefined) {
      fiber = this.spare;
      this.spare = undefined;
      const goesOn = !this.isFull && this.run.queue.allowsMore();
      const item = goesOn ? this.takeItem() : WAITING;
      if (item === WAITING || this.cancellation !== undefined) {
        this.release(fiber);
        if (this.cancellation) this.settle();
        break;
      }
      fiber.index = this.counters.admitted++;
      fiber.turn = this.nextTurn();
      fiber.controller = undefined;
      this.startOn(fiber, item, true);
    }
    this.isHandingOn = false;
    if (fiber?.isAdmitted !== true || fiber.parked) super.afterOutcome();
  }

  protected startNext(): boolean {
    const item = this.takeItem();
    return item !== WAITING && this.startTaken(item);
  }

  /** Only the item that was taken last can be put back. */
  protected startTaken(item: unknown, wasLast = true): true {
    this.startOn(this.newChild(this.counters.admitted++, this.nextTurn()), item, wasLast);
    return true;
  }

  private startOn(fiber: Fiber, item: unknown, wasLast: boolean): void {
    this.tally.read++;
    if (this.feed?.receipt !== undefined) fiber.receipt = this.feed.receipt();
    this.startItem(fiber, this.plan, item, wasLast ? this.record : undefined);
  }

  /** The next item, or `WAITING` if there is none, for now or for good. */
  protected takeItem(): unknown {
    if (this.feed === undefined) return WAITING;
    try {
      const item = this.feed.take();
      if (item !== ENDED) return item;
    } catch (thrown) {
      this.failWith(thrown, "SOURCE_FAILED");
    }
    this.closeItems();
    return WAITING;
  }

  private nextTurn(): number {
    return this.ordered ? this.turns++ : 0;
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
