import { BasicComponent } from "../../components/basic-component.js";
import { now } from "../../components/resources/clock.js";
import { FlowError } from "../../errors/flow-error.js";
import { resolveNumber } from "../../flow/numeric.js";
import type { StepSite } from "../../flow/program.js";
import { park } from "../core/admission.js";
import type { Activity, Fiber } from "../core/fiber.js";
import type { SiteNotes } from "../core/recorder.js";
import type { Instance } from "../core/run.js";
import { nextTurn } from "../core/schedulers.js";
import { Timer } from "../core/timer.js";
import { Batch, type Answer, type BatchPart, type SentBatch } from "./batch.js";
import type { NodeRuntime } from "./node-runtime.js";
import { companionsOf } from "./offloaded-attempt.js";
import { Upstream } from "./upstream.js";

const DEFAULT_BATCHES_AT_ONCE = 4;
const MAX_BATCHES_AT_ONCE = 64;
/** Flows that are filtered out or take another branch tell nobody, so a partial batch looks again this often. */
const LOOK_AGAIN_MS = 5;

/** A batch that may have been sent, by an earlier process or before a service's `retry`. */
interface Regrouping {
  readonly family: string;
  readonly size: number;
  /** The members that have come back and are in no batch yet, by position. */
  readonly waiting: Map<number, Fiber>;
  missing: number;
  /** These three are for a batch that is sent again without all its members. Those that come later share the answer. */
  values?: unknown[];
  isUnderWay?: boolean;
  answer?: Answer;
}

/** Groups the flows that reach a `batched` node. A full batch goes at once; `run` decides about a partial batch. */
export class Batcher extends BasicComponent<never> implements Activity {
  /** Sent, and not yet ended. */
  private readonly batches = new Set<Batch>();
  private members: Fiber[] = [];
  private readonly regroupings = new Map<string, Regrouping>();
  private regrouped = 0;
  private dueAt = 0;
  private timer: Timer | undefined = undefined;
  private readonly size: number;
  private readonly waitMs: number;
  private readonly upstream: Upstream;

  constructor(
    private readonly instance: Instance,
    { behaviour, address }: StepSite,
    private readonly node: NodeRuntime,
    params: unknown,
  ) {
    super({ scheduler: nextTurn });
    this.size = resolveNumber("size", behaviour.options.size, params, address) ?? 100;
    this.waitMs = resolveNumber("waitMs", behaviour.options.waitMs, params, address) ?? 50;
    this.upstream = new Upstream(instance.run, behaviour);
  }

  add(fiber: Fiber, site: StepSite, value: unknown): void {
    fiber.status = "batch";
    fiber.value = value;
    fiber.activity = this;
    const earlier = fiber.record?.noteAt("batch", site);
    if (earlier) this.regroup(fiber, earlier);
    else this.join(fiber);
    if (this.requiresExecution()) this.requestExecution();
    park(fiber, site, this.demand(site));
  }

  private join(fiber: Fiber): void {
    if (this.members.push(fiber) === 1) this.dueAt = now() + this.waitMs;
    if (this.members.length >= this.size) this.sendMembers();
  }

  private regroup(fiber: Fiber, { family, size, position }: SiteNotes["batch"]): void {
    const group: Regrouping = this.regroupings.get(family) ?? { family, size, waiting: new Map(), missing: size };
    this.regroupings.set(family, group);
    if (!group.waiting.has(position)) this.regrouped++;
    group.waiting.set(position, fiber);
    if (--group.missing === 0 || group.answer) this.sendAgain(group);
  }

