/** The components of this thread that other threads can reach. */
import { setTimeout } from "node:timers";
import { type BasicComponent, MAILBOX } from "../basic-component.js";
import { isClosedError } from "../component-error.js";
import { type Address, ISSUED, REFERENCES } from "./address.js";
import { here, onPacket, onThreadLost, type Packet } from "./network.js";
import { type Delivery, SharedMailbox } from "./shared-mailbox.js";

export interface Resident {
  readonly component: BasicComponent;
  readonly mailbox: SharedMailbox;
  readonly address: Address;
}

/** Says that the last reference from abroad is gone. */
export interface Forget extends Packet {
  readonly kind: "forget";
  readonly id: number;
}

/** After a thread dies, how long a missing letter may take before it is taken to have died with it. */
const GRACE_MS = 250;

const known = new WeakMap<BasicComponent, Resident>();
const reachable = new Map<number, Resident>();
let nextId = 0;

/** Makes `component` reachable, which moves its state to shared memory. */
export function addressOf(component: BasicComponent): Address {
  let resident = known.get(component);
  if (!resident) {
    const lambda = component.makeComponentLambda();
    const mailbox = new SharedMailbox(component[MAILBOX], () => scheduleIfOpen(component, lambda));
    component[MAILBOX] = mailbox;
    resident = { component, mailbox, address: { thread: here, id: nextId++, cells: mailbox.cells } };
    known.set(component, resident);
  }
  reachable.set(resident.address.id, resident);
  return resident.address;
}

export function residentWith(id: number): Resident | undefined {
  return reachable.get(id);
}

export function residents(): Resident[] {
  return [...reachable.values()];
}

/** For when no other thread is left. */
export function forgetResidents(): void {
  for (const { mailbox } of reachable.values()) mailbox.giveUpBefore(Atomics.load(mailbox.cells, ISSUED));
  reachable.clear();
}

/** A delivery that sends what `action` throws to the component's scheduler, as if the component had thrown it. */
export function guarded(component: BasicComponent, action: () => void): Delivery {
  return () => {
    try {
      action();
    } catch (error) {
      scheduleIfOpen(component, () => {
        throw error;
      });
    }
  };
}

function scheduleIfOpen({ scheduler }: BasicComponent, task: () => unknown): void {
  try {
    scheduler.schedule(task);
  } catch (error) {
    // The sender is on another thread, so there is nobody to tell that the scheduler has been cleaned up.
    if (!isClosedError(error)) throw error;
  }
}

onPacket<Forget>("forget", ({ id }) => {
  const mailbox = reachable.get(id)?.mailbox;
  const forgetIfUnused = (): void => {
    if (Atomics.load(mailbox!.cells, REFERENCES) > 0) return;
    if (mailbox!.expectsLetters) mailbox!.deliverInTurn(forgetIfUnused);
    else reachable.delete(id);
  };
  if (mailbox) forgetIfUnused();
});

// A thread can be killed between taking a ticket and posting the letter. Nothing says whose a missing ticket is.
onThreadLost(() => {
  for (const { mailbox } of reachable.values()) {
    if (!mailbox.expectsLetters) continue;
    const horizon = Atomics.load(mailbox.cells, ISSUED);
    const timer = setTimeout(() => mailbox.giveUpBefore(horizon), GRACE_MS);
    mailbox.deliverInTurn(() => timer.close());
  }
});
