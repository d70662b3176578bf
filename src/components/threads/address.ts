import { SCHEDULED, STOPPED } from "../mailbox.js";
import { linkTo, type Packet } from "./network.js";
import { type Payload, transfersOf } from "./payload.js";

// The cells of a component's shared memory. Tickets wrap around at 32 bits, so only their differences count.
export const STATE = 0;
export const ISSUED = 1;
export const DELIVERED = 2;
/** How many addresses are abroad, as a `RemoteComponent` or inside a message. */
export const REFERENCES = 3;

export function newCells(count: number): Int32Array {
  return new Int32Array(new SharedArrayBuffer(count * Int32Array.BYTES_PER_ELEMENT));
}

/** Where a component lives, and the memory through which any thread reads and changes its state. */
export interface Address {
  readonly thread: string;
  readonly id: number;
  readonly cells: Int32Array;
}

/** An event for the component, or news for one of its ports. */
export type Subject = "event" | "attach" | "value" | "room" | "closed" | "nothing";

export interface Letter extends Packet {
  readonly kind: "letter";
  readonly id: number;
  readonly ticket: number;
  /** The sender moved the state from stopped to scheduled, so the component's own thread must schedule it. */
  readonly wake: boolean;
  readonly subject: Subject;
  /** The connection that the news is about. */
  readonly connection: string | undefined;
  readonly payload: Payload;
}

export function changeSharedState(cells: Int32Array, from: number, to: number): boolean {
  return Atomics.compareExchange(cells, STATE, from, to) === from;
}

export function hasUndeliveredTickets(cells: Int32Array): boolean {
  return Atomics.load(cells, DELIVERED) !== Atomics.load(cells, ISSUED);
}

/** Taking the ticket is the moment at which the letter counts as queued. */
export function post({ thread, id, cells }: Address, subject: Subject, payload?: Payload, connection?: string): void {
  // The link comes first: if this thread dies holding a ticket, the link's closing tells the receiver.
  const link = linkTo(thread);
  const ticket = Atomics.add(cells, ISSUED, 1);
  const wake = changeSharedState(cells, STOPPED, SCHEDULED);
  const letter: Letter = { kind: "letter", id, ticket, wake, subject, connection, payload };
  try {
    link.postMessage(letter, transfersOf(payload));
  } catch (error) {
    // Every ticket must arrive, or those behind it wait for ever.
    link.postMessage({ ...letter, subject: "nothing", payload: undefined } as Letter);
    throw error;
  }
}
