import { combine } from "../../errors/combine.js";
import type { FlowError, FlowErrorCode } from "../../errors/flow-error.js";
import type { Site } from "../../flow/program.js";
import { isThenable, type Awaitable } from "../../support/thenable.js";
import { advance, awaitTurn, drop, fail, failWith, mayBeHandled, retire } from "./advance.js";
import { cancelTree } from "./cancel.js";
import { StepContext, stepId, type ContextOwner } from "./context.js";
import { failureAt, isFatal } from "./failures.js";
import { Fiber } from "./fiber.js";
import { familyOf, type Lineage } from "./lineage.js";
import { outcomeOf } from "./outcome.js";
import type { Instance, Run } from "./run.js";
import { Cancellation } from "./cancellation.js";
import { Timer } from "./timer.js";

const NO_FIBERS: Fiber[] = [];

/** V8 may come to allocate an array literal in the old generation, where a dead one would keep its whole frame alive. */
const listOf = (...fibers: Fiber[]): Fiber[] => fibers;

/**
 * The children that one arrow of one flow has started. Frames and fibers alternate to form the tree of a run.
 * A frame ends exactly once: by `complete` or `completeEmpty`, or after `fail`, when its children have settled.
 */
export abstract class Frame implements ContextOwner, Lineage {
  /** Every fiber made here, the idle ones too. */
  fibers = NO_FIBERS;
  live = 0;
  cancellation: Cancellation | undefined = undefined;
  /** Whether `onError` takes its children's failures. */
  catches = false;
  /** Who owns the flows dispatched from here. */
  scope: Frame | undefined;
  readonly run: Run;
  controller: AbortController | undefined = undefined;
  readonly above: Lineage | undefined;
  familyName: string | undefined = undefined;
  protected ended = false;
  private idle: Fiber | undefined = undefined;
  /** Closing of sources and collectors that is still under way. */
  private cleanups = 0;
  private grace: Timer | undefined = undefined;
  /** Copied, because the owner's fiber is reused once this frame has ended. */
  private readonly ownerIndex: number;

  constructor(
    readonly instance: Instance,
    readonly site: Site,
    /** The flow that waits for this frame. The frames at the top of a run have none. */
    readonly owner: Fiber | undefined,
  ) {
    this.run = instance.run;
    this.ownerIndex = owner ? owner.index : 0;
    this.above = owner && (owner.subflow ?? owner.frame);
    this.scope = owner ? owner.frame.scope : instance.scope;
    if (owner) {
      owner.inner = this;
      owner.status = "children";
    }
  }

  /** A child has ended. These release its fiber. */
  abstract onResult(fiber: Fiber, value: unknown): void;
  abstract onNoResult(fiber: Fiber): void;

  onFailure(fiber: Fiber, error: FlowError): void {
    this.release(fiber);
    this.fail(error);
  }

  /** A cancelled child has ended. */
  onRetired(fiber: Fiber): void {
    this.release(fiber);
    this.settle();
  }

  /** A child is in `context.idle`, or asleep. */
  onIdle(fiber: Fiber, waiting: Promise<unknown>): void {
    fiber.admission?.idleUntil(waiting);
  }

  /** Whether it has room for a child, so that only its source holds it up. */
  couldAdmit(): boolean {
    return false;
  }

  /** Whether this child's next result would only add to too many that wait to be collected. */
  hasNoRoomFor(_child: Fiber): boolean {
    return false;
  }

  /** Whether it may yet start children. */
  hasMore(): boolean {
    return false;
  }

  /** Called once when the frame is stopped, to close what it has open. */
  onStop(): void {}

  get family(): string {
    return familyOf(this);
  }

  path(): string {
    return this.above ? stepId(familyOf(this.above), this.ownerIndex, this.site, this.instance) : this.instance.id;
  }

  protected spawn(index: number): Fiber {
    const fiber = this.idle ?? this.makeFiber();
    this.idle = fiber.nextIdle;
    fiber.index = index;
    fiber.status = "running";
    this.live++;
    return fiber;
  }

  private makeFiber(): Fiber {
    const fiber = new Fiber(this);
    fiber.cancelled = this.cancellation;
    fiber.depth = this.owner ? this.owner.depth : 0;
    // Most frames have one child, and a first `push` would make room for seventeen.
    if (this.fibers === NO_FIBERS) this.fibers = listOf(fiber);
    else this.fibers.push(fiber);
    return fiber;
  }

  release(fiber: Fiber): void {
    fiber.status = "idle";
    fiber.value = undefined;
    fiber.controller = undefined;
    this.live--;
    // A cancelled fiber is never reused, so a wake-up that comes late cannot reach another flow.
    if (fiber.cancelled !== undefined) return;
    fiber.nextIdle = this.idle;
    this.idle = fiber;
  }

