import { preview } from "../errors/message.js";
import { type Awaitable, isThenable } from "../support/thenable.js";
import { ComponentError } from "./component-error.js";
import { Component, type ExecutionState, type Scheduler, type Task } from "./component.js";
import { LocalMailbox, type Mailbox, STATE_NAMES, stateNumber, STOPPED } from "./mailbox.js";
import { currentScheduler } from "./schedulers/current.js";

/** What every component's constructor takes. */
export interface ComponentOptions {
  /** By default that of the enclosing `withScheduler`, or else `defaultScheduler`. */
  readonly scheduler?: Scheduler;
}

type TypeOf<Event> = Event extends { readonly type: infer Type } ? Type : unknown extends Event ? string : never;
type OfType<Event, Type> = unknown extends Event ? { readonly type: Type } : Extract<Event, { readonly type: Type }>;

/** A symbol, so that no field of a subclass can collide with it. */
export const MAILBOX = Symbol("mailbox");

/**
 * A component with a mailbox. Override `processEvent` or register handlers with `on`, and override `run` for logic
 * that follows the events or has to `await`.
 */
export class BasicComponent<Event = unknown> extends Component<Event> {
  /** Where this component's closure runs. */
  readonly scheduler: Scheduler;
  /** @internal */
  [MAILBOX]: Mailbox<Event> = new LocalMailbox();
  #lambda: Task | undefined;
  #handlers: Map<unknown, (event: never) => void> | undefined;

  constructor(options?: ComponentOptions) {
    super();
    this.scheduler = options?.scheduler ?? currentScheduler();
  }

  enqueueEvent(event: Event): void {
    this[MAILBOX].push(event);
    this.requestExecution();
  }

  /** Schedules the component without an event, if it is stopped: the way to start one that only produces. */
  requestExecution(): void {
    if (this[MAILBOX].wake()) this.scheduler.schedule((this.#lambda ??= this.makeComponentLambda()));
  }

  get executionState(): ExecutionState {
    return STATE_NAMES[this[MAILBOX].state];
  }

  compareAndChangeExecutionState(from: ExecutionState, to: ExecutionState): boolean {
    return this[MAILBOX].changeState(stateNumber(from), stateNumber(to));
  }

  requiresExecution(): boolean {
    return this[MAILBOX].hasUndelivered();
  }

  makeComponentLambda(): Task {
    return () => this.#execute();
  }

  // Events that the handlers queue wait for the next turn, so a component that feeds itself starves nobody.
  processAllEvents(): void {
    for (let left = this[MAILBOX].size; left > 0 && this[MAILBOX].size > 0; left--) {
      this.processEvent(this[MAILBOX].shift() as Event);
    }
  }

  /** Calls the handler that `on` registered for the event's `type`. An event with no handler is an error. */
  processEvent(event: Event): void {
    const handler = this.#handlers?.get((event as { type?: unknown } | null | undefined)?.type);
    if (handler) return handler(event as never);
    const problem = `${this.constructor.name} has no handler for the event ${preview(event)}`;
    throw new ComponentError("UNHANDLED_EVENT", `${problem}. Register one with on(), or override processEvent().`);
  }

  run(): Awaitable<void> {}

  /** Makes `handler` the one that receives events whose `type` field equals `type`. */
  on<Type extends TypeOf<Event>>(type: Type, handler: (event: OfType<Event, Type>) => void): this {
    (this.#handlers ??= new Map()).set(type, handler);
    return this;
  }

  #execute(): Promise<void> | undefined {
    if (!this[MAILBOX].enter()) return undefined;
    try {
      this.processAllEvents();
      const outcome = this.run();
      if (outcome !== undefined && isThenable(outcome)) return this.#stopAfter(outcome);
    } catch (error) {
      this.#stop();
      throw error;
    }
    this.#stop();
    return undefined;
  }

  async #stopAfter(outcome: PromiseLike<unknown>): Promise<void> {
    try {
      await outcome;
    } finally {
      this.#stop();
    }
  }

  // Stop first and look second; a sender queues first and looks second. So one of the two sees the other.
  #stop(): void {
    this[MAILBOX].state = STOPPED;
    if (this.requiresExecution()) this.requestExecution();
  }
}
