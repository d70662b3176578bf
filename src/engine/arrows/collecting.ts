import { isA } from "../../errors/message.js";
import { roughSize } from "../../codec/rough-size.js";
import type { FlowError } from "../../errors/flow-error.js";
import { toArray } from "../../flow/collectors.js";
import type { Failure, Into } from "../../flow/options.js";
import type { Site } from "../../flow/program.js";
import { BadItem } from "../../flow/source.js";
import { isThenable } from "../../support/thenable.js";
import { leaveAdmission } from "../core/admission.js";
import { failureAt, isFatal } from "../core/failures.js";
import type { Fiber } from "../core/fiber.js";
import { DROPPED } from "../core/outcome.js";
import type { ChildRecord, JoinCounters, JoinRecord } from "../core/recorder.js";
import type { Instance } from "../core/run.js";
import { FanOut } from "./fan-out.js";
import { OpenCollector, type CollectorOwner } from "./open-collector.js";
import { Reorder } from "./reorder.js";

const INTO_ARRAY = toArray();
/** With this many outcomes waiting for a slow collector, or this many bytes waiting for any reason, no child starts. */
const MAX_HELD = { forCollector: 64, bytes: 32 * 1024 * 1024 };

/** The outcome of a child whose failure is for `onError`. */
export class Failed {
  constructor(readonly failure: Failure<unknown>) {}
}

/**
 * A fan-out that gives its children's outcomes to `into` and `onError`. A child keeps its fiber and its record until the
 * collector has taken its outcome, so each is collected exactly once, and a refusal fails that child alone.
 */
export abstract class Collecting extends FanOut implements CollectorOwner {
  busy = 0;
  protected results: OpenCollector | undefined = undefined;
  protected failures: OpenCollector | undefined = undefined;
  protected readonly counters: JoinCounters;
  /** The next turn to give to a child, and the next to collect. */
  protected turns = 0;
  protected collected = 0;
  protected held: Reorder | undefined = undefined;

  constructor(
    instance: Instance,
    site: Site,
    owner: Fiber | undefined,
    record: JoinRecord | undefined,
    /** Whether children get their turn as they start. Otherwise they get it as they end. */
    protected readonly ordered: boolean,
  ) {
    super(instance, site, owner, record);
    this.counters = record?.counters ?? { admitted: 0, judged: 0, failed: 0 };
  }

  /** How many outcomes wait: for the collector if that is `busy`, and otherwise for an earlier one. */
  get uncollected(): number {
    return this.held === undefined ? 0 : this.held.size;
  }

  /** Children also wait for the collectors to open, so that one that cannot open wastes no work. */
  protected get collectorsHaveRoom(): boolean {
    if (this.held !== undefined && this.held.bytes >= MAX_HELD.bytes) return false;
    return this.busy === 0 || (this.uncollected < MAX_HELD.forCollector && this.areOpen);
  }

  get areOpen(): boolean {
    return [this.results, this.failures].every((each) => each === undefined || each.collection !== undefined);
  }

  override hasNoRoomFor(child: Fiber): boolean {
    if (this.held === undefined || this.held.bytes < MAX_HELD.bytes) return false;
    return this.busy > 0 || (this.ordered && child.turn !== this.collected);
  }

  protected override get isDone(): boolean {
    return this.busy === 0 && this.isQuiet && !this.hasMore();
  }

  /** Opens `into` and `onError`, and fails the frame if they cannot be. */
  protected openCollectors(value: unknown): void {
    const { into = INTO_ARRAY, onError } = this.site.arrow.options;
    this.openCollector("results", into, value);
    if (onError && !this.cancellation) this.openCollector("failures", onError, value);
  }

  protected openCollector(role: "results" | "failures", into: Into<unknown, unknown, unknown>, value: unknown): void {
    const collector = (this[role] = new OpenCollector(this, this.record?.collector(role)));
    try {
      collector.open(into, value, role);
    } catch (thrown) {
      collector.break(thrown);
    }
  }

  onCollectorFailure(thrown: unknown): void {
    this.failWith(thrown, "COLLECTOR_FAILED");
  }

  onCollectorIdle(): void {
    this.collectHeld();
    this.pump();
  }

  onResult(fiber: Fiber, value: unknown): void {
    this.onOutcome(fiber, value);
  }

  protected onOutcome(fiber: Fiber, outcome: unknown): void {
    if (this.offer(fiber, outcome)) this.release(fiber);
    this.onCollectorIdle();
  }

  /** Collects the outcome if it is this child's turn, or else holds it. Returns what `collect` does. */
  protected offer(fiber: Fiber, outcome: unknown): boolean {
    if (this.cancellation !== undefined) {
      this.onRetired(fiber);
      return false;
    }
    if (this.ordered === false) fiber.turn = this.turns++;
    if (fiber.turn === this.collected && this.busy === 0) return this.collect(fiber, outcome);
    this.hold(fiber, outcome, this.sizeOf(outcome));
    return false;
  }

  onNoResult(fiber: Fiber): void {
    this.onResult(fiber, DROPPED);
  }

  override onFailure(fiber: Fiber, error: FlowError): void {
    if (!this.catches || isFatal(error)) return super.onFailure(fiber, error);
    this.onOutcome(fiber, this.failed(fiber, error));
  }

  protected failed(fiber: Fiber, error: FlowError): Failed {
    fiber.record?.saveFailure(error, fiber.item);
    return new Failed({ input: fiber.item, error });
  }

