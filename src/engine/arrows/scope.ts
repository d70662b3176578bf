import { copy } from "../../codec/copy.js";
import type { FlowError } from "../../errors/flow-error.js";
import { preview } from "../../errors/message.js";
import { isDispatch, type Plan, type Site } from "../../flow/program.js";
import { BadItem } from "../../flow/source.js";
import { Queue } from "../../support/queue.js";
import { Admission } from "../core/admission.js";
import { launch, report } from "../core/advance.js";
import { StepContext, type ContextOwner } from "../core/context.js";
import { failureAt } from "../core/failures.js";
import { ENDED, WAITING } from "../core/feed.js";
import type { Fiber } from "../core/fiber.js";
import type { FeedRecord, JoinRecord, LazyItemsOrigin, LazyItemsRecord } from "../core/recorder.js";
import type { Instance } from "../core/run.js";
import { Collecting } from "./collecting.js";
import { Backpressure, DispatchQueue, PriorityBacklog, type LazyItems } from "./dispatch-queue.js";

/** Stored children are read ahead this far, so that those of a full queue hold up no other's. */
const MAX_STORED_AHEAD = 4096;

/** Owns dispatched flows: it starts them as room allows, and lasts until none is left. A `gather`, or an instance. */
export abstract class Scope extends Collecting {
  private readonly queues: DispatchQueue[] = [];
  private readonly queueOfPlan = new Map<Plan, DispatchQueue>();
  private served = 0;
  private hasStored: boolean;
  protected storedAhead = 0;
  /** With `maxDepth`, each input in a backlog is kept as `[input, depth]`. */
  private readonly keepsDepth: boolean;

  constructor(instance: Instance, site: Site, owner: Fiber | undefined, record: JoinRecord | undefined) {
    super(instance, site, owner, record, false);
    this.scope = this;
    this.hasStored = record !== undefined;
    this.keepsDepth = site.arrow.options.maxDepth !== undefined;
  }

  /** Whether a flow of this plan with this input should run. May throw. */
  protected abstract accepts(plan: Plan, input: unknown, depth: number): boolean;
  /** Whether any more flows may start, and any more be read from these items. */
  protected abstract mayStart(): boolean;
  protected abstract wantsMoreFrom(items: LazyItems): boolean;
  protected abstract onItemsFailure(error: FlowError, items: LazyItems): void;

  queueOf(plan: Plan): DispatchQueue {
    let queue = this.queueOfPlan.get(plan);
    if (!queue) {
      // A recursion shares one queue with the arrow that began it, so a cap on either holds for all its flows.
      const caps = plan.callers.flatMap((site) =>
        isDispatch(site) || site === this.site ? (this.run.optionsOf(site).concurrency ?? []) : [],
      );
      const admission = new Admission(caps.length > 0 ? Math.min(...caps) : undefined, this, this.owner, true);
      const pressure =
        this.queues.find((other) => other.plan.cycleHead === plan.cycleHead)?.pressure ?? new Backpressure();
      const priority = plan === this.site.children[0] ? this.site.arrow.options.priority : undefined;
      const backlog =
        this.record?.backlogOf(plan, priority !== undefined) ?? (priority ? new PriorityBacklog() : new Queue());
      queue = new DispatchQueue(plan, admission, backlog, pressure, priority);
      pressure.waiting += backlog.size;
      this.queueOfPlan.set(plan, queue);
      this.queues.push(queue);
    }
    return queue;
  }

  /** Dispatches a flow for each input, or none if this throws for one that a journal cannot store. */
  addInputs(site: Site, inputs: readonly unknown[], depth: number): void {
    const queue = this.queueOf(site.children[0]);
    this.run.recorder?.checkStorable(inputs, "items");
    try {
      for (const input of inputs) {
        const priority = priorityOf(queue, input);
        if (this.accepts(queue.plan, input, depth))
          this.enqueue(queue, site.arrow.options.share ? input : copy(input), depth, priority);
      }
    } finally {
      this.pumpSoon();
    }
  }

