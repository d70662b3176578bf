/** Sets up connections between threads, and hands arriving letters to components and their ports. */
import { preview } from "../../errors/message.js";
import { type BasicComponent, MAILBOX } from "../basic-component.js";
import { ComponentError } from "../component-error.js";
import { InputPort, OutputPort, Port } from "../ports/port.js";
import { PORTS, StandardComponent } from "../standard-component.js";
import { type Letter, newCells, post } from "./address.js";
import { here, linkTo, onPacket, onThreadLost } from "./network.js";
import { pack, unpack } from "./payload.js";
import { type AnyPort, keyOf, locate } from "./references.js";
import { guarded, residents, residentWith } from "./residents.js";
import { type Attachment, closeConnection, SharedEnd, SharedReadingEnd, SharedWritingEnd } from "./shared-ends.js";

/** Each component's ends, by name. */
const endsOf = new WeakMap<BasicComponent, Map<string | undefined, SharedEnd>>();
let connectionsMade = 0;

export function connectAcrossThreads(output: AnyPort, input: AnyPort, capacity: number): void {
  const id = `${here}#${connectionsMade++}`;
  const cells = newCells(2);
  const ends = { input, output };
  // The reader goes first, so that its ticket is older than that of any value.
  for (const [direction, opposite] of [
    ["input", "output"],
    ["output", "input"],
  ] as const) {
    const port = ends[direction];
    const [name, peerName] = [`${id} ${direction}`, `${id} ${opposite}`];
    const attachment = { direction, key: keyOf(port), name, peer: ends[opposite].owner, peerName, capacity, cells };
    if (port instanceof Port) attach(port.owner as StandardComponent, attachment);
    else post(locate(port.owner), "attach", pack(attachment, "connection"));
  }
}

function attach(component: BasicComponent, attachment: Attachment): void {
  const { direction, key, peer } = attachment;
  const port: unknown = typeof key === "number" ? portsOf(component)[key] : Reflect.get(component, key);
  try {
    if (!(port instanceof (direction === "input" ? InputPort : OutputPort))) {
      const problem = `${component.constructor.name} has no ${direction} port in a field named ${preview(key)}`;
      throw new ComponentError("INVALID_ARGUMENT", problem);
    }
    port.assertFree();
  } catch (error) {
    closeConnection(attachment);
    throw error;
  }
  const ends = endsOf.get(component) ?? new Map<string, SharedEnd>();
  if (port.end instanceof SharedEnd) ends.delete(port.end.attachment.name);
  const end =
    port instanceof InputPort
      ? (port.end = new SharedReadingEnd(port, attachment))
      : (port.end = new SharedWritingEnd(port, attachment));
  endsOf.set(component, ends.set(attachment.name, end));
  // With a link in place, this thread hears if the other one dies or has died.
  linkTo(locate(peer).thread);
  port.notify("connected");
}

function portsOf(component: BasicComponent): readonly Port[] {
  return component instanceof StandardComponent ? component[PORTS] : [];
}

function open(component: BasicComponent, { subject, connection, payload }: Letter): void {
  if (subject === "event") return component[MAILBOX].push(unpack(payload));
  if (subject === "attach") return attach(component, unpack(payload) as Attachment);
  const end = endsOf.get(component)?.get(connection);
  if (subject === "closed") end?.port.notify("disconnected");
  else end?.hear(payload);
}

onPacket<Letter>("letter", (letter) => {
  const resident = residentWith(letter.id);
  if (!resident) return;
  const delivery = guarded(resident.component, () => open(resident.component, letter));
  resident.mailbox.accept(letter.ticket, letter.wake, delivery);
});

onThreadLost((thread) => {
  for (const { component, mailbox } of residents()) {
    for (const end of endsOf.get(component)?.values() ?? []) {
      if (locate(end.attachment.peer).thread !== thread) continue;
      const disconnect = (): void => {
        if (end.losePeer()) end.port.notify("disconnected");
      };
      mailbox.deliverInTurn(guarded(component, disconnect));
    }
  }
});
