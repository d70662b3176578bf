import type { Claim } from "../components/resources/ledger.js";
import { Quota } from "../components/resources/quota.js";
import { Queue } from "../support/queue.js";
import type { Fiber } from "./fiber.js";
import { promptly } from "./schedulers.js";

const DEFAULT_SEATS = 64;
const MAX_STANDING = 65_536;
/** How many more children may start while others wait on their keys, or in `context.idle`. */
export const MAX_IDLE = 1024;

/**
 * How many children a fan-out may have. With a stated concurrency, each child holds a seat from start to end. Without,
 * a child that waits for a batch or for its own key is parked: it gives up its seat, so that more are admitted, and
 * needs one again to go on.
 */
export class Seats {
  limit: number;
  readonly elastic: boolean;
  taken = 0;
  /** How many children may be parked: the sum of what the batching steps have asked for. */
  standingRoom = 0;
  private standing = 0;
  /** Children inside `context.idle`. */
  private idlers = 0;
  private demands: Map<object, number> | undefined = undefined;
  private keyedClaim: Claim | undefined = undefined;
  private returning: Queue<() => void> | undefined = undefined;

  constructor(
    concurrency: number | undefined,
    private readonly fanOut: { pump(): void },
  ) {
    this.limit = concurrency ?? DEFAULT_SEATS;
    this.elastic = concurrency === undefined;
  }

  get hasRoom(): boolean {
    return this.taken < this.limit && this.taken + this.standing < this.limit + this.standingRoom;
  }

  /** Whether a seat that is given up now could be taken by a new child. */
  get staysFree(): boolean {
    return this.standingRoom === 0 && this.standing === 0 && this.taken <= this.limit;
  }

  take(fiber: Fiber): void {
    this.taken++;
    if (fiber.seats === this || !this.elastic) return;
    fiber.seats = this;
    fiber.seat = fiber;
  }

  /** Lets one parked child go on, if there is a seat for it. They come before new children. */
  recall(): boolean {
    if (this.returning === undefined || this.returning.size === 0 || this.taken >= this.limit) return false;
    this.returning.shift()!();
    return true;
  }

  /** Changes the number of a child's flows that are not parked. The child holds a seat while there is one. */
  adjust(child: Fiber, change: number): void {
    const moved = Number(child.unparked + change > 0) - Number(child.unparked > 0);
    child.unparked += change;
    this.taken += moved;
    this.standing -= moved;
    if (moved < 0) this.fanOut.pump();
  }

  noteDemand(asker: object, demand: number): void {
    const before = (this.demands ??= new Map<object, number>()).get(asker) ?? 0;
    demand = Math.min(demand, MAX_STANDING);
    if (demand === before) return;
    this.demands.set(asker, demand);
    this.standingRoom += demand - before;
  }

  /**
   * What a call under a keyed limiter also claims. It may be parked, and cannot wait for a seat while it holds a permit
   * without risk of deadlock, so this keeps such calls to the usual number.
   */
  get keyedCall(): Claim {
    return (this.keyedClaim ??= { quota: new Quota({ concurrency: DEFAULT_SEATS }), cost: 1 });
  }

  /** Adds a seat while a child is idle. That child never waits to get its own back, so this cannot deadlock. */
  lendUntil(waiting: Promise<unknown>): void {
    if (++this.idlers <= MAX_IDLE) {
      this.limit++;
      // Not at once: the step's function is still on the stack.
      promptly.schedule(() => this.fanOut.pump());
    }
    const reclaim = (): void => {
      if (this.idlers-- <= MAX_IDLE) this.limit--;
    };
    waiting.then(reclaim, reclaim);
  }

  /** How many seats are lent now. An ordered join's window grows by as much. */
  get lent(): number {
    return Math.min(this.idlers, MAX_IDLE);
  }

  /** Admits more children at once. Otherwise that waits for one to move, which may take minutes. */
  raiseDemand(asker: object, demand: number): void {
    const before = this.standingRoom;
    this.noteDemand(asker, demand);
    if (this.standingRoom > before) this.fanOut.pump();
  }

  awaitSeat(wake: () => void): void {
    (this.returning ??= new Queue()).push(wake);
  }
}

/** The flow waits for a batch or a key at a step, `asker`, which wants `demand` more flows than usual. */
export function park(fiber: Fiber, asker: object, demand: number): void {
  const { seat } = fiber;
  if (seat === undefined || fiber.parked) return;
  fiber.parked = true;
  seat.seats!.noteDemand(asker, demand);
  seat.seats!.adjust(seat, -1);
}

/** Takes the flow's seat back if that is possible now. If not, call {@link unparkLater}. */
export function unpark(fiber: Fiber): boolean {
  if (!fiber.parked) return true;
  const seat = fiber.seat!;
  const seats = seat.seats!;
  if (seat.unparked === 0 && seats.taken >= seats.limit) return false;
  fiber.parked = false;
  seats.adjust(seat, 1);
  return true;
}

export function unparkLater(fiber: Fiber, resume: () => void): void {
  const wake = fiber.pause("seat", resume);
  fiber.seat!.seats!.awaitSeat(() => {
    if (!fiber.cancelled && unpark(fiber)) wake();
  });
}

/** The flow has split into `change` more, or fewer, flows. */
export function countParts(fiber: Fiber, change: number): void {
  fiber.seat?.seats!.adjust(fiber.seat, change);
}

/** A cancelled flow counts as not parked from now on. */
export function leaveSeat(fiber: Fiber): void {
  if (!fiber.parked) return;
  fiber.parked = false;
  countParts(fiber, 1);
}
