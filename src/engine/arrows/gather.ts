import type { FlowError } from "../../errors/flow-error.js";
import { preview } from "../../errors/message.js";
import { checkedKey } from "../../flow/key.js";
import type { Plan, Site } from "../../flow/program.js";
import type { SourceProgress } from "../../flow/source.js";
import { isFatal } from "../core/failures.js";
import type { Fiber } from "../core/fiber.js";
import { MemoryKeys } from "../core/memory-keys.js";
import { DROPPED } from "../core/outcome.js";
import type { KeySet, LazyItemsRecord } from "../core/recorder.js";
import { Failed } from "./collecting.js";
import type { LazyItems } from "./dispatch-queue.js";
import { Scope } from "./scope.js";

/** `gather`. */
export class Gather extends Scope {
  private readonly seen: KeySet | undefined;
  /** The keys of what was too deep, so that each counts once, and not at all if a shorter way to it is found. */
  private tooDeep: KeySet | undefined = undefined;
  private readonly maxDepth: number;
  private readonly maxItems: number;

  constructor(owner: Fiber, site: Site) {
    super(owner.instance, site, owner, owner.record?.joinAt(site));
    const { maxDepth = Infinity, maxItems = Infinity } = this.run.optionsOf(site);
    this.maxDepth = maxDepth;
    this.maxItems = maxItems;
    if (!site.arrow.options.distinctBy) return;
    this.seen = this.record?.keys("seen") ?? new MemoryKeys();
    if (maxDepth < Infinity) this.tooDeep = this.record?.keys("left out") ?? new MemoryKeys();
  }

  begin(value: unknown): void {
    const { site, record } = this;
    this.openCollectors(value);
    if (this.cancellation) return;
    try {
      this.openItems({ site, value, family: undefined, index: 0, depth: 0 }, () => this.select(value), record);
      if (record) this.restore(record);
    } catch (thrown) {
      this.failWith(thrown, "SOURCE_FAILED");
    }
  }

  protected accepts(plan: Plan, input: unknown, depth: number): boolean {
    const { seen, tooDeep, tally } = this;
    const isTooDeep = depth > this.maxDepth;
    if (seen === undefined || plan !== this.site.children[0]) {
      if (isTooDeep) tally.tooDeep++;
      return !isTooDeep;
    }
    const key = checkedKey(this.site.arrow.options.distinctBy!(input), "distinctBy");
    // Most often a misspelt property, which would drop every item but the first.
    if (key === undefined) throw new TypeError(`distinctBy gave no key for ${preview(input)}`);
    if (isTooDeep && !seen.has(key) && tooDeep!.add(key)) tally.tooDeep++;
    if (isTooDeep || !seen.add(key)) return false;
    if (tooDeep?.has(key)) tally.tooDeep--;
    return true;
  }

  protected mayStart(): boolean {
    if (this.isClosed) return false;
    if (this.counters.admitted < this.maxItems) return true;
    this.tally.tooMany++;
    return false;
  }

  /** Lazy items may have no end, so once `maxItems` is reached they are not read just to be counted. */
  protected wantsMoreFrom({ feed }: LazyItems): boolean {
    return !this.isClosed && (this.counters.admitted < this.maxItems || feed.isFinite === true);
  }

  private get isClosed(): boolean {
    return this.results!.collection?.closed === true;
  }

  override onResult(fiber: Fiber, result: unknown): void {
    const { plan } = fiber.site;
    if (result !== DROPPED) this.run.watcher.dispatchedFlowEnded(plan.address, result);
    super.onResult(fiber, plan === this.site.children[0] ? result : DROPPED);
  }

  override onFailure(fiber: Fiber, error: FlowError): void {
    this.run.watcher.dispatchedFlowEnded(fiber.site.plan.address, undefined, error);
    super.onFailure(fiber, error);
  }

  /** The lazy items of one flow's `mapDispatch` fail as that flow would have, had they been worked out at once. */
  protected onItemsFailure(error: FlowError, { origin: { site, value }, record }: LazyItems): void {
    const handled = this.catches && site !== this.site && !isFatal(error) && !this.cancellation;
    this.run.reportFailure(error, value, handled);
    if (!handled) return this.fail(error);
    this.tally.read++;
    const fiber = this.spawn(this.counters.admitted++);
    fiber.item = value;
    fiber.record = (record as LazyItemsRecord | undefined)?.fail(fiber.index, error);
    this.onOutcome(fiber, new Failed({ input: value, error }));
  }

  /** The total is what has been found so far. */
  override progress(): SourceProgress {
    const { admitted } = this.counters;
    const found = this.backlogs().reduce((sum, [, waiting]) => sum + waiting, 0) + (this.record?.stored ?? 0);
    const done = admitted - (this.live - this.uncollected) - this.storedAhead - (this.record?.stored ?? 0);
    return { done, total: Math.min(done + this.live - this.uncollected + found, this.maxItems) };
  }
}
