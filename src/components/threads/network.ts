/**
 * Carries packets between any two threads.
 *
 * Threads form a tree, and a thread's name is its path in it, such as `0/3`. Parent and child talk over the worker's
 * own port. Any other pair gets a channel when it first needs one: one end is passed along the tree, and from then on
 * no third thread is involved. A channel closes when either thread ends, which is how the other learns of it.
 */
import { MessageChannel, type MessagePort, threadId, type Transferable } from "node:worker_threads";

export interface Packet {
  readonly kind: string;
}

export interface Link {
  postMessage(packet: Packet, transfer?: readonly Transferable[]): void;
}

interface Offer extends Packet {
  readonly kind: "offer";
  readonly from: string;
  readonly to: string;
  readonly port: MessagePort;
}

const links = new Map<string, Link>();
const handlers = new Map<string, (packet: never) => void>();
const lossListeners: ((thread: string) => void)[] = [];
const loopback: Link = { postMessage: receive };
const nowhere: Link = { postMessage() {} };
let parent: Link | undefined;

/** This thread's name. */
export let here = String(threadId);

export function joinParent(name: string, port: MessagePort): void {
  here = `${name}/${threadId}`;
  links.set(name, (parent = port));
  port.on("message", receive);
}

export function hasParent(): boolean {
  return parent !== undefined;
}

/** Returns the child's name. */
export function addChild(childId: number, link: Link): string {
  const name = `${here}/${childId}`;
  links.set(name, link);
  return name;
}

export function onPacket<P extends Packet>(kind: P["kind"], handler: (packet: P) => void): void {
  handlers.set(kind, handler);
}

/** Anything else that a user's module posts to its parent is ignored. */
export function receive(packet: Packet | undefined): void {
  if (packet) handlers.get(packet.kind)?.(packet as never);
}

/** `listener` may hear of one loss more than once. */
export function onThreadLost(listener: (thread: string) => void): void {
  lossListeners.push(listener);
}

export function loseThread(thread: string): void {
  links.delete(thread);
  for (const listener of lossListeners) listener(thread);
}

/** The way to a thread. If it has ended, what is posted is dropped and the loss is announced shortly. */
export function linkTo(thread: string): Link {
  if (thread === here) return loopback;
  const link = links.get(thread);
  if (link) return link;
  if (nextHop(thread) === undefined) {
    void Promise.resolve(thread).then(loseThread);
    return nowhere;
  }
  const { port1, port2 } = new MessageChannel();
  adopt(thread, port1);
  passOn({ kind: "offer", from: here, to: thread, port: port2 });
  return port1;
}

function nextHop(thread: string): Link | undefined {
  if (!thread.startsWith(`${here}/`)) return parent;
  return links.get(thread.split("/", here.split("/").length + 1).join("/"));
}

function passOn(offer: Offer): void {
  if (offer.to === here) return adopt(offer.from, offer.port);
  const hop = nextHop(offer.to);
  if (hop) hop.postMessage(offer, [offer.port]);
  else offer.port.close();
}

/** Two threads may offer each other a channel at once. Each then writes to its own and listens to both. */
function adopt(thread: string, port: MessagePort): void {
  if (!links.has(thread)) links.set(thread, port);
  port.on("message", receive).on("close", () => loseThread(thread));
  port.unref();
}

onPacket<Offer>("offer", passOn);
