import { combine } from "../errors/combine.js";
import type { FlowError, FlowErrorCode } from "../errors/flow-error.js";
import type { Site } from "../flow/program.js";
import { isThenable, type Awaitable } from "../support/thenable.js";
import { advance, awaitTurn, drop, fail, failWith, mayBeHandled, retire } from "./advance.js";
import type { Scope } from "./arrows/scope.js";
import { cancelTree } from "./cancel.js";
import { StepContext, stepId, type ContextOwner } from "./context.js";
import type { Execution } from "./execution.js";
import { failureAt } from "./failures.js";
import { Fiber } from "./fiber.js";
import { familyOf, type Lineage } from "./lineage.js";
import { outcomeOf } from "./outcome.js";
import { pace } from "./pace.js";
import { Stop } from "./stop.js";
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
  stop: Stop | undefined = undefined;
  /** Whether `onError` takes its children's failures. */
  catches = false;
  /** Who owns the flows dispatched from here. */
  scope: Scope | undefined;
  controller: AbortController | undefined = undefined;
  readonly above: Lineage | undefined;
  familyName: string | undefined = undefined;
  protected ended = false;
  private idle: Fiber | undefined = undefined;
  /** Closing of sources and collectors that is still under way. */
  private chores = 0;
  private grace: Timer | undefined = undefined;
  /** Copied, because the owner's fiber is reused once this frame has ended. */
  private readonly ownerIndex: number;

  constructor(
    readonly run: Execution,
    readonly site: Site,
    /** The flow that waits for this frame. The frames at the top of a run have none. */
    readonly owner: Fiber | undefined,
  ) {
    this.ownerIndex = owner ? owner.index : 0;
    this.above = owner && (owner.subflow ?? owner.frame);
    this.scope = owner ? owner.frame.scope : run.scope;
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
    return this.above ? stepId(familyOf(this.above), this.ownerIndex, this.site) : this.run.id;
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
    fiber.cancelled = this.stop;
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
    if (this.stop) return this.settle();
    const { site } = this;
    const owner = this.handBack();
    let value;
    try {
      value = outcomeOf(site, owner.value, result);
      if (save) owner.entry?.save(site.next, value);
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
    owner.entry?.followsChildren();
    return owner;
  }

  /** Fails fast: cancels all beneath, and passes the failure on when they have settled or the grace period is over. */
  fail(error: FlowError): void {
    if (this.stop) return this.stop.note(error);
    if (this.ended) return this.run.reportLate(error);
    cancelTree(this, new Stop(error));
    if (!this.ended) this.grace = new Timer(this.run.graceMs, () => this.end());
  }

  /** Fails the frame with something that the arrow's own function, source or collector threw. */
  protected failWith(thrown: unknown, code?: FlowErrorCode): void {
    const error = failureAt(this.site, thrown, code);
    const { owner } = this;
    if (!this.stop) this.run.reportFailure(error, owner?.value, owner !== undefined && mayBeHandled(owner, this.site));
    this.fail(error);
  }

  /** Calls the function with which an arrow gets its items or its graph from the value. */
  protected select(value: unknown, site = this.site): unknown {
    const { select } = site.arrow;
    return select!(value, new StepContext(this, site, 0, 1));
  }

  get host(): Execution {
    return this.run;
  }

  /** The signal of the arrow's own functions, such as the one that gives its items. It aborts when the frame stops. */
  signalFor(): AbortSignal {
    if (!this.controller) {
      this.controller = new AbortController();
      // All the lazy sources of a scope listen to it.
      process.getBuiltinModule("node:events").setMaxListeners(0, this.controller.signal);
    }
    if (this.stop) this.controller.abort(this.stop.reason);
    return this.controller.signal;
  }

  /** Keeps the frame from ending until `work` is done. */
  chore(work: () => Awaitable<unknown>, describe: (thrown: unknown) => FlowError): void {
    const done = (): void => {
      this.chores--;
      if (this.stop) this.settle();
      else this.onChoreDone();
    };
    try {
      const pending = work();
      if (!isThenable(pending)) return;
      this.chores++;
      void Promise.resolve(pending)
        .catch((thrown) => this.fail(describe(thrown)))
        .then(done);
    } catch (thrown) {
      this.fail(describe(thrown));
    }
  }

  protected onChoreDone(): void {}

  get hasEnded(): boolean {
    return this.ended;
  }

  protected get isQuiet(): boolean {
    return this.live === 0 && this.chores === 0;
  }

  /** Ends a stopped frame if nothing is left to wait for. */
  settle(): void {
    if (!this.isQuiet || this.ended) return;
    pace.defer(() => this.end());
  }

  private end(): void {
    if (this.ended) return;
    this.grace?.clear();
    const stop = this.stop!;
    const { owner } = this;
    if (owner) this.handBack();
    this.ended = true;
    if (owner?.cancelled) return retire(owner);
    stop.onLateError = this.run.reportLate.bind(this.run);
    this.passOnFailure(combine(stop.errors));
  }

  protected passOnFailure(error: FlowError): void {
    fail(this.owner!, this.site, error);
  }
}