  protected sizeOf(outcome: unknown): number {
    return roughSize(outcome);
  }

  protected hold(fiber: Fiber, outcome: unknown, bytes: number): void {
    this.pause(fiber);
    fiber.value = outcome;
    (this.held ??= new Reorder()).put(fiber, bytes);
  }

  /** An ended child makes room for another while it waits. */
  private pause(fiber: Fiber): void {
    fiber.status = "ended";
    leaveAdmission(fiber);
  }

  override release(fiber: Fiber): void {
    leaveAdmission(fiber);
    super.release(fiber);
  }

  protected collectHeld(): void {
    const { held } = this;
    if (held === undefined) return;
    while (held.size !== 0 && this.busy === 0 && this.cancellation === undefined) {
      const fiber = held.take(this.collected);
      if (fiber === undefined) return;
      fiber.status = "running";
      if (this.collect(fiber, fiber.value)) this.release(fiber);
    }
    held.noteDrained();
  }

  /**
   * It is this child's turn, and no call on a collector is pending. Returns true if the outcome has been collected and
   * the frame goes on. The caller must then release the fiber, or give it another item.
   */
  protected collect(fiber: Fiber, outcome: unknown): boolean {
    if (outcome === DROPPED) return this.onCollected(fiber, undefined);
    const isFailure = this.catches === true && outcome instanceof Failed;
    const collector = isFailure ? this.failures! : this.results!;
    try {
      const pending = collector.add(isFailure ? outcome.failure : outcome);
      if (pending !== undefined && isThenable(pending)) {
        this.awaitCollector(fiber, collector, pending);
        return false;
      }
    } catch (thrown) {
      this.onRefusal(fiber, collector, thrown);
      return false;
    }
    return this.onCollected(fiber, collector);
  }

  private awaitCollector(fiber: Fiber, collector: OpenCollector, pending: PromiseLike<unknown>): void {
    this.pause(fiber);
    collector.awaitCall(
      pending,
      () => this.onCollected(fiber, collector) && this.release(fiber),
      this.onRefusal.bind(this, fiber, collector),
    );
    if (fiber.cancelled) this.onRetired(fiber);
  }

  private onRefusal(fiber: Fiber, collector: OpenCollector, thrown: unknown): void {
    const isOwn = isA(thrown, BadItem) && collector === this.results && this.catches && !this.cancellation;
    const error = isOwn ? failureAt(this.site, thrown.error, "BAD_ITEM") : undefined;
    if (!error || isFatal(error)) {
      if (fiber.status !== "idle") this.release(fiber);
      return collector.break(thrown);
    }
    fiber.status = "running";
    this.run.reportFailure(error, fiber.item, true);
    const failed = this.failed(fiber, error);
    if (this.busy !== 0) this.hold(fiber, failed, 0);
    else if (this.collect(fiber, failed)) this.release(fiber);
  }

  /** `by` is the collector that took the outcome, if any did. Returns whether the frame goes on. */
  protected onCollected(fiber: Fiber, by: OpenCollector | undefined): boolean {
    const { tally } = this;
    this.collected++;
    if (by === undefined) tally.itemsFiltered++;
    else if (by === this.results) tally.collected++;
    else tally.itemsFailed++;
    if (this.keepsItems === true || fiber.receipt !== undefined) this.noteCollected(fiber, by);
    if (this.cancellation === undefined) return true;
    if (fiber.status !== "idle") this.release(fiber);
    this.settle();
    return false;
  }

  /** Tells the journal, a live source, `distinct` and `maxFailures`. */
  private noteCollected(fiber: Fiber, by: OpenCollector | undefined): void {
    const { record } = this;
    const hasFailed = by !== undefined && by === this.failures;
    if (record !== undefined) {
      const child = fiber.record as ChildRecord;
      by?.record!.confirm(child);
      if (child.isRetried && !hasFailed) this.run.noteVerdict(fiber, false);
      record.forget(child);
    }
    this.acknowledge(fiber);
    if (hasFailed) this.run.noteVerdict(fiber, true);
    if (this.catches && this.cancellation === undefined) this.judge(1, Number(hasFailed));
  }

  protected acknowledge(fiber: Fiber): void {
    fiber.receipt?.();
    fiber.receipt = undefined;
  }

  /** Counts outcomes towards `maxFailures`. A resumed run starts counting again once it has been stopped by that. */
  protected judge(outcomes: number, failures: number): void {
    const { counters } = this;
    counters.judged += outcomes;
    counters.failed += failures;
    const error =
      failures > 0 &&
      this.run.optionsOf(this.site).failureLimit?.check(counters.failed, counters.judged, this.run.isService);
    if (!error) return;
    counters.judged = counters.failed = 0;
    this.failWith(error);
  }

  /** Failures first, so that the main output appears only if everything else has worked. */
  protected finish(): void {
    const { failures } = this;
    const results = this.results!;
    const save = this.site.arrow.options.pure !== true;
    if (!failures) return results.prepare(() => results.finish((value) => this.complete(value, save)));
    const finishBoth = (): void =>
      failures.finish((failed) => results.finish((value) => this.complete({ results: value, failures: failed }, save)));
    failures.prepare(() => results.prepare(finishBoth));
  }

  override onStop(): void {
    for (const collector of [this.results, this.failures]) {
      if (!collector) continue;
      this.awaitCleanup(
        () => collector.abort(),
        (thrown) => failureAt(this.site, thrown, "COLLECTOR_FAILED"),
      );
    }
  }
}
