import { addedSize, roughSize } from "../../codec/rough-size.js";
import type { Site } from "../../flow/program.js";
import { BadItem, Source, type SourceParts } from "../../flow/source.js";
import { andThen } from "../../support/thenable.js";
import { Join } from "../arrows/join.js";
import { launch, report } from "../core/advance.js";
import { WAITING } from "../core/feed.js";
import type { Fiber } from "../core/fiber.js";
import type { JoinRecord, PartContent, PartRecord } from "../core/recorder.js";
import { RemoteActivity } from "../core/remote-activity.js";
import { Timer } from "../core/timer.js";
import { Part, PartsOfSource, type Range } from "./part.js";
import {
  emptyOutcome,
  limitsOf,
  TARGET,
  type FunctionSource,
  type SliceOutcome,
  type SliceRequest,
} from "./protocol.js";
import { SliceCost } from "./slice-cost.js";
import { travelOf, type Travel } from "./travel.js";

/** One runs, one waits behind it, and one covers the time that the coordinator takes to answer. */
const SLICES_PER_WORKER = 3;
/** An ordered join reads no further than this ahead of its oldest unfinished item. */
const AHEAD_PER_WORKER = 32_768;
/** Fewer items than this gain nothing from travelling as one. */
const MIN_SLICE = 16;
/** A prime, so that a pattern among the items cannot hide the large ones. */
const SIZED_EVERY = 13;
/** A parent's value goes with every part whose callbacks need it, so a larger one keeps them here. */
const MAX_PARENT_BYTES = 64 * 1024;

/**
 * The starting half of a join that works in parts. Where items are quick, a child stands for a *slice* of them, which a
 * worker runs as one call; a slice that is a whole part of the source is read there too. Slow items start one by one.
 */
export abstract class PartSender extends Join {
  private readonly travel: Travel | undefined;
  private readonly cost: SliceCost | undefined;
  private division: SourceParts<unknown> | undefined = undefined;
  private readsParts = false;
  private parentValue: unknown = undefined;
  private movesCallbacks = false;
  /** Oldest first. */
  private readonly unstarted: Range[] = [];
  private slices = 0;
  /** Items that have been read as part of a part, and have not ended. */
  protected inParts = 0;

  constructor(owner: Fiber, site: Site, record: JoinRecord | undefined) {
    super(owner, site, record, true);
    const travel = (this.travel = travelOf(site));
    const { remote, watcher } = this.run;
    const sends =
      remote &&
      travel?.isWhole &&
      !watcher.seesEveryItem &&
      (travel.isPure || !record) &&
      (travel.movesCallbacks || this.admission.elastic);
    this.cost = sends
      ? SliceCost.of(this.tally, remote, travel.isLinear ? this.plan.sites.slice(0, -1) : [])
      : undefined;
  }

  /** Called when a child that stands for items from `offset` on has started, and when a slice has come back. */
  protected abstract onStart(fiber: Fiber, part: Part): void;
  protected abstract onSlice(fiber: Fiber, part: Part, outcome: SliceOutcome): void;

  /** Whether the collector's parts must be exactly the source's, wherever the items ran. */
  protected get groups(): boolean {
    const parts = this.results?.collector?.parts;
    return (
      this.travel?.movesCallbacks === true &&
      parts !== undefined &&
      !parts.exported &&
      !this.results!.record?.keepsPlaces
    );
  }

  override begin(value: unknown): void {
    this.parentValue = value;
    this.movesCallbacks = this.travel?.movesCallbacks === true && roughSize(value) <= MAX_PARENT_BYTES;
    super.begin(value, (items, mayDivide) => {
      const division = (this.division = items instanceof Source ? items.parts() : undefined);
      const isOfUse =
        this.travel?.movesCallbacks === true || (this.cost !== undefined && division?.exported !== undefined);
      this.readsParts = division !== undefined && isOfUse && mayDivide;
      return this.readsParts ? new PartsOfSource(items as Source<unknown>, division!) : undefined;
    });
  }

  override hasMore(): boolean {
    return this.unstarted.length > 0 || super.hasMore();
  }

  /** The turn of the first item that has been read and not started. */
  protected get nextUnstarted(): number {
    const [range] = this.unstarted;
    return range === undefined ? Infinity : range.part.turn + range.from;
  }

  protected override admit(): boolean {
    const [range] = this.unstarted;
    if (range === undefined) return super.admit();
    if (this.admission.recall()) return true;
    // Later outcomes may have used up all the room, and they wait for this one.
    const isAwaited = this.nextUnstarted <= this.collected && this.admission.hasRoomBesideParked;
    return (isAwaited || this.couldAdmit()) && this.startFrom(range, isAwaited);
  }

