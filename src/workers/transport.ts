import type { Message } from "../codec/codec.js";
import type { CodecMode } from "../codec/types.js";
import type { Board } from "./board.js";

/** How messages reach workers. Batching, balancing and what follows a loss are the balancer's, and the same for all. */
export interface Transport {
  /** How many workers can be connected at once. It may change during a run. */
  readonly workers: number;
  /** In `"stored"` mode a message is its bytes alone. */
  readonly mode: CodecMode;
  /** How much work one batch should hold: enough to dwarf the cost of a round trip. */
  readonly batchMs: number;
  /** How many calls the workers take at once, all told, if they have said. Joins then admit enough to fill them. */
  readonly capacity?: number;
  /** The most calls in one batch. */
  readonly maxBatch?: number;
  /** Whether workers mostly die for reasons of their own, so that one death makes no suspects. */
  readonly forgivesOneDeath?: boolean;
  /** Starts a worker, or takes one that has no link. Messages may be sent at once. */
  connect(listener: LinkListener): Link;
  /** Lets the workers close their resources, and ends them. */
  close(): Promise<void>;
}

/** The line to one worker's `Executor`. Messages keep their order in both directions. */
export interface Link {
  /**
   * Where memory is shared with the executor. Without it calls cannot be taken back once sent, every call that a lost
   * worker held is a suspect, and the far side must itself stop a function that spins past its timeout.
   */
  readonly board?: Board;
  /** Whether another run could be what holds the worker up. */
  readonly isShared?: boolean;
  /** The total time for which the worker was held up while it was shared. */
  readonly sharedLagMs?: number;
  send(message: Message): void;
  /** Ends a worker that is stuck. The listener hears nothing more. */
  kill(): void;
  /** Leaves a shared worker, and has the listener `recall`. With `isolate`, the run shares no further one. */
  move?(isolate: boolean): void;
}

export interface LinkListener {
  /** Whether any call awaits its outcome from this worker. */
  readonly hasCalls: boolean;
  /** Whether the worker has started a call whose outcome is not back. */
  readonly hasBegunCalls: boolean;
  /** Whether a function that timed out may still be running there. */
  readonly hasStragglers: boolean;
  /** The worker has started up, and can be expected to answer. */
  ready(): void;
  /** Withdraws the calls that have not started, to be encoded and sent anew. */
  sendAgain(): void;
  /** Keeps the worker from starting any more of the calls. */
  withdrawAll(): void;
  /** The link is over, and its calls run again. None of them is to blame. */
  recall(): void;
  receive(message: Message): void;
  /** The worker is gone. `how` completes "A worker …", as in "ran out of memory". */
  lost(how: string, cause?: unknown, isOwnFault?: boolean): void;
}
