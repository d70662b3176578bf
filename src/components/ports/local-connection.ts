import { Queue } from "../../support/queue.js";
import {
  DISCONNECTED,
  EMPTY,
  type End,
  type Port,
  type ReadingEnd,
  type ReadResult,
  type WriteResult,
  type WritingEnd,
} from "./port.js";

/** A connection between two ports on this thread. Values pass by reference. */
export class LocalConnection<T> {
  open = true;
  readonly values = new Queue<T>();

  constructor(readonly capacity: number) {}
}

abstract class LocalEnd<T> implements End {
  constructor(
    protected readonly connection: LocalConnection<T>,
    protected readonly other: Port,
  ) {}

  get open(): boolean {
    return this.connection.open;
  }

  close(): void {
    if (!this.open) return;
    this.connection.open = false;
    this.other.notify("disconnected");
  }
}

export class LocalWritingEnd<T> extends LocalEnd<T> implements WritingEnd<T> {
  write(value: T): WriteResult {
    const { open, values, capacity } = this.connection;
    if (!open) return "disconnected";
    if (values.size >= capacity) return "full";
    values.push(value);
    this.other.notify("readable");
    return "written";
  }
}

export class LocalReadingEnd<T> extends LocalEnd<T> implements ReadingEnd<T> {
  get unread(): number {
    return this.connection.values.size;
  }

  read(): ReadResult<T> {
    const { open, values } = this.connection;
    if (values.size === 0) return open ? EMPTY : DISCONNECTED;
    if (open) this.other.notify("writable");
    return values.shift() as T;
  }
}