  private enqueue({ backlog, pressure }: DispatchQueue, input: unknown, depth: number, priority: number): void {
    backlog.push(this.keepsDepth ? [input, depth] : input, priority);
    pressure.waiting++;
    pressure.note(input);
  }

  /** Dispatches a flow for each item, pulled when there is room for it. */
  addLazyItems(origin: LazyItemsOrigin, items: () => unknown): void {
    const record = this.record?.addLazyItems(origin);
    try {
      this.openItems(origin, items, record);
    } catch (thrown) {
      record?.forget();
      throw thrown;
    }
  }

  protected openItems(origin: LazyItemsOrigin, select: () => unknown, record: LazyItems["record"]): void {
    const { site } = origin;
    const queue = this.queueOf(site.children[0]);
    const isInner = site.recursive && site !== this.site;
    const group = isInner ? queue.inner : queue.outer;
    const wake = (): void => {
      if (items.state === "waiting") group.makeReady(items);
      this.pump();
    };
    const feed = this.openFeed(select, site, record, wake);
    if (this.cancellation) return this.closeFeed(feed, site);
    const copiesItems = site !== this.site && !site.arrow.options.share;
    const items: LazyItems = { origin, group, record, copiesItems, feed, state: "queued" };
    group.add(items);
    queue.pressure[isInner ? "waiting" : "outerSources"]++;
    queue.pressure.note(origin.value);
    this.pumpSoon();
  }

  /** The context of a `mapDispatch`'s items. Those outlive the flow that made them, so their signal is the scope's. */
  itemsContext(site: Site, creator: { readonly family: string | undefined }, index: number): StepContext {
    return new StepContext(new ItemsOwner(creator, this), site, index, 1);
  }

  /** Takes up what a journal holds from an earlier process. */
  protected restore(record: JoinRecord): void {
    for (const plan of record.storedBacklogs()) this.queueOf(plan);
    for (const stored of record.storedLazyItems()) this.resumeItems(stored);
  }

  private resumeItems(record: LazyItemsRecord): void {
    const origin = record.origin();
    const { site, value, index } = origin;
    this.openItems(origin, () => site.arrow.select!(value, this.itemsContext(site, origin, index)), record);
  }

  override hasMore(): boolean {
    return this.hasStored || this.queues.some((queue) => queue.hasMore);
  }

  override couldAdmit(): boolean {
    return this.collectorsHaveRoom && this.queues.some((queue) => queue.hasMore && queue.admission.hasRoom);
  }

  protected admit(): boolean {
    if (this.hasStored && this.storedAhead < MAX_STORED_AHEAD) return this.readStored();
    // Queues take turns, so that a fast one cannot starve another.
    const { queues } = this;
    for (let tried = 0; tried < queues.length; tried++) {
      this.served = (this.served + 1) % queues.length;
      if (this.admitFrom(queues[this.served])) return true;
    }
    return false;
  }

  protected offerSpareShares(): void {
    for (const { admission } of this.queues) admission.offerSpareShares();
  }

  private readStored(): true {
    const stored = this.record!.nextStored();
    this.hasStored = stored !== undefined;
    if (stored && "items" in stored) this.resumeItems(stored.items);
    if (stored && "plan" in stored) {
      this.queueOf(stored.plan).stored.push(stored.record);
      this.storedAhead++;
    }
    return true;
  }

  private admitFrom(queue: DispatchQueue): boolean {
    const { admission, pressure, backlog, stored } = queue;
    if (admission.recall()) return true;
    if (pressure.creators.size > 0 && !pressure.pausesCreators) {
      pressure.creators.shift()!();
      return true;
    }
    if (!queue.hasMore || !this.collectorsHaveRoom || !admission.hasRoom) return false;
    if (stored.size > 0) {
      const record = stored.shift()!;
      const fiber = this.newChild(queue, record.index, record.depth);
      this.storedAhead--;
      fiber.record = record;
      launch(fiber, queue.plan, undefined);
      return true;
    }
    // Items can be ranked only once they are in the backlog.
    const items = backlog.size === 0 || queue.priority ? queue.nextSource() : undefined;
    if (items) return this.takeFrom(queue, items);
    if (backlog.size === 0) return false;
    pressure.waiting--;
    const next = backlog.shift();
    const [input, depth] = this.keepsDepth ? (next as [unknown, number]) : [next, 0];
    if (this.mayStart()) this.start(queue, input, depth, undefined);
    return true;
  }

