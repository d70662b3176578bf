import { copy } from "../../codec/copy.js";
import type { Plan, Site } from "../../flow/program.js";
import { BadItem, type SourceContext, type SourceProgress } from "../../flow/source.js";
import { notAwaitable } from "../../support/thenable.js";
import { begin } from "../core/advance.js";
import { failureAt } from "../core/failures.js";
import type { Feed } from "../core/feed.js";
import type { Fiber } from "../core/fiber.js";
import { Frame } from "../core/frame.js";
import type { FeedRecord, ItemReturn, JoinRecord, PartsOf } from "../core/recorder.js";
import { SUSPENDED, type Instance } from "../core/run.js";
import type { Tally } from "../core/tally.js";
import { openFeed } from "../feeds/open-feed.js";

/** A frame that starts any number of children, as room allows. */
export abstract class FanOut extends Frame {
  protected readonly tally: Tally;
  /** Whether children's inputs are kept, as they were, for `onError`. */
  private readonly copiesItems: boolean;
  /** Whether `onError` or a journal needs each item. */
  protected readonly keepsItems: boolean;
  private phase: "resting" | "pumping" | "finishing" = "resting";

  constructor(
    instance: Instance,
    site: Site,
    owner: Fiber | undefined,
    protected readonly record: JoinRecord | undefined,
  ) {
    super(instance, site, owner);
    const { onError, share } = site.arrow.options;
    this.tally = this.run.tallies[site.id];
    this.catches = onError !== undefined;
    this.copiesItems = this.catches && !share;
    this.keepsItems = this.catches || record !== undefined;
  }

  /** Starts one child, or makes some other progress; false if there is nothing to do for now. */
  protected abstract admit(): boolean;
  /** Called when it has started all that it can. */
  protected abstract offerSpareShares(): void;
  protected abstract finish(): void;
  /** How many children it would have at most without parking any. */
  abstract get width(): number;

  progress(): SourceProgress | undefined {
    return undefined;
  }

  /** How many dispatched flows wait to start. */
  backlogs(): [Plan, number][] {
    return [];
  }

  /** Admits children while it can, and finishes when all are done. Safe to call at any time, in the run's context. */
  pump(): void {
    if (this.phase !== "resting") return;
    this.phase = "pumping";
    const { queue } = this.run;
    if (!queue.enter()) return this.pumpLater();
    try {
      while (this.cancellation === undefined && this.admit()) if (!queue.allowsMore()) return this.pumpLater();
      this.phase = "resting";
      if (this.cancellation !== undefined) return;
      this.offerSpareShares();
      if (!this.isDone) return;
      this.phase = "finishing";
      this.finish();
    } catch (thrown) {
      // Such as the getter of a collection's `closed`.
      this.failWith(thrown, "COLLECTOR_FAILED");
    } finally {
      queue.leave();
    }
  }

  get isPumping(): boolean {
    return this.phase === "pumping";
  }

  protected get isDone(): boolean {
    return this.isQuiet && !this.hasMore();
  }

  /** Pumps once the caller has got on with its own work. */
  protected pumpSoon(): void {
    if (this.phase !== "resting") return;
    this.phase = "pumping";
    this.pumpLater();
  }

  private pumpLater(): void {
    this.run.queue.defer(() => {
      this.phase = "resting";
      this.pump();
    });
  }

  protected override onCleanupDone(): void {
    this.pump();
  }

  protected openFeed(
    items: () => unknown,
    site: Site,
    record: FeedRecord | undefined,
    wake: () => void,
    inParts?: PartsOf,
  ): Feed {
    const log = (message: string): void => this.run.log({ level: "warn", node: site.address, message });
    const context: SourceContext = { log };
    return record ? record.openFeed(items, context, wake, inParts) : openFeed(items(), context, wake, inParts);
  }

  protected closeFeed(feed: Feed, site = this.site): void {
    this.awaitCleanup(
      () => feed.close(),
      (thrown) => failureAt(site, thrown, "SOURCE_FAILED"),
    );
  }

  /**
   * Starts a child on an item from a feed, and returns what `begin` does. The item is journalled first, since nothing else
   * could give it again.
   */
  protected startItem(fiber: Fiber, plan: Plan, item: unknown, from: ItemReturn | undefined): unknown {
    const needsCare =
      this.keepsItems === true || (typeof item === "object" && (item instanceof BadItem || item instanceof Promise));
    const refused = needsCare ? this.keepItem(fiber, plan, item) : undefined;
    if (refused === undefined) return begin(fiber, plan, item);
    this.rejectItem(fiber, plan, refused, from);
    return SUSPENDED;
  }

  /** Keeps the item for `onError` and in the journal, or else says why it cannot start. */
  private keepItem(fiber: Fiber, plan: Plan, item: unknown): BadItem | undefined {
    if (item instanceof BadItem) return item;
    try {
      if (item instanceof Promise) void notAwaitable(item, "an item", promisedItem);
      if (this.catches) fiber.item = this.copiesItems ? copy(item) : item;
      if (this.record !== undefined)
        fiber.record = this.record.admit(plan, fiber.index, item, this.catches, fiber.depth);
      return undefined;
    } catch (thrown) {
      return new BadItem(item, thrown);
    }
  }

  private rejectItem(fiber: Fiber, plan: Plan, { input, error: thrown }: BadItem, from: ItemReturn | undefined): void {
    const error = failureAt(this.site, thrown, "BAD_ITEM");
    this.run.reportFailure(error, input, this.catches);
    fiber.item = input;
    fiber.site = plan.first;
    if (from && this.owner && !this.catches) {
      // This fails the join. A resumed run reads the item again, in case the code that refused it has been mended.
      from.putBackItem();
      this.tally.read--;
    } else {
      fiber.record = this.record?.childOf(plan, fiber.index);
      fiber.record?.saveFailure(error, input);
    }
    this.onFailure(fiber, error);
  }
}

/** Its work would have started outside every limit, and a collector would take the promise for the result. */
function promisedItem(): TypeError {
  return new TypeError("an item is a promise. Give the inputs as items, and do the async work in a step of the child");
}
