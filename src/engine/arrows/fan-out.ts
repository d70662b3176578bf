import { copy } from "../../codec/copy.js";
import type { FlowError } from "../../errors/flow-error.js";
import { toArray } from "../../flow/collectors.js";
import type { Failure, Into } from "../../flow/options.js";
import type { Plan, Site } from "../../flow/program.js";
import { BadItem, type SourceProgress } from "../../flow/source.js";
import { notAwaitable } from "../../support/thenable.js";
import { launch } from "../advance.js";
import type { JoinEntry } from "../durable/join-entry.js";
import type { Execution } from "../execution.js";
import { failureAt, isFatal } from "../failures.js";
import type { Feed } from "../feeds/feed.js";
import type { Fiber } from "../fiber.js";
import { Frame } from "../frame.js";
import { Outlet, type OutletOwner } from "../outlet.js";
import { pace } from "../pace.js";
import type { Tally } from "../watch/tally.js";

const INTO_ARRAY = toArray();

/** A frame that starts any number of children, as room allows, and sends what they give to collectors. */
export abstract class FanOut extends Frame implements OutletOwner {
  protected entry: JoinEntry | undefined = undefined;
  protected results: Outlet | undefined = undefined;
  protected failures: Outlet | undefined = undefined;
  protected readonly tally: Tally;
  /** Whether children's inputs are kept, as they were, for `onError`. */
  private readonly copiesItems: boolean;
  private phase: "resting" | "pumping" | "finishing" = "resting";
  readonly wake = this.pump.bind(this);

  constructor(run: Execution, site: Site, owner: Fiber | undefined) {
    super(run, site, owner);
    const { onError, share } = site.arrow.options;
    this.tally = run.tallies[site.id];
    this.catches = onError !== undefined;
    this.copiesItems = this.catches && !share;
  }

  /** Starts one child, or makes some other progress; false if there is nothing to do for now. */
  protected abstract admit(): boolean;
  /** Whether it has room for a child, so that only its source holds it up. */
  abstract couldAdmit(): boolean;
  /** Stops reading: the collector wants no more. */
  protected abstract cutShort(): void;

  progress(): SourceProgress | undefined {
    return undefined;
  }

  /** How many children it would have at most without parking any. */
  abstract get width(): number;

  /** How many results wait for an earlier one. */
  get outOfTurn(): number {
    return 0;
  }

  /** How many dispatched flows wait to start. */
  backlogs(): [Plan, number][] {
    return [];
  }

  /** How many results wait for a slow collector. */
  get uncollected(): number {
    return (this.results?.backlog ?? 0) + (this.failures?.backlog ?? 0);
  }

  /** Admits children while it can, and finishes when all are done. Safe to call at any time. */
  pump(): void {
    if (this.phase !== "resting") return;
    this.phase = "pumping";
    if (!pace.enter()) return this.pumpLater();
    while (this.stop === undefined) {
      if (this.results?.collection?.closed === true) this.cutShort();
      if (!this.admit()) break;
      if (pace.allowsMore()) continue;
      this.pumpLater();
      return pace.leave();
    }
    this.phase = "resting";
    if (this.isDone && this.stop === undefined) {
      this.phase = "finishing";
      this.finish();
    }
    pace.leave();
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
    pace.defer(() => {
      this.phase = "resting";
      this.pump();
    });
  }

  protected override onChoreDone(): void {
    this.pump();
  }

  protected get collectorsHaveRoom(): boolean {
    return (
      (this.results === undefined || this.results.hasRoom) && (this.failures === undefined || this.failures.hasRoom)
    );
  }

  /** Opens `into` and `onError`, and fails the frame if they cannot be. */
  protected openCollectors(value: unknown): void {
    const { into = INTO_ARRAY, onError } = this.site.arrow.options;
    this.openOutlet("results", into, value);
    if (onError && !this.stop) this.openOutlet("failures", onError, value);
  }

  protected openOutlet(role: "results" | "failures", into: Into<unknown, unknown, unknown>, value: unknown): void {
    const outlet = new Outlet(this, this.entry?.logOf(role));
    if (role === "results") this.results = outlet;
    else this.failures = outlet;
    try {
      outlet.open(into, value, role);
    } catch (thrown) {
      this.onCollectorFailure(thrown);
    }
  }

  onCollectorFailure(thrown: unknown): void {
    this.failWith(thrown, "COLLECTOR_FAILED");
  }

  protected closeFeed(feed: Feed, site = this.site): void {
    this.chore(
      () => feed.close(),
      (thrown) => failureAt(site, thrown, "SOURCE_FAILED"),
    );
  }

  /** Starts a child on an item from a feed. The item is journalled first, since nothing else could give it again. */
  protected startItem(fiber: Fiber, plan: Plan, item: unknown, from: JoinEntry | undefined): void {
    if (item instanceof BadItem) return this.rejectItem(fiber, plan, item, from);
    try {
      if (item instanceof Promise) void notAwaitable(item, "an item", promisedItem);
      if (this.catches) fiber.item = this.copiesItems ? copy(item) : item;
      if (this.entry !== undefined)
        fiber.entry = this.entry.admit(plan.first.id, fiber.index, plan.first, item, this.catches);
    } catch (thrown) {
      return this.rejectItem(fiber, plan, new BadItem(item, thrown), from);
    }
    launch(fiber, plan, item);
  }

  private rejectItem(fiber: Fiber, plan: Plan, { input, error: thrown }: BadItem, from: JoinEntry | undefined): void {
    const error = failureAt(this.site, thrown, "BAD_ITEM");
    this.run.reportFailure(error, input, this.catches);
    fiber.item = input;
    fiber.site = plan.first;
    if (from && this.owner && !this.catches) {
      // This fails the join. A resumed run reads the item again, in case the code that refused it has been mended.
      from.putBackItem();
      this.tally.read--;
    } else {
      fiber.entry = this.entry?.flowAt(plan.first.id, fiber.index);
      fiber.entry?.saveFailure(error, input);
    }
    this.onFailure(fiber, error);
  }

  /** What `onError` gets for this failed child, or `undefined` if the failure is not for it. */
  protected failureOf(fiber: Fiber, error: FlowError): Failure<unknown> | undefined {
    return this.catches && !isFatal(error) ? { input: fiber.item, error } : undefined;
  }

  /** Failures first, so that the main output appears only if everything else has worked. */
  protected finish(): void {
    const { results, failures } = this;
    const save = this.site.arrow.options.pure !== true;
    if (!failures) return results!.finish((value) => this.complete(value, save));
    failures.finish((failed) => {
      if (!this.stop) results!.finish((value) => this.complete({ results: value, failures: failed }, save));
    });
  }

  override onStop(): void {
    for (const outlet of [this.results, this.failures]) {
      if (!outlet) continue;
      this.chore(
        () => outlet.abort(),
        (thrown) => failureAt(this.site, thrown, "COLLECTOR_FAILED"),
      );
    }
  }
}

/** Its work would have started outside every limit, and a collector would take the promise for the result. */
function promisedItem(): TypeError {
  return new TypeError("an item is a promise. Give the inputs as items, and do the async work in a step of the child");
}
