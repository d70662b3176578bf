import type { FlowError } from "../../errors/flow-error.js";
import { isThenable, type Awaitable } from "../../support/thenable.js";
import { Failed } from "../arrows/collecting.js";
import type { OpenCollector } from "../arrows/open-collector.js";
import { stopParking } from "../core/admission.js";
import { failureAt, isFatal } from "../core/failures.js";
import type { Fiber } from "../core/fiber.js";
import { DROPPED } from "../core/outcome.js";
import type { ChildRecord } from "../core/recorder.js";
import { addCounts } from "../core/tally.js";
import { Timer } from "../core/timer.js";
import { PartSender } from "./part-sender.js";
import type { Part } from "./part.js";
import { emptyOutcome, type SliceOutcome } from "./protocol.js";

/** Longer than a slice takes, unless one of its items is stuck. */
const PATIENCE_MS = 1000;

/** The outcome of a child that stands for the items from `offset` on. */
class Slice {
  constructor(
    readonly offset: number,
    readonly outcome: SliceOutcome,
    /** Of those items that ran singly under a journal, by offset in the slice. */
    readonly records?: Map<number, ChildRecord>,
    /** How many ran singly, and were counted as they started. */
    readonly singles = 0,
  ) {}
}

/**
 * The collecting half of a join that works in parts. When a slice's turn comes, what is merged goes to the collector as
 * one, and every other outcome becomes an ordinary ended child. Both happen in one commit.
 */
export class PartJoin extends PartSender {
  private readonly partOf = new Map<Fiber, Part>();
  /** The earliest failure so far, while it waits to fail the join. */
  private failure: { turn: number; error: FlowError; outcome: SliceOutcome | undefined } | undefined = undefined;
  private patience: Timer | undefined = undefined;

  protected onStart(fiber: Fiber, part: Part): void {
    this.partOf.set(fiber, part);
  }

  override release(fiber: Fiber): void {
    this.partOf.delete(fiber);
    super.release(fiber);
  }

  /** The next child may stand for a slice. */
  protected override get passesOn(): boolean {
    return false;
  }

  protected onSlice(fiber: Fiber, part: Part, outcome: SliceOutcome): void {
    const fatal = outcome.failures.find(({ error }) => !this.catches || isFatal(error));
    stopParking(fiber);
    if (fatal) return this.failInTurn(fiber, fatal.error, outcome);
    this.inParts -= outcome.count;
    this.onResult(fiber, new Slice(fiber.index - part.index, outcome));
  }

  override onFailure(fiber: Fiber, error: FlowError): void {
    if (this.catches) super.onFailure(fiber, error);
    else this.failInTurn(fiber, error, undefined);
  }

  /** In place, the first bad row would fail the join. So a failure waits a while for the parts before it. */
  private failInTurn(fiber: Fiber, error: FlowError, outcome: SliceOutcome | undefined): void {
    const { turn } = fiber;
    this.release(fiber);
    if (this.failure === undefined || turn < this.failure.turn || isFatal(error))
      this.failure = { turn, error, outcome };
    if (this.cancellation || isFatal(error) || !this.hasPartsBefore(this.failure.turn)) this.failNow();
    else this.patience ??= new Timer(PATIENCE_MS, () => this.run.queue.runNow(() => this.failNow()));
  }

  private failNow(): void {
    const { error, outcome } = this.failure!;
    this.failure = undefined;
    if (outcome) this.account(outcome, this.mayBeHandled(error));
    this.fail(error);
  }

  private hasPartsBefore(turn: number): boolean {
    const isEarlier = ([fiber, part]: [Fiber, Part]): boolean =>
      fiber.turn < turn && fiber.status !== "ended" && part.size > 1;
    return this.nextUnstarted < turn || [...this.partOf].some(isEarlier);
  }

  /** Every reply ends in a pump, and so comes here. */
  protected override admit(): boolean {
    const { failure } = this;
    if (failure === undefined || this.nextUnstarted < failure.turn) return super.admit();
    if (!this.hasPartsBefore(failure.turn)) this.failNow();
    return this.admission.recall();
  }

  override onStop(): void {
    this.patience?.clear();
    super.onStop();
  }

  /** Not before the commit that collects the slice, or a resumed run would report its failures a second time. */
  private account({ reports, counts }: SliceOutcome, areHandled: boolean): void {
    for (const { error, input, handled } of reports) this.run.reportFailure(error, input, handled || areHandled);
    addCounts(this.run.tallies, counts);
  }

  protected failSingle(fiber: Fiber, input: unknown, thrown: unknown): void {
    const error = failureAt(fiber.site, thrown, undefined, 1);
    const failures = [{ offset: 0, input, error, site: this.plan.first.id }];
    const outcome = { ...emptyOutcome(), count: 1, total: 1, failures, reports: [{ error, input, handled: false }] };
    this.onSlice(fiber, this.partOf.get(fiber)!, outcome);
  }

  protected dismiss(fiber: Fiber): void {
    stopParking(fiber);
    this.release(fiber);
    this.pump();
  }

  protected override sizeOf(outcome: unknown): number {
    return outcome instanceof Slice ? outcome.outcome.bytes : super.sizeOf(outcome);
  }

  protected override collect(fiber: Fiber, outcome: unknown): boolean {
    const part = this.partOf.get(fiber);
    if (part === undefined) return super.collect(fiber, outcome);
    const isWhole = outcome instanceof Slice && outcome.offset === 0 && outcome.outcome.count === part.count;
    if (part.isOfSource && this.groups && !(isWhole && outcome.outcome.merged)) this.addToGroup(fiber, part, outcome);
    else if (outcome instanceof Slice) this.collectSlice(fiber, part, outcome);
    else return super.collect(fiber, outcome);
    return false;
  }

