/**
 * The two ends of a connection between threads. Values travel as letters to the reader's component. Their count, and
 * whether the connection is closed, share one atomic cell, so a value is either written before the close or refused.
 */
import { Queue } from "../../support/queue.js";
import type { Component } from "../component.js";
import {
  DISCONNECTED,
  EMPTY,
  type End,
  type Port,
  type ReadingEnd,
  type ReadResult,
  type WriteResult,
  type WritingEnd,
} from "../ports/port.js";
import { post, type Subject } from "./address.js";
import { pack, type Payload, unpack } from "./payload.js";
import { locate } from "./references.js";
import type { PortKey } from "./remote-port.js";

const LEVEL = 0;
/** Set while a letter that says there is room is on its way, so that reads do not each cost one. */
const ROOM_ANNOUNCED = 1;
const CLOSED = 1 << 30;

/** Tells a component that one of its ports is being connected. */
export interface Attachment {
  readonly direction: "input" | "output";
  readonly key: PortKey;
  readonly name: string;
  readonly peer: Component<never>;
  readonly peerName: string;
  readonly capacity: number;
  readonly cells: Int32Array;
}

/** Closes a connection, and tells the other end unless it was closed already. */
export function closeConnection({ cells, peer, peerName }: Attachment): void {
  if (Atomics.or(cells, LEVEL, CLOSED) < CLOSED) post(locate(peer), "closed", undefined, peerName);
}

export abstract class SharedEnd implements End {
  protected readonly cells: Int32Array;

  constructor(
    readonly port: Port,
    readonly attachment: Attachment,
  ) {
    this.cells = attachment.cells;
  }

  get open(): boolean {
    return Atomics.load(this.cells, LEVEL) < CLOSED;
  }

  close(): void {
    closeConnection(this.attachment);
  }

  /** Takes the news that keeps values moving: a value for a reader, room for a writer. */
  abstract hear(payload: Payload): void;

  /** The other end's thread has died, and all that it sent has been heard. Returns whether that changed anything. */
  losePeer(): boolean {
    return Atomics.or(this.cells, LEVEL, CLOSED) < CLOSED;
  }

  protected tellPeer(subject: Subject, payload?: Payload): void {
    post(locate(this.attachment.peer), subject, payload, this.attachment.peerName);
  }
}

export class SharedWritingEnd extends SharedEnd implements WritingEnd<unknown> {
  write(value: unknown): WriteResult {
    let level = Atomics.load(this.cells, LEVEL);
    if (level >= this.attachment.capacity) return level >= CLOSED ? "disconnected" : "full";
    const payload = pack(value, "value");
    // Meanwhile the reader can only have made room or closed.
    for (let seen; (seen = Atomics.compareExchange(this.cells, LEVEL, level, level + 1)) !== level; level = seen) {
      if (seen >= CLOSED) return "disconnected";
    }
    try {
      this.tellPeer("value", payload);
    } catch (error) {
      Atomics.sub(this.cells, LEVEL, 1);
      throw error;
    }
    return "written";
  }

  hear(): void {
    Atomics.store(this.cells, ROOM_ANNOUNCED, 0);
    this.port.notify("writable");
  }
}

export class SharedReadingEnd extends SharedEnd implements ReadingEnd<unknown> {
  private readonly values = new Queue<Payload>();

  get unread(): number {
    return Atomics.load(this.cells, LEVEL) % CLOSED;
  }

  read(): ReadResult<unknown> {
    if (this.values.size === 0) return Atomics.load(this.cells, LEVEL) === CLOSED ? DISCONNECTED : EMPTY;
    const open = Atomics.sub(this.cells, LEVEL, 1) < CLOSED;
    if (open && Atomics.exchange(this.cells, ROOM_ANNOUNCED, 1) === 0) this.tellPeer("room");
    return unpack(this.values.shift());
  }

  hear(payload: Payload): void {
    this.values.push(payload);
    this.port.notify("readable");
  }

  /** The writer may have died between counting a value and posting it. */
  override losePeer(): boolean {
    const level = CLOSED + this.values.size;
    return Atomics.exchange(this.cells, LEVEL, level) !== level;
  }
}
