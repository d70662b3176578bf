import type { Component } from "../component.js";

/** A port's field name in its component, or its number among that component's ports. */
export type PortKey = string | number;

abstract class RemotePort<T> {
  /** Only carries the type of the port's values. */
  declare readonly valueType?: T;

  constructor(
    readonly owner: Component<never>,
    readonly key: PortKey,
  ) {}
}

/** Stands for an `InputPort` on another thread. It can only be given to `connect`, or sent on. */
export class RemoteInputPort<T = unknown> extends RemotePort<T> {
  readonly direction = "input";
}

/** Stands for an `OutputPort` on another thread. It can only be given to `connect`, or sent on. */
export class RemoteOutputPort<T = unknown> extends RemotePort<T> {
  readonly direction = "output";
}