  protected override onCollected(fiber: Fiber, by: OpenCollector | undefined): boolean {
    const part = this.partOf.get(fiber);
    const goesOn = super.onCollected(fiber, by);
    if (part === undefined) return goesOn;
    this.inParts--;
    this.collected += this.advance(part, fiber.index + 1 - part.index);
    return goesOn;
  }

  /** Notes that a part's items up to `offset` are collected. Returns how many turns it leaves unused, if it has ended. */
  private advance(part: Part, offset: number, counts?: SliceOutcome["counts"]): number {
    const unused = offset >= part.count! ? part.size - offset : 0;
    part.record?.advance(offset + unused, counts);
    this.inParts -= unused;
    return unused;
  }

  private addToGroup(fiber: Fiber, part: Part, ended: unknown): void {
    const offset = fiber.index - part.index;
    const group = (part.group ??= { offset, outcome: emptyOutcome(), records: new Map(), singles: 0 });
    const { outcome, records } = group;
    if (ended instanceof Slice) {
      appendTo(outcome, ended.outcome);
    } else {
      // Its steps may have changed the item, which `onError` still needs if the collector refuses the result.
      if (this.catches) part.items![offset] = fiber.item;
      if (fiber.record) records.set(outcome.count, fiber.record as ChildRecord);
      if (ended instanceof Failed) outcome.failures.push({ ...ended.failure, offset: outcome.count, site: undefined });
      else if (ended !== DROPPED) appendTo(outcome, { ...emptyOutcome(), results: [ended], offsets: [0] });
      outcome.count++;
      group.singles++;
      this.inParts--;
    }
    this.collected = part.turn + group.offset + outcome.count;
    if (group.offset + outcome.count < part.count!) return this.release(fiber);
    const slice = new Slice(group.offset, outcome, records, group.singles);
    this.collected = fiber.turn = part.turn + group.offset;
    this.whenCalled(fiber, this.mergeHere(outcome), () => this.collectSlice(fiber, part, slice));
  }

  /** As a worker would have, so that the collector gets the same parts wherever the items ran. */
  private async mergeHere(outcome: SliceOutcome): Promise<void> {
    const { collector, collection } = this.results!;
    try {
      const part = await collector!.parts!.collect(outcome.results, collection!.layout?.());
      if (part !== undefined) Object.assign(outcome, { merged: { part, count: outcome.results.length }, results: [] });
    } catch {
      // The results go to `add`, which says what is wrong.
    }
  }

  private collectSlice(fiber: Fiber, part: Part, slice: Slice): void {
    const results = this.results!;
    const { merged } = slice.outcome;
    if (this.cancellation) return;
    try {
      if (merged) results.record?.stage(merged.part, merged.count);
      this.whenCalled(fiber, merged && results.collection!.merge!(merged.part), () => this.spread(fiber, part, slice));
    } catch (thrown) {
      this.release(fiber);
      results.break(thrown);
    }
  }

  private whenCalled(fiber: Fiber, call: Awaitable<unknown>, then: () => void): void {
    if (!isThenable(call)) return then();
    fiber.status = "ended";
    this.results!.awaitCall(call, then);
  }

  /** Turns the outcomes that are not merged into ended children, which are collected next. */
  private spread(sliceFiber: Fiber, part: Part, { offset, outcome, records, singles }: Slice): void {
    const { count, merged, results, offsets, inputs, failures } = outcome;
    if (sliceFiber.status !== "idle") this.release(sliceFiber);
    if (this.cancellation) return this.settle();
    const { tally, record, plan } = this;
    const spread = results.length + failures.length;
    if (merged) this.results!.record?.confirm();
    this.account(outcome, true);
    tally.read += count - singles;
    tally.collected += merged?.count ?? 0;
    tally.itemsFiltered += count - spread - (merged?.count ?? 0);
    this.judge(count - spread, 0);
    this.collected += count - spread + this.advance(part, offset + count, outcome.counts);
    for (let result = 0, failure = 0, turn = this.collected; result + failure < spread; turn++) {
      const isFailure = result === results.length || failures[failure]?.offset < offsets[result];
      const failed = isFailure ? failures[failure++] : undefined;
      const at = failed ? failed.offset : offsets[result];
      const fiber = this.spawn(part.index + offset + at);
      const value = failed ? new Failed({ input: failed.input, error: failed.error }) : results[result++];
      fiber.turn = turn;
      fiber.site = plan.sites[plan.sites.length - 1];
      if (this.catches) fiber.item = failed ? failed.input : (part.items?.[offset + at] ?? inputs?.[result - 1]);
      fiber.record = records?.get(at) ?? record?.addEnded(plan, fiber.index, fiber.item, failed ?? { result: value });
      records?.delete(at);
      this.hold(fiber, value, 0);
    }
    for (const merged of records?.values() ?? []) record!.forget(merged);
  }

  protected override get unfinished(): number {
    return this.inParts + Math.max(this.live - this.partOf.size - this.uncollected, 0) + (this.record?.stored ?? 0);
  }
}

/** Adds the outcome of the items that follow. */
function appendTo(outcome: SliceOutcome, next: SliceOutcome): void {
  const before = outcome.count;
  for (const result of next.results) outcome.results.push(result);
  for (const offset of next.offsets) outcome.offsets.push(before + offset);
  for (const failure of next.failures) outcome.failures.push({ ...failure, offset: before + failure.offset });
  if (next.inputs) outcome.inputs = next.inputs;
  for (const report of next.reports) outcome.reports.push(report);
  outcome.counts.push(...next.counts);
  outcome.count += next.count;
}
