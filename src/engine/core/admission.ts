import { addedSize } from "../../codec/rough-size.js";
import type { Claim } from "../../components/resources/ledger.js";
import { Quota } from "../../components/resources/quota.js";
import { Queue } from "../../support/queue.js";
import type { Fiber } from "./fiber.js";
import type { RunQueue } from "./run-queue.js";
import { promptly } from "./schedulers.js";

const DEFAULT_CONCURRENCY = 64;
const MAX_PARKED = 65_536;
/** How many more children may start while others wait on their keys, or in `context.idle`. */
const MAX_IDLE = 1024;
/** Fewer start if the values of those that wait would take more than this. */
const MAX_IDLE_BYTES = 128 * 1024 * 1024;

/** The default concurrency, which a fan-out shares with all those beneath it. */
class Capacity {
  taken = 0;
  /** Flows inside `context.idle`. Each makes room for another. */
  idlers = 0;
  maxIdlers = MAX_IDLE;
  lastWaitingValue: unknown = undefined;
  highestLimit = 0;
  /** Fan-outs that were refused a share while others held some. */
  waiting: Set<Admission> | undefined = undefined;
  keyedCall: Claim | undefined = undefined;

  get hasSpare(): boolean {
    return this.taken < this.highestLimit + Math.min(this.idlers, this.maxIdlers);
  }
}

/**
 * Decides when a fan-out may start a child. With a stated concurrency, that many run from start to end.
 *
 * Without one it is *elastic*: each running child holds a share of a {@link Capacity}. A child that waits for children
 * of its own lends them its share, so nesting adds no concurrency and cannot deadlock. One that waits for a batch or for
 * its own key is *parked*: it gives up its share, so that more are admitted, and needs one again to go on.
 */
export class Admission {
  readonly limit: number;
  readonly elastic: boolean;
  /** How many children may be parked: the sum of what the batching steps have asked for. */
  parkingRoom = 0;
  private running = 0;
  private parked = 0;
  private closed = false;
  private isWaiting = false;
  private readonly capacity: Capacity;
  /** The limit of elastic fan-outs beneath: the default, or the highest concurrency that is stated above them. */
  private readonly innerLimit: number;
  private readonly lender: Fiber | undefined;
  private demands: Map<object, number> | undefined = undefined;
  private returning: Queue<() => void> | undefined = undefined;

  constructor(
    concurrency: number | undefined,
    private readonly fanOut: { pump(): void; hasMore(): boolean; readonly run: { readonly queue: RunQueue } },
    owner: Fiber | undefined,
    /** For dispatched flows, which those that hold every share may be waiting for. */
    private readonly alwaysAdmitsOne = false,
  ) {
    const above = owner?.admission;
    this.elastic = concurrency === undefined;
    this.innerLimit = Math.max(above?.innerLimit ?? DEFAULT_CONCURRENCY, concurrency ?? 0);
    this.limit = concurrency ?? this.innerLimit;
    this.lender = owner?.holder;
    this.capacity = above?.capacity ?? new Capacity();
    if (this.elastic) this.capacity.highestLimit = Math.max(this.capacity.highestLimit, this.limit);
  }

  /** How many more children than usual may run now, because others are idle. */
  get idleRoom(): number {
    return this.elastic ? Math.min(this.capacity.idlers, this.capacity.maxIdlers) : 0;
  }

  get hasRoom(): boolean {
    if (!this.elastic) return this.running < this.limit;
    const limit = this.limit + this.idleRoom;
    return this.running + this.parked < limit + this.parkingRoom && this.hasShare(limit);
  }

  /** Whether there is room but for parked children, which may all be waiting for the one that has not started. */
  get hasRoomBesideParked(): boolean {
    return this.elastic ? this.hasShare() : this.hasRoom;
  }

  private hasShare(limit = this.limit + this.idleRoom): boolean {
    const { capacity, running } = this;
    if (capacity.taken < limit || this.lender?.runningBelow === 0 || (running === 0 && this.alwaysAdmitsOne))
      return true;
    // One that holds every share is woken by its own children.
    if (capacity.taken > running || this.lender) this.setWaiting(true);
    return false;
  }

  private setWaiting(isWaiting: boolean): void {
    if (isWaiting === this.isWaiting) return;
    this.isWaiting = isWaiting;
    if (this.lender) this.lender.waitingBelow += isWaiting ? 1 : -1;
    if (isWaiting) (this.capacity.waiting ??= new Set()).add(this);
    else this.capacity.waiting!.delete(this);
  }

  admit(child: Fiber): void {
    child.isAdmitted = true;
    child.admission = this;
    child.holder = this.elastic ? child : this.lender;
    this.changeRunning(1);
  }

  /** A child has ended. */
  release(): void {
    this.changeRunning(-1);
  }

  /** Whether a child that has ended may pass its place straight to a new one, with nobody else waiting for it. */
  get passesOn(): boolean {
    if (!this.elastic) return true;
    return this.parked === 0 && this.running <= this.limit && this.capacity.taken <= this.capacity.highestLimit;
  }

  private changeRunning(change: number): void {
    if (this.closed) return;
    this.running += change;
    if (!this.elastic) return;
    const { lender } = this;
    if (lender === undefined) return void (this.capacity.taken += change);
    const before = Math.max(lender.runningBelow, 1);
    this.capacity.taken += Math.max((lender.runningBelow += change), 1) - before;
  }

  /** Gives up all its shares, when its fan-out has been stopped. */
  close(): void {
    this.changeRunning(-this.running);
    this.closed = true;
    this.offerSpareShares();
  }

