import { BasicComponent } from "../../components/basic-component.js";
import { now } from "../../components/resources/clock.js";
import { resolveNumber } from "../../flow/numeric.js";
import type { StepSite } from "../../flow/program.js";
import type { Execution } from "../execution.js";
import type { Errand, Fiber } from "../fiber.js";
import { pace } from "../pace.js";
import { nextTurn } from "../schedulers.js";
import { park } from "../seats.js";
import { Timer } from "../timer.js";
import { Batch } from "./batch.js";
import type { Station } from "./station.js";
import { Upstream } from "./upstream.js";

const DEFAULT_BATCHES_AT_ONCE = 4;
const MAX_BATCHES_AT_ONCE = 64;
/** Flows that are filtered out or take another branch tell nobody, so a part batch looks again this often. */
const LOOK_AGAIN_MS = 5;

/** Groups the flows that reach a `batched` node. A full batch goes at once; `run` decides about a part batch. */
export class Batcher extends BasicComponent<never> implements Errand {
  /** Sent, and not yet ended. */
  readonly batches = new Set<Batch>();
  private members: Fiber[] = [];
  private dueAt = 0;
  private timer: Timer | undefined = undefined;
  private readonly size: number;
  private readonly waitMs: number;
  private readonly upstream: Upstream;

  constructor(
    private readonly execution: Execution,
    { behaviour, address }: StepSite,
    private readonly station: Station,
  ) {
    super({ scheduler: nextTurn });
    this.size = resolveNumber("size", behaviour.options.size, execution.params, address) ?? 100;
    this.waitMs = resolveNumber("waitMs", behaviour.options.waitMs, execution.params, address) ?? 50;
    this.upstream = new Upstream(execution, behaviour);
  }

  add(fiber: Fiber, site: StepSite): void {
    fiber.status = "batch";
    fiber.errand = this;
    if (this.members.push(fiber) === 1) this.dueAt = now() + this.waitMs;
    pace.hold(() => {
      if (this.members.length >= this.size) this.send();
      else this.requestExecution();
      if (!fiber.cancelled) park(fiber, site, this.demand(site));
    });
  }

  interrupt(): void {
    this.lookAgain();
  }

  private lookAgain(): void {
    this.stopWaiting();
    this.requestExecution();
  }

  /** Flows can come back while `run` sends a batch. */
  override requiresExecution(): boolean {
    return this.members.length > 0 && this.timer === undefined;
  }

  override run(): void {
    this.stopWaiting();
    this.members = this.members.filter((fiber) => !fiber.cancelled);
    if (this.members.length === 0) return;
    const left = this.dueAt - now();
    // While an earlier batch waits for a permit, this one could not start either, so it may as well grow.
    const queued = [...this.batches].some((batch) => batch.status === "limit");
    if (!queued && (left <= 0 || !this.upstream.canSendMore())) return pace.hold(() => this.send());
    this.timer = new Timer(queued ? LOOK_AGAIN_MS : Math.min(left, LOOK_AGAIN_MS), () => this.lookAgain());
  }

  private stopWaiting(): void {
    this.timer?.clear();
    this.timer = undefined;
  }

  private send(): void {
    const members = this.members.filter((fiber) => !fiber.cancelled);
    this.members = [];
    this.stopWaiting();
    const batch = new Batch(this.execution, this.station, members);
    pace.defer(() => batch.begin());
  }

  /** Enough flows for the batches that may run at once, and for the next. */
  private demand(site: StepSite): number {
    const { concurrency, limits, offloads } = this.station;
    const stated = concurrency ?? limits.find((limit) => limit.concurrency)?.concurrency;
    const usual = offloads ? this.execution.remote!.demand(this.execution.companionsOf(site)) : 0;
    return this.size * (Math.min(stated ?? Math.max(usual, DEFAULT_BATCHES_AT_ONCE), MAX_BATCHES_AT_ONCE) + 1);
  }
}
