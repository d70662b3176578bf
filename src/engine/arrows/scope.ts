import { copy } from "../../codec/copy.js";
import type { FlowError } from "../../errors/flow-error.js";
import { isDispatch, type Plan, type Site } from "../../flow/program.js";
import { BadItem } from "../../flow/source.js";
import { Queue } from "../../support/queue.js";
import { launch } from "../advance.js";
import type { JoinEntry } from "../durable/join-entry.js";
import type { Execution } from "../execution.js";
import { failureAt } from "../failures.js";
import { ENDED, WAITING } from "../feeds/feed.js";
import { openFeed } from "../feeds/open-feed.js";
import type { Fiber } from "../fiber.js";
import { Seats } from "../seats.js";
import { FanOut } from "./fan-out.js";
import { Lane, Pressure, type Supply } from "./lane.js";

/** Owns dispatched flows: it starts them as room allows, and lasts until none is left. A `gather`, or the run. */
export abstract class Scope extends FanOut {
  private readonly lanes: Lane[] = [];
  private readonly laneOfPlan = new Map<Plan, Lane>();
  private admitted = 0;
  private turn = 0;
  private wantsMore = true;

  constructor(run: Execution, site: Site, owner: Fiber | undefined) {
    super(run, site, owner);
    this.scope = this;
  }

  /** Whether a flow of this plan with this input should run. May throw. */
  protected abstract accepts(plan: Plan, input: unknown): boolean;
  protected abstract onSupplyFailure(error: FlowError, supply: Supply): void;

  laneOf(plan: Plan): Lane {
    let lane = this.laneOfPlan.get(plan);
    if (!lane) {
      // A recursion shares one lane with the arrow that began it, so a cap on either holds for all its flows.
      const caps = plan.callers.flatMap((site) =>
        isDispatch(site) || site === this.site ? (this.run.concurrencyOf(site) ?? []) : [],
      );
      const seats = new Seats(caps.length > 0 ? Math.min(...caps) : undefined, this);
      const pressure = this.lanes.find((other) => other.plan.cycleHead === plan.cycleHead)?.pressure ?? new Pressure();
      lane = new Lane(plan, seats, this.entry?.backlogOf(plan) ?? new Queue(), pressure);
      pressure.waiting += lane.backlog.size;
      this.laneOfPlan.set(plan, lane);
      this.lanes.push(lane);
    }
    return lane;
  }

  /** Dispatches a flow for each input, or none if this throws for one that a journal cannot store. */
  addInputs(site: Site, inputs: readonly unknown[]): void {
    const lane = this.laneOf(site.children[0]);
    this.run.journal?.checkStorable(inputs, "items");
    try {
      for (const input of inputs) {
        if (!this.accepts(lane.plan, input)) continue;
        lane.backlog.push(site.arrow.options.share ? input : copy(input));
        lane.pressure.waiting++;
      }
    } finally {
      this.pumpSoon();
    }
  }

  /** Dispatches a flow for each item, pulled when there is room for it. */
  addSupply(site: Site, value: unknown, items: () => unknown, entry: JoinEntry | undefined): void {
    const lane = this.laneOf(site.children[0]);
    const isInner = site.recursive && site !== this.site;
    const group = isInner ? lane.inner : lane.outer;
    const wake = (): void => {
      if (supply.state === "waiting") group.makeReady(supply);
      this.pump();
    };
    const feed = entry ? entry.openFeed(items, wake) : openFeed(items(), wake);
    if (this.stop) return this.closeFeed(feed, site);
    const copiesItems = site !== this.site && !site.arrow.options.share;
    const supply: Supply = { site, value, group, entry, copiesItems, feed, state: "queued" };
    group.add(supply);
    lane.pressure[isInner ? "waiting" : "outerSupplies"]++;
    this.pumpSoon();
  }

  /** Under a journal, where a lazy `mapDispatch` keeps the value that its items come from. */
  supplyEntry(site: Site, value: unknown): JoinEntry | undefined {
    return this.entry?.addSupply(site, value);
  }

