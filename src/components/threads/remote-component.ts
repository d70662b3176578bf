import { ComponentError } from "../component-error.js";
import { Component, type ExecutionState, type Task } from "../component.js";
import { STATE_NAMES, stateNumber } from "../mailbox.js";
import { type Address, changeSharedState, hasUndeliveredTickets, post, STATE } from "./address.js";
import { pack } from "./payload.js";
import { RemoteInputPort, RemoteOutputPort } from "./remote-port.js";

/**
 * Stands for a component on another thread. `pool.spawn` returns one, and any component that is sent to another
 * thread, in an event, a port's value or arguments, arrives as one.
 */
export class RemoteComponent<Event = unknown> extends Component<Event> {
  /** @internal */
  readonly address: Address;

  /** @internal */
  constructor(address: Address) {
    super();
    this.address = address;
  }

  /** Sends a copy of `event`. Throws, and sends nothing, if the codec refuses it. */
  enqueueEvent(event: Event): void {
    post(this.address, "event", pack(event, "event"));
  }

  get executionState(): ExecutionState {
    return STATE_NAMES[Atomics.load(this.address.cells, STATE)];
  }

  compareAndChangeExecutionState(from: ExecutionState, to: ExecutionState): boolean {
    return changeSharedState(this.address.cells, stateNumber(from), stateNumber(to));
  }

  /** Whether any event is undelivered, counting those still on their way. */
  requiresExecution(): boolean {
    return hasUndeliveredTickets(this.address.cells);
  }

  /** The `InputPort` in the component's field `name`, for `connect`. */
  input<T = unknown>(name: string): RemoteInputPort<T> {
    return new RemoteInputPort(this, name);
  }

  /** The `OutputPort` in the component's field `name`, for `connect`. */
  output<T = unknown>(name: string): RemoteOutputPort<T> {
    return new RemoteOutputPort(this, name);
  }

  /** Throws: only the component's own thread runs it. */
  makeComponentLambda(): Task {
    throw wrongThread("makeComponentLambda");
  }

  /** Throws: only the component's own thread runs it. */
  processAllEvents(): void {
    throw wrongThread("processAllEvents");
  }

  /** Throws: only the component's own thread runs it. */
  processEvent(): void {
    throw wrongThread("processEvent");
  }

  /** Throws: only the component's own thread runs it. */
  run(): void {
    throw wrongThread("run");
  }
}

function wrongThread(method: string): ComponentError {
  return new ComponentError("WRONG_THREAD", `${method}() runs only on the component's own thread. Send it an event.`);
}