  /** Sends a batch with the values and the id that it had, for those of its members that are here. */
  private sendAgain(group: Regrouping): void {
    if (group.isUnderWay) return;
    const { family, size, waiting } = group;
    const { run } = this.instance;
    const positions = [...waiting.keys()].filter((each) => !waiting.get(each)!.cancelled).sort((a, b) => a - b);
    const members = positions.map((each) => waiting.get(each)!);
    this.regrouped -= waiting.size;
    waiting.clear();
    if (group.missing === 0) this.regroupings.delete(family);
    if (members.length === 0) return;
    if (members.length === size) return this.send(members, family);
    const values = this.valuesOf(group);
    if (!values)
      return run.isService ? members.forEach((fiber) => this.join(fiber)) : run.abort(incomplete(members, size));
    const { answer } = group;
    group.isUnderWay = !answer;
    const onEnd = (ending?: Answer): void => {
      if (answer) return;
      group.isUnderWay = false;
      group.answer = ending;
      this.sendAgain(group);
      // A member that is retried later makes the call again, and does not get this failure.
      if (run.isService && ending && "thrown" in ending) this.regroupings.delete(family);
    };
    this.send(members, family, { values, positions, answer, onEnd });
  }

  private valuesOf(group: Regrouping): unknown[] | undefined {
    const table = this.instance.run.recorder!.table("batches");
    return (group.values ??= (table.get(group.family) as SentBatch | undefined)?.values);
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
    return this.members.length + this.regrouped > 0 && this.timer === undefined;
  }

  override run(): void {
    this.instance.run.queue.runNow(() => this.decide());
  }

  private decide(): void {
    this.stopWaiting();
    if (this.regrouped > 0) {
      // The missing members were cancelled, or their join now admits too few. In a service they may never be retried.
      const noMoreWillCome = this.members.length === 0 && !this.canRegroup();
      for (const group of this.regroupings.values()) {
        if (noMoreWillCome || (this.instance.run.isService && this.valuesOf(group))) this.sendAgain(group);
      }
    }
    this.members = this.members.filter((fiber) => !fiber.cancelled);
    if (this.members.length + this.regrouped === 0) return;
    const left = this.members.length > 0 ? this.dueAt - now() : Infinity;
    // While an earlier batch waits for a permit, this one could not start either, so it may as well grow.
    const queued = [...this.batches].some(({ status }) => status === "limit" || status === "breaker");
    if (this.members.length > 0 && !queued && (left <= 0 || !this.upstream.canSendMore())) return this.sendMembers();
    this.timer = new Timer(queued ? LOOK_AGAIN_MS : Math.min(left, LOOK_AGAIN_MS), () => this.lookAgain());
  }

  private canRegroup(): boolean {
    return this.batches.size > 0 || this.upstream.canSendMore();
  }

  private stopWaiting(): void {
    this.timer?.clear();
    this.timer = undefined;
  }

  private sendMembers(): void {
    const members = this.members.filter((fiber) => !fiber.cancelled);
    this.members = [];
    this.stopWaiting();
    this.send(members, undefined);
  }

  /** `family` is that of the earlier batch that this one is. */
  private send(members: Fiber[], family: string | undefined, part?: BatchPart): void {
    const batch = new Batch(this.instance, this.batches, this.node, members, part);
    const retry = family === undefined ? undefined : members[0].record!.noteAt("retry", members[0].site);
    batch.familyName = family;
    this.instance.run.queue.defer(() => batch.begin(retry));
  }

  /** Enough flows for the batches that may run at once, and for the next. */
  private demand(site: StepSite): number {
    const { concurrency, limits } = this.node;
    const { run } = this.instance;
    const stated = concurrency ?? limits.find((limit) => limit.concurrency)?.concurrency;
    const usual = site.offloaded && run.remote ? run.remote.demand(companionsOf(run, site)) : 0;
    const batches = Math.min(stated ?? Math.max(usual, DEFAULT_BATCHES_AT_ONCE), MAX_BATCHES_AT_ONCE);
    return this.size * (batches + 1) + this.regrouped;
  }
}

function incomplete([{ site }, ...others]: Fiber[], size: number): FlowError {
  const message =
    `a batch of ${size} may have been sent, and only ${others.length + 1} of its values can be had again, since they are ` +
    "not plain data. Give its join the concurrency that it had, or use --fresh";
  return new FlowError("JOURNAL_MISMATCH", message, { node: site.address });
}