  /** Hands the owner its next value. `save` says that a resumed run could not get it again from the children. */
  protected complete(result: unknown, save = false): void {
    if (this.cancellation) return this.settle();
    const { site } = this;
    const owner = this.handBack();
    if (owner.record !== undefined) this.run.noteVerdict(this, false);
    let value;
    try {
      value = outcomeOf(site, owner.value, result);
      if (save) owner.record?.save(site.next, value);
    } catch (thrown) {
      return failWith(owner, site, thrown, owner.value);
    }
    advance(owner, site.next, value);
  }

  protected completeEmpty(): void {
    const owner = this.handBack();
    awaitTurn(owner, () => drop(owner, this.site));
  }

  private handBack(): Fiber {
    const owner = this.owner!;
    this.ended = true;
    owner.inner = undefined;
    owner.status = "running";
    owner.record?.followChildren();
    return owner;
  }

  /** Fails fast: cancels all beneath, and passes the failure on when they have settled or the grace period is over. */
  fail(error: FlowError): void {
    if (this.cancellation) return this.cancellation.note(error);
    if (this.ended) return this.run.reportLate(error);
    cancelTree(this, new Cancellation(error));
    if (!this.ended) this.grace = new Timer(this.run.graceMs, () => this.run.queue.runNow(() => this.end()));
  }

  /** Fails the frame with something that the arrow's own function, source or collector threw. */
  protected failWith(thrown: unknown, code?: FlowErrorCode): void {
    const error = failureAt(this.site, thrown, code);
    if (!this.cancellation) this.run.reportFailure(error, this.owner?.value, this.mayBeHandled(error));
    this.fail(error);
  }

  /** Whether something above would take this frame's failure. */
  protected mayBeHandled(error: FlowError): boolean {
    return this.owner !== undefined && !isFatal(error) && mayBeHandled(this.owner, this.site);
  }

  /** Calls the function with which an arrow gets its items or its graph from the value. */
  protected select(value: unknown, site = this.site): unknown {
    const { select } = site.arrow;
    return select!(value, new StepContext(this, site, 0, 1));
  }

  get host(): this {
    return this;
  }

  /** The signal of the arrow's own functions, such as the one that gives its items. It aborts when the frame stops. */
  signalFor(): AbortSignal {
    if (!this.controller) {
      this.controller = new AbortController();
      // All the lazy sources of a scope listen to it.
      process.getBuiltinModule("node:events").setMaxListeners(0, this.controller.signal);
    }
    if (this.cancellation) this.controller.abort(this.cancellation.reason);
    return this.controller.signal;
  }

  /** Keeps the frame from ending until `work` is done. */
  awaitCleanup(work: () => Awaitable<unknown>, describe: (thrown: unknown) => FlowError): void {
    const done = (): void =>
      this.run.queue.runNow(() => {
        this.cleanups--;
        if (this.cancellation) this.settle();
        else this.onCleanupDone();
      });
    try {
      const pending = work();
      if (!isThenable(pending)) return;
      this.cleanups++;
      void Promise.resolve(pending)
        .catch((thrown) => this.fail(describe(thrown)))
        .then(done);
    } catch (thrown) {
      this.fail(describe(thrown));
    }
  }

  protected onCleanupDone(): void {}

  get hasEnded(): boolean {
    return this.ended;
  }

  protected get isQuiet(): boolean {
    return this.live === 0 && this.cleanups === 0;
  }

  /** Ends a stopped frame if nothing is left to wait for. */
  settle(): void {
    if (!this.isQuiet || this.ended) return;
    this.run.queue.defer(() => this.end());
  }

  private end(): void {
    if (this.ended) return;
    this.grace?.clear();
    const cancellation = this.cancellation!;
    const { owner } = this;
    if (owner) this.handBack();
    this.ended = true;
    if (owner?.cancelled) return retire(owner);
    if (owner) this.run.noteVerdict(this, true);
    cancellation.onLateError = this.run.reportLate.bind(this.run);
    this.passOnFailure(combine(cancellation.errors));
  }

  /** Visits this frame and all those beneath it. */
  *tree(): Generator<Frame> {
    const pending: Frame[] = [this];
    for (let frame = pending.pop(); frame; frame = pending.pop()) {
      yield frame;
      for (let n = frame.fibers.length - 1; n >= 0; n--)
        if (frame.fibers[n].inner) pending.push(frame.fibers[n].inner!);
    }
  }

  protected passOnFailure(error: FlowError): void {
    fail(this.owner!, this.site, error);
  }
}