  protected override startNext(): boolean {
    if (this.readsParts) return this.hasSliceRoom && this.takePart();
    const wanted = this.feed?.receipt ? 0 : (this.cost?.sliceSize ?? 0);
    if (wanted < MIN_SLICE && !this.sendsSingles) return super.startNext();
    if (wanted > 1 && !this.hasSliceRoom) return false;
    const items = [];
    let bytes = 0;
    while (items.length < Math.max(wanted, 1) && bytes < TARGET.items.bytes) {
      const item = this.takeItem();
      if (item === WAITING) break;
      if (item instanceof BadItem || item instanceof Promise) {
        if (!this.addItems(items)) return false;
        return this.startTaken(item);
      }
      items.push(item);
      bytes += addedBytes(items);
    }
    return items.length > 0 && this.addItems(items);
  }

  /** A child with arrows in it goes to a worker whole, even for one item. */
  private get sendsSingles(): boolean {
    return this.cost !== undefined && !this.travel!.isLinear && this.feed?.receipt === undefined;
  }

  private get hasSliceRoom(): boolean {
    const workers = this.run.remote?.workers || 1;
    const isTooFarAhead =
      this.site.arrow.options.ordered !== false && this.turns - this.collected >= AHEAD_PER_WORKER * workers;
    // Until the first results are in, a writer has no columns, and so workers cannot format for it.
    const perWorker = this.cost?.isUntried ? 1 : SLICES_PER_WORKER;
    return this.slices < perWorker * workers && !(isTooFarAhead && this.unstarted.length === 0);
  }

  private addItems(items: unknown[]): boolean {
    if (this.cancellation) return false;
    try {
      if (items.length > 0) this.addPart({ items }, items.length);
    } catch {
      // A journal refuses some of them, and those fail alone.
      for (const item of items) if (!this.cancellation) this.startTaken(item, false);
    }
    return true;
  }

  private takePart(): boolean {
    const part = this.takeItem();
    if (part === WAITING || this.cancellation) return false;
    if (part instanceof BadItem) return this.startTaken(part);
    try {
      this.addPart({ part }, this.division!.size(part));
    } catch (thrown) {
      this.failWith(thrown, "SOURCE_FAILED");
    }
    return true;
  }

  private addPart(content: PartContent, size: number): void {
    if (size === 0) return;
    const { counters } = this;
    const record = this.record?.addPart(counters.admitted, size, content);
    this.enqueue(content, counters.admitted, size, record);
    counters.admitted += size;
  }

  protected override resumePart(record: PartRecord): boolean {
    this.enqueue(record.content(), record.index, record.size, record);
    return true;
  }

  private enqueue(content: PartContent, index: number, size: number, record: PartRecord | undefined): void {
    const from = record?.collected ?? 0;
    const part = new Part(index, this.turns - from, size, "part" in content, record);
    if ("part" in content) part.data = content.part;
    else part.count = (part.items = [...content.items]).length;
    this.turns += size - from;
    this.inParts += size - from;
    this.unstarted.push({ part, from, to: size, singly: record?.hasStartedItems === true });
  }

  private startFrom(range: Range, isAwaited: boolean): boolean {
    const { part, from } = range;
    const { cost } = this;
    const isTooFew = range.to - from < MIN_SLICE && part.items !== undefined && !this.sendsSingles;
    const fit = range.singly || isTooFew || !cost ? 0 : cost.sliceSize;
    const mayGoWhole = part.items === undefined && from === 0 && !range.singly && cost?.allowsWhole(part.size);
    const read = mayGoWhole && this.sourceOf(this.division);
    if ((read || fit >= MIN_SLICE) && !this.hasSliceRoom && !isAwaited) return false;
    if (part.items === undefined) {
      if (!read) return this.unpack(part);
      this.unstarted.shift();
      return this.send(range, { site: this.site.id, part: { data: part.data, read } });
    }
    const end = Math.min(range.to, part.items.length);
    const items = part.items.slice(from, Math.min(from + (fit < MIN_SLICE ? 1 : fit), end));
    const bad = items.findIndex((item) => item instanceof BadItem);
    if (bad >= 0) items.length = Math.max(bad, 1);
    range.from += items.length;
    if (range.from >= end) this.unstarted.shift();
    if (items.length === 0 && from > 0) return true;
    if (
      items.length > 1 ||
      (this.sendsSingles && bad !== 0 && items.length > 0 && !this.record?.storedChild(this.plan, part.index + from))
    ) {
      return this.send({ ...range, from, to: from + items.length }, { site: this.site.id, items });
    }
    const fiber = this.childAt(part, from);
    if (items.length === 0) this.onSlice(fiber, part, emptyOutcome());
    else this.startSingle(fiber, part, items[0]);
    return true;
  }

  private childAt(part: Part, offset: number): Fiber {
    const fiber = this.newChild(part.index + offset, part.turn + offset);
    fiber.record = undefined;
    this.onStart(fiber, part);
    return fiber;
  }

  private startSingle(fiber: Fiber, part: Part, item: unknown): void {
    this.cost?.noteSingle();
    fiber.record = this.record?.storedChild(this.plan, fiber.index);
    if (fiber.record) return launch(fiber, this.plan, undefined);
    this.tally.read++;
    // The part is still stored, so an item that fails the join is met again without being put back.
    report(fiber, this.startItem(fiber, this.plan, item, part.record && { putBackItem: () => {} }));
  }

