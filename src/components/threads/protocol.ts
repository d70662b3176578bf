/** What a pool and its workers say to each other, apart from letters. */
import type { Packet } from "./network.js";
import type { Payload } from "./payload.js";

export interface WorkerSetup {
  readonly parent: string;
  readonly started: boolean;
  /** Whether a failure stops the worker's scheduler at once, before the pool has heard of it. */
  readonly stopOnError: boolean;
  readonly importLock: Int32Array;
}

/** An export to call or construct. */
export interface Call {
  readonly module: string;
  readonly name: string;
  readonly args: Payload;
}

export type Question =
  | { readonly ask: "spawn" | "task"; readonly call: Call }
  /** Answered when the worker has nothing to do, with a number that changes whenever it does something. */
  | { readonly ask: "progress" }
  /** Pauses the worker, which notes what is queued. The command `"round"` then runs just that. */
  | { readonly ask: "mark" };

/** The progress of a worker that has work and has never been started. */
export const HOLDING_WORK = -2;

export interface Request extends Packet {
  readonly kind: "request";
  readonly id: number;
  readonly question: Question;
}

export interface Reply extends Packet {
  readonly kind: "reply";
  readonly id: number;
  readonly failed: boolean;
  readonly payload: Payload;
  /** A module that exports error classes, which the pool's thread needs too if errors are to keep them. */
  readonly errorsFrom: string | undefined;
}

export interface Command extends Packet {
  readonly kind: "command";
  readonly command: "start" | "round" | "pause";
}

/** A component on the worker threw. */
export interface Failure extends Packet {
  readonly kind: "failure";
  readonly payload: Payload;
}