  /** Takes up what a journal holds from an earlier process. */
  protected restore(entry: JoinEntry): void {
    const { sites } = this.run.program;
    this.admitted = entry.admitted;
    for (const { site, index } of entry.storedFlows()) this.laneOf(sites[site].plan).unresumed.push(index);
    for (const site of entry.storedBacklogs()) this.laneOf(sites[site].plan);
    for (const supply of entry.storedSupplies()) {
      const site = sites[supply.site];
      const value = supply.sourceValue();
      this.addSupply(site, value, () => this.select(value, site), supply);
    }
  }

  override hasMore(): boolean {
    return this.lanes.some((lane) => lane.hasMore);
  }

  couldAdmit(): boolean {
    return this.collectorsHaveRoom && this.lanes.some((lane) => lane.hasMore && lane.seats.hasRoom);
  }

  protected admit(): boolean {
    // Lanes take turns, so that a fast one cannot starve another.
    const { lanes } = this;
    for (let tried = 0; tried < lanes.length; tried++) {
      this.turn = (this.turn + 1) % lanes.length;
      if (this.admitTo(lanes[this.turn])) return true;
    }
    return false;
  }

  private admitTo(lane: Lane): boolean {
    const { seats, pressure, backlog, plan } = lane;
    if (seats.recall()) return true;
    if (pressure.creators.size > 0 && !pressure.pausesCreators) {
      pressure.creators.shift()!();
      return true;
    }
    if (!seats.hasRoom || !this.collectorsHaveRoom) return false;
    if (lane.unresumed.size > 0) {
      const fiber = this.seat(lane, lane.unresumed.shift()!);
      fiber.entry = this.entry!.flowAt(plan.first.id, fiber.index);
      launch(fiber, plan, undefined);
    } else if (backlog.size > 0) {
      pressure.waiting--;
      const input = backlog.shift();
      if (this.wantsMore) this.start(lane, input);
    } else {
      const supply = lane.nextSupply();
      if (!supply) return false;
      this.takeFrom(lane, supply);
    }
    return true;
  }

  private takeFrom(lane: Lane, supply: Supply): void {
    let item;
    try {
      item = this.wantsMore ? supply.feed.take() : ENDED;
    } catch (thrown) {
      this.endSupply(lane, supply);
      return this.onSupplyFailure(failureAt(supply.site, thrown, "SOURCE_FAILED"), supply);
    }
    if (item === WAITING) return supply.group.setAside();
    if (item === ENDED) {
      if (supply.entry !== this.entry) supply.entry?.drop();
      return this.endSupply(lane, supply);
    }
    try {
      if (!(item instanceof BadItem)) {
        // Before its key counts as seen, or a resumed run would pass over it.
        if (this.site.arrow.options.distinctBy) this.run.journal?.checkStorable(item, "item");
        if (!this.accepts(lane.plan, item)) return;
      }
      if (supply.copiesItems) item = copy(item);
    } catch (thrown) {
      item = new BadItem(item, thrown);
    }
    this.start(lane, item, supply.entry);
  }

  private endSupply(lane: Lane, supply: Supply): void {
    if (this.stop) return;
    supply.group.remove();
    lane.pressure[supply.group === lane.inner ? "waiting" : "outerSupplies"]--;
    this.closeFeed(supply.feed, supply.site);
  }

  private start(lane: Lane, input: unknown, from?: JoinEntry): void {
    this.tally.read++;
    this.startItem(this.seat(lane, this.admitted++), lane.plan, input, from);
  }

  private seat(lane: Lane, index: number): Fiber {
    const fiber = this.spawn(index);
    fiber.seat = fiber.seats = undefined;
    lane.seats.take(fiber);
    return fiber;
  }

  protected childEnded(fiber: Fiber, forget = true): void {
    const { plan } = fiber.site;
    this.laneOfPlan.get(plan)!.seats.taken--;
    if (forget) this.entry?.forgetFlow(plan.first.id, fiber.index);
    this.release(fiber);
    if (this.stop) this.settle();
    else this.pump();
  }

  protected cutShort(): void {
    this.wantsMore = false;
  }

  override onStop(): void {
    for (const { inner, outer } of this.lanes) {
      for (const { feed, site } of [...inner.all, ...outer.all]) this.closeFeed(feed, site);
    }
    super.onStop();
  }

  get width(): number {
    return this.lanes[0]?.seats.limit ?? 0;
  }

  override backlogs(): [Plan, number][] {
    return this.lanes.map(({ plan, backlog, unresumed }) => [plan, backlog.size + unresumed.size]);
  }
}