  /** Called when the fan-out has started all that it can. */
  offerSpareShares(): void {
    if (this.isWaiting && (this.closed || (this.parked === 0 && !this.fanOut.hasMore()))) this.setWaiting(false);
    if (this.capacity.waiting?.size && this.hasShareToOffer) this.fanOut.run.queue.defer(() => this.wakeWaiting());
  }

  private get hasShareToOffer(): boolean {
    const { lender } = this;
    return this.capacity.hasSpare || (lender !== undefined && lender.runningBelow === 0 && lender.waitingBelow > 0);
  }

  /** Longest waiting first, and only while there is a share, since thousands may wait. */
  private wakeWaiting(): void {
    const waiting = this.capacity.waiting!;
    // One that is woken may wait again, at the back.
    let unasked = waiting.size;
    for (const other of waiting) {
      if (unasked-- === 0 || !this.hasShareToOffer) return;
      if (!other.closed && !other.hasShare()) continue;
      other.setWaiting(false);
      other.fanOut.pump();
    }
  }

  /** Lets one parked child go on, if there is a share for it. They come before new children. */
  recall(): boolean {
    if (this.returning === undefined || this.returning.size === 0 || !this.hasShare()) return false;
    this.returning.shift()!();
    return true;
  }

  /** Changes the number of a child's branches that are not parked. The child holds a share while there is one. */
  changeBranches(child: Fiber, change: number): void {
    const moved = Number(child.unparked + change > 0) - Number(child.unparked > 0);
    child.unparked += change;
    this.changeRunning(moved);
    this.parked -= moved;
    if (moved < 0) this.fanOut.pump();
  }

  /** Takes a parked flow back, if its child still holds a share or can have one now. */
  readmit(fiber: Fiber): boolean {
    if (fiber.holder!.unparked === 0 && !this.hasShare()) return false;
    fiber.parked = false;
    this.changeBranches(fiber.holder!, 1);
    return true;
  }

  awaitShare(wake: () => void): void {
    (this.returning ??= new Queue()).push(wake);
  }

  /** A step, `asker`, wants `demand` more children than usual to be parked at it. Returns whether that is more. */
  noteDemand(asker: object, demand: number): boolean {
    const before = (this.demands ??= new Map<object, number>()).get(asker) ?? 0;
    demand = Math.min(demand, MAX_PARKED);
    if (demand !== before) this.demands.set(asker, demand);
    this.parkingRoom += demand - before;
    return demand > before;
  }

  /** Admits more children at once. Otherwise that waits for one to move, which may take minutes. */
  raiseDemand(asker: object, demand: number): void {
    if (this.noteDemand(asker, demand)) this.fanOut.pump();
  }

  /**
   * What a call under a keyed limiter also claims. It may be parked, and cannot wait for a share while it holds a permit
   * without risk of deadlock, so this keeps such calls to the usual number.
   */
  get keyedCall(): Claim {
    return (this.capacity.keyedCall ??= { quota: new Quota({ concurrency: this.limit }), cost: 1 });
  }

  /** Notes the value that a waiting flow holds, and gives how many such flows may wait beside the usual number. */
  noteWaiting(value: unknown): number {
    const { capacity } = this;
    const room = Math.floor(MAX_IDLE_BYTES / Math.max(addedSize(capacity.lastWaitingValue, value), 1));
    capacity.lastWaitingValue = value;
    return (capacity.maxIdlers = Math.min(Math.max(room, DEFAULT_CONCURRENCY), MAX_IDLE));
  }

  /** Makes room for another child until `waiting` settles. The idle one keeps its share, so this cannot deadlock. */
  idleUntil(waiting: Promise<unknown>): void {
    if (!this.elastic) return;
    const { capacity } = this;
    // Not at once: the step's function is still on the stack.
    if (++capacity.idlers <= MAX_IDLE) promptly.schedule(() => this.fanOut.run.queue.run(() => this.fanOut.pump()));
    const end = (): void => void capacity.idlers--;
    waiting.then(end, end);
  }
}

/** The flow waits for a batch or a key at a step, `asker`, which wants `demand` more flows than usual. */
export function park(fiber: Fiber, asker: object, demand: number): void {
  const { admission } = fiber;
  if (admission === undefined || !admission.elastic || fiber.parked || fiber.cancelled) return;
  fiber.parked = true;
  admission.noteDemand(asker, demand);
  admission.changeBranches(fiber.holder!, -1);
}

/** The flow waits at a step, `asker`, for something that flows with other values may not need. */
export function makeWay(fiber: Fiber, asker: object, value: unknown): void {
  if (fiber.admission?.elastic) park(fiber, asker, fiber.admission.noteWaiting(value));
}

/** Returns true if the flow may go on now. If not, call {@link unparkLater}. */
export function unpark(fiber: Fiber): boolean {
  return !fiber.parked || fiber.admission!.readmit(fiber);
}

export function unparkLater(fiber: Fiber, resume: () => void): void {
  const wake = fiber.pause("seat", resume);
  fiber.admission!.awaitShare(() => {
    if (!fiber.cancelled && unpark(fiber)) wake();
  });
}

/** The flow has forked into `change` more, or fewer, branches. */
export function countBranches(fiber: Fiber, change: number): void {
  if (fiber.admission?.elastic) fiber.admission.changeBranches(fiber.holder!, change);
}

/** A cancelled flow counts as not parked from now on. */
export function stopParking(fiber: Fiber): void {
  if (!fiber.parked) return;
  fiber.parked = false;
  countBranches(fiber, 1);
}

/** A fan-out's child has ended. It may be called again. */
export function leaveAdmission(fiber: Fiber): void {
  if (!fiber.isAdmitted) return;
  fiber.isAdmitted = false;
  fiber.admission!.release();
}