  /** Reads a part here. */
  private unpack(part: Part): boolean {
    if (part.isReading) return false;
    if (this.division === undefined) {
      // The source is still being opened, and the feed wakes the join when that is done.
      if (this.feed?.isOpening) return false;
      throw new TypeError(
        "the journal holds parts of this source, which no longer has any. Go back to the source that it had",
      );
    }
    part.isReading = true;
    const keep = (items: readonly unknown[]): void => void (part.count = (part.items = [...items]).length);
    this.awaitItems(() => andThen(this.division!.read(part.data), keep));
    return part.items !== undefined;
  }

  /** How a worker can get the function of these parts, if it can. */
  private sourceOf(parts: { readonly exported?: FunctionSource } | undefined): FunctionSource | undefined {
    return parts && (parts.exported ?? (this.movesCallbacks ? "callback" : undefined));
  }

  private send(range: Range, request: SliceRequest): boolean {
    const { collector, collection, record } = this.results!;
    const by = collection?.merge && !record?.keepsPlaces ? this.sourceOf(collector!.parts) : undefined;
    const merges = by !== undefined && (request.part !== undefined || (by !== "callback" && range.to - range.from > 1));
    if (merges) request = { ...request, collect: { by, layout: collection!.layout?.() } };
    if (request.part?.read === "callback" || request.collect?.by === "callback")
      request = { ...request, parentValue: this.parentValue };
    const fiber = this.childAt(range.part, range.from);
    const isDivisible = range.to - range.from > 1;
    const claimed = isDivisible ? new Int32Array(new SharedArrayBuffer(4)) : undefined;
    const call = new SliceCall(fiber, this.travel!.route, { ...request, claimed }, this, range);
    fiber.activity = call;
    fiber.site = this.travel!.route[0];
    call.divisible = isDivisible;
    if (claimed) {
      this.slices++;
      this.takeBackIfStuck(call, claimed);
    }
    call.submit();
    return true;
  }

  /** An item that blocks its thread, or waits long, must not hold up those behind it in its slice. */
  private takeBackIfStuck(call: SliceCall, claimed: Int32Array): void {
    const look = (): void => {
      if (this.cancellation) return;
      if (Atomics.load(claimed, 0) === 0) return this.takeBackIfStuck(call, claimed);
      const { part, from, to } = call.range;
      call.range.to = from + Atomics.exchange(claimed, 0, -(2 ** 30));
      if (call.range.to < to) this.putBack({ part, from: call.range.to, to, singly: false });
      this.pump();
    };
    call.timer = new Timer(2 * limitsOf(call.value as SliceRequest).ms, () => this.run.queue.runNow(look));
    call.timer.unref();
  }

  onReply(fiber: Fiber, call: SliceCall, outcome: SliceOutcome | undefined, error?: unknown): void {
    const { part, from, to } = call.range;
    fiber.activity = undefined;
    call.timer?.clear();
    if (call.divisible) this.slices--;
    if (fiber.cancelled) return this.onRetired(fiber);
    fiber.status = "running";
    if (outcome) {
      this.cost!.record(outcome);
      part.count ??= outcome.total;
      if (outcome.count < Math.min(outcome.total, to - from))
        this.putBack({ part, from: from + outcome.count, to, singly: false });
      return this.onSlice(fiber, part, outcome);
    }
    if (!call.divisible && part.items !== undefined) return this.failSingle(fiber, part.items[from], error);
    // Perhaps the callbacks do not work there. If it was an item, that is found next time.
    const usedCallbacks = "parentValue" in (call.value as SliceRequest);
    this.movesCallbacks &&= !usedCallbacks;
    this.putBack({ part, from, to, singly: !usedCallbacks });
    this.dismiss(fiber);
  }

  private putBack(range: Range): void {
    const turnOf = ({ part, from }: Range): number => part.turn + from;
    const before = this.unstarted.findIndex((other) => turnOf(other) > turnOf(range));
    this.unstarted.splice(before < 0 ? this.unstarted.length : before, 0, range);
  }

  protected abstract failSingle(fiber: Fiber, item: unknown, thrown: unknown): void;
  /** Ends a child that has nothing to collect. */
  protected abstract dismiss(fiber: Fiber): void;
}

/** About what the last item adds to a slice. What it shares with the first travels once. Most are not measured. */
function addedBytes(items: readonly unknown[]): number {
  const stride = items.length <= SIZED_EVERY ? 1 : SIZED_EVERY;
  if (items.length % stride !== 0) return 0;
  return stride * addedSize(items[0], items.at(-1));
}

class SliceCall extends RemoteActivity {
  timer: Timer | undefined = undefined;

  constructor(
    fiber: Fiber,
    route: readonly Site[],
    request: SliceRequest,
    private readonly join: PartSender,
    readonly range: Range,
  ) {
    super(fiber, route, request);
  }

  protected onResult(outcome: unknown): void {
    this.join.onReply(this.fiber, this, outcome as SliceOutcome);
  }

  protected onError(_offset: number, error: unknown): void {
    this.join.onReply(this.fiber, this, undefined, error);
  }
}
