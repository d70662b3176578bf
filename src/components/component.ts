import type { Awaitable } from "../support/thenable.js";

/** A component has nothing to do, waits for its scheduler, or is inside its scheduled closure. */
export type ExecutionState = "stopped" | "scheduled" | "running";

/** A unit of work for a scheduler. If it returns a promise, it lasts until that settles. */
export type Task = () => unknown;

/** All that a component needs of a scheduler. */
export interface Scheduler {
  /** Runs `task` later, never inside this call. */
  schedule(task: Task): void;
}

/**
 * Something that receives events and whose logic never runs twice at once. Extend `BasicComponent` or
 * `StandardComponent` to write one.
 *
 * `enqueueEvent`, `executionState` and `compareAndChangeExecutionState` are linearizable from any thread.
 * `processAllEvents`, `processEvent` and `run` belong inside the scheduled closure.
 */
export abstract class Component<Event = unknown> {
  /** Queues `event`, and schedules the component if and only if it is stopped. */
  abstract enqueueEvent(event: Event): void;

  /** The state at this moment. */
  abstract get executionState(): ExecutionState;

  /** Changes the state only if it equals `from`, and returns whether it did. */
  abstract compareAndChangeExecutionState(from: ExecutionState, to: ExecutionState): boolean;

  /** Whether there is work left, which by default means events that have not been processed. */
  abstract requiresExecution(): boolean;

  /**
   * The closure that a scheduler is given: it calls `processAllEvents()` and `run()`, stops the component, and
   * schedules it again if it `requiresExecution()`.
   */
  abstract makeComponentLambda(): Task;

  /** Passes each event that is queued now to `processEvent`, once and in order. */
  abstract processAllEvents(): void;

  /** Handles one event, synchronously. */
  abstract processEvent(event: Event): void;

  /** The component's logic. If it returns a promise, the component is running until that settles. */
  abstract run(): Awaitable<void>;
}
