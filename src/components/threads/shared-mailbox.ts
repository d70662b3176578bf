import { Queue } from "../../support/queue.js";
import { type Mailbox, RUNNING, SCHEDULED, STOPPED } from "../mailbox.js";
import { changeSharedState, DELIVERED, hasUndeliveredTickets, ISSUED, newCells, STATE } from "./address.js";

/** What a ticket stands for. It is called in ticket order, and may `admit` events. */
export type Delivery = () => void;

/**
 * The mailbox of a component that other threads know. Senders take tickets from shared memory, and their letters,
 * which can overtake each other, are put back in ticket order here.
 */
export class SharedMailbox<Event = unknown> implements Mailbox<Event> {
  readonly cells = newCells(4);
  private readonly events = new Queue<Event>();
  /** Letters that came before their turn. */
  private readonly early = new Map<number, Delivery>();
  private nextTicket = 0;
  /** A scheduled component is parked, rather than left to spin, while the letter it needs next is on its way. */
  private closure: "idle" | "parked" | "with scheduler";
  private phase: "waiting" | "delivering" = "waiting";

  constructor(
    local: Mailbox<Event>,
    private readonly scheduleClosure: () => void,
  ) {
    this.state = local.state;
    this.closure = local.state === SCHEDULED ? "with scheduler" : "idle";
    while (local.size > 0) this.admit(local.shift() as Event);
  }

  get state(): number {
    return Atomics.load(this.cells, STATE);
  }

  set state(state: number) {
    Atomics.store(this.cells, STATE, state);
  }

  get size(): number {
    return this.events.size;
  }

  /** Whether a ticket has been taken whose letter is not here yet. */
  get expectsLetters(): boolean {
    return Atomics.load(this.cells, ISSUED) !== this.nextTicket;
  }

  hasUndelivered(): boolean {
    return hasUndeliveredTickets(this.cells);
  }

  push(event: Event): void {
    // An event that a delivery gives rise to takes that delivery's place in the order.
    if (this.phase === "delivering") this.admit(event);
    else this.deliverInTurn(() => this.admit(event));
  }

  shift(): Event | undefined {
    Atomics.add(this.cells, DELIVERED, 1);
    return this.events.shift();
  }

  changeState(from: number, to: number): boolean {
    return changeSharedState(this.cells, from, to);
  }

  wake(): boolean {
    if (!this.changeState(STOPPED, SCHEDULED)) return false;
    this.closure = this.mustWait() ? "parked" : "with scheduler";
    return this.closure === "with scheduler";
  }

  enter(): boolean {
    this.closure = "idle";
    return Atomics.exchange(this.cells, STATE, RUNNING) !== RUNNING;
  }

  /** Calls `delivery` after those of all the tickets that have been taken so far. */
  deliverInTurn(delivery: Delivery): void {
    this.accept(Atomics.add(this.cells, ISSUED, 1), false, delivery);
  }

  accept(ticket: number, wake: boolean, delivery: Delivery): void {
    if (wake) this.adoptWakeUp();
    if (ticket === this.nextTicket && this.phase === "waiting") {
      this.deliver(delivery);
    } else if (((ticket - this.nextTicket) | 0) < 0) {
      // Its sender was given up for dead, but was only slow.
      this.accept(Atomics.add(this.cells, ISSUED, 1), this.changeState(STOPPED, SCHEDULED), delivery);
    } else {
      this.early.set(ticket, delivery);
    }
    if (this.closure !== "parked" || this.mustWait()) return;
    this.closure = "with scheduler";
    this.scheduleClosure();
  }

  /** Stops waiting for letters with tickets below `horizon`, and for the wake-up that one of them may have carried. */
  giveUpBefore(horizon: number): void {
    while (((horizon - this.nextTicket) | 0) > 0) this.accept(this.nextTicket, true, () => {});
  }

  /** Counts one more undelivered event without taking a ticket, which nobody would send. */
  private admit(event: Event): void {
    Atomics.sub(this.cells, DELIVERED, 1);
    this.events.push(event);
  }

  private adoptWakeUp(): void {
    if (this.closure === "idle" && this.state === SCHEDULED) this.closure = "parked";
  }

  private mustWait(): boolean {
    return this.events.size === 0 && this.expectsLetters;
  }

  /** Makes the delivery whose turn it is, and those that waited for it. Deliveries do not throw. */
  private deliver(first: Delivery): void {
    this.phase = "delivering";
    for (let delivery: Delivery | undefined = first; delivery; delivery = this.early.get(this.nextTicket)) {
      this.early.delete(this.nextTicket);
      this.nextTicket = (this.nextTicket + 1) | 0;
      delivery();
      Atomics.add(this.cells, DELIVERED, 1);
    }
    this.phase = "waiting";
  }
}