  private takeFrom(queue: DispatchQueue, items: LazyItems): true {
    const { origin, feed, record } = items;
    let item;
    try {
      item = this.wantsMoreFrom(items) ? feed.take() : ENDED;
    } catch (thrown) {
      this.endItems(queue, items);
      this.onItemsFailure(failureAt(origin.site, thrown, "SOURCE_FAILED"), items);
      return true;
    }
    if (item === WAITING) items.group.setAside();
    else if (item !== ENDED) this.dispatchItem(queue, items, item);
    else {
      if (origin.site !== this.site) (record as LazyItemsRecord | undefined)?.forget();
      this.endItems(queue, items);
    }
    return true;
  }

  private dispatchItem(queue: DispatchQueue, { origin, feed, record, copiesItems }: LazyItems, item: unknown): void {
    const receipt = feed.receipt?.();
    try {
      if (!(item instanceof BadItem)) {
        const priority = priorityOf(queue, item);
        // Before its key counts as seen, or a resumed run would pass over it.
        if (this.site.arrow.options.distinctBy) this.run.recorder?.checkStorable(item, "item");
        if (!this.accepts(queue.plan, item, origin.depth)) return receipt?.();
        if (copiesItems) item = copy(item);
        if (queue.priority && !receipt) return this.enqueue(queue, item, origin.depth, priority);
      }
    } catch (thrown) {
      item = new BadItem(item, thrown);
    }
    if (this.mayStart()) this.start(queue, item, origin.depth, record, receipt);
  }

  private endItems(queue: DispatchQueue, { group, feed, origin }: LazyItems): void {
    if (this.cancellation) return;
    group.remove();
    queue.pressure[group === queue.inner ? "waiting" : "outerSources"]--;
    this.closeFeed(feed, origin.site);
  }

  private start(
    queue: DispatchQueue,
    input: unknown,
    depth: number,
    from: FeedRecord | undefined,
    receipt?: () => void,
  ): void {
    this.tally.read++;
    const fiber = this.newChild(queue, this.counters.admitted++, depth);
    fiber.receipt = receipt;
    report(fiber, this.startItem(fiber, queue.plan, input, from));
  }

  private newChild({ admission }: DispatchQueue, index: number, depth: number): Fiber {
    const fiber = this.spawn(index);
    fiber.depth = depth;
    admission.admit(fiber);
    return fiber;
  }

  override onStop(): void {
    for (const { admission, inner, outer } of this.queues) {
      admission.close();
      for (const { feed, origin } of [...inner.all, ...outer.all]) this.closeFeed(feed, origin.site);
    }
    super.onStop();
  }

  get width(): number {
    return this.queues[0]?.admission.limit ?? 0;
  }

  override backlogs(): [Plan, number][] {
    return this.queues.map(({ plan, backlog, stored }) => [plan, backlog.size + stored.size]);
  }
}

function priorityOf({ priority }: DispatchQueue, input: unknown): number {
  const rank = priority ? priority(input) : 0;
  if (Number.isFinite(rank)) return rank;
  throw new TypeError(`priority must give a finite number, but gave ${preview(rank)}`);
}

class ItemsOwner implements ContextOwner {
  constructor(
    private readonly creator: { readonly family: string | undefined },
    readonly host: Scope,
  ) {}

  get family(): string {
    return this.creator.family ?? this.host.family;
  }

  signalFor(): AbortSignal {
    return this.host.signalFor();
  }
}
