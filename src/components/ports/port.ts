import { invalid } from "../arguments.js";
import { ComponentError } from "../component-error.js";
import type { Component } from "../component.js";
import { PORTS, PortEvent, type PortEventType, StandardComponent } from "../standard-component.js";

/** What `read()` returns when no value is waiting, but more may come. */
export const EMPTY: unique symbol = Symbol("EMPTY");
/** What `read()` returns when no value is waiting and the port is not connected. */
export const DISCONNECTED: unique symbol = Symbol("DISCONNECTED");

/** Whether `write()` took the value, and if not, why. */
export type WriteResult = "written" | "full" | "disconnected";
/** A value, or the reason why there is none. */
export type ReadResult<T> = T | typeof EMPTY | typeof DISCONNECTED;

/** A `StandardComponent`, whatever the type of its events. */
type PortOwner = Component<never> & Pick<StandardComponent, "processPortEvent">;

/** A port's side of a connection. */
export interface End {
  readonly open: boolean;
  close(): void;
}

export interface WritingEnd<T> extends End {
  write(value: T): WriteResult;
}

export interface ReadingEnd<T> extends End {
  readonly unread: number;
  read(): ReadResult<T>;
}

/** What input and output ports share. */
export abstract class Port {
  /** The component that hears of changes at the other end. */
  readonly owner: PortOwner;
  /** @internal */
  abstract end: End | undefined;
  private readonly events: Partial<Record<PortEventType, PortEvent>> = {};

  constructor(owner: PortOwner) {
    if (!(owner instanceof StandardComponent)) throw invalid("A port's owner", "a StandardComponent", owner);
    this.owner = owner;
    owner[PORTS].push(this);
  }

  /** `"new"` until the port is first connected. A disconnected input port may still hold values. */
  get state(): "new" | "connected" | "disconnected" {
    if (this.end === undefined) return "new";
    return this.end.open ? "connected" : "disconnected";
  }

  /** Ends the connection, if there is one. Values that were written before can still be read. */
  disconnect(): void {
    this.end?.close();
  }

  /** @internal Changes of one type share an event while it is queued, so a mailbox is as bounded as its ports. */
  notify(type: PortEventType): void {
    const event = (this.events[type] ??= new PortEvent(type, this));
    if (event.queued) return;
    event.queued = true;
    this.owner.enqueueEvent(event as never);
  }

  /** @internal */
  assertFree(): void {
    if (this.end?.open) throw this.inUse("is already connected. Disconnect it first.");
  }

  /** @internal */
  protected inUse(problem: string): ComponentError {
    const port = `An ${this.constructor.name} of ${this.owner.constructor.name}`;
    return new ComponentError("ALREADY_CONNECTED", `${port} ${problem}`);
  }
}

/** The end of a connection that a component writes to. */
export class OutputPort<T = unknown> extends Port {
  /** @internal */
  end: WritingEnd<T> | undefined = undefined;

  /** Never blocks. After `"full"`, the owner is scheduled again when there is room. */
  write(value: T): WriteResult {
    return this.end === undefined ? "disconnected" : this.end.write(value);
  }
}

/** The end of a connection that a component reads from. */
export class InputPort<T = unknown> extends Port {
  /** @internal */
  end: ReadingEnd<T> | undefined = undefined;

  /** Never blocks. After `EMPTY`, the owner is scheduled again when there is a value or the connection ends. */
  read(): ReadResult<T> {
    return this.end === undefined ? DISCONNECTED : this.end.read();
  }

  /** @internal */
  override assertFree(): void {
    super.assertFree();
    if (this.end?.unread) throw this.inUse("still holds values from its last connection. Read them first.");
  }
}
