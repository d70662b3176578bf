import { BasicComponent, MAILBOX } from "./basic-component.js";
import type { Port } from "./ports/port.js";

/** What happened at the other end: it was connected, wrote a value, read one, or disconnected. */
export type PortEventType = "connected" | "readable" | "writable" | "disconnected";

/** Tells a component of a change at the other end of one of its ports. */
export class PortEvent {
  /** @internal */
  queued = false;

  constructor(
    readonly type: PortEventType,
    /** The receiving component's own port. */
    readonly port: Port,
  ) {}
}

export const PORTS = Symbol("ports");

/** A component with ports. Each change at the other end of one schedules it, so `run` can read and write what it may. */
export class StandardComponent<Event = unknown> extends BasicComponent<Event> {
  /** @internal */
  readonly [PORTS]: Port[] = [];

  /** Passes the events of ports to `processPortEvent` and all others to `processEvent`, once each and in order. */
  override processAllEvents(): void {
    for (let left = this[MAILBOX].size; left > 0 && this[MAILBOX].size > 0; left--) {
      const event = this[MAILBOX].shift();
      if (event instanceof PortEvent) {
        event.queued = false;
        this.processPortEvent(event);
      } else {
        this.processEvent(event as Event);
      }
    }
  }

  /** Override this to learn which port changed. One event can stand for several changes of its type. */
  processPortEvent(_event: PortEvent): void {}
}
