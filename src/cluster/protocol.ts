import type { Message } from "../codec/codec.js";

// Work and its results travel as BullMQ jobs, in two queues that belong to one term of one run. Who is there, and what
// is no longer wanted, is published. Such a message can be missed, so each holds its sender's whole state, and is
// repeated with every heartbeat.

/** Changes whenever these messages, those of the batcher or the codec's bytes do. */
export const PROTOCOL = 1;

/** Coordinators announce their runs on the first. A new worker asks them to on the second. */
export const CHANNEL = { runs: "runs", rollCall: "roll-call" };

/** From a coordinator to all workers. They answer on the channel that is named like the term. */
export interface Announcement {
  readonly protocol: number;
  readonly term: string;
  readonly leaseMs: number;
  readonly hasEnded: boolean;
  /** Whether the run's input can now be fetched. */
  readonly hasParams: boolean;
  /** By the id of a job that is still open, the batcher's abort requests for it. */
  readonly aborts: ReadonlyMap<string, readonly Uint8Array[]>;
}

/** From a worker to one coordinator. */
export interface Presence {
  readonly id: string;
  /** Host and process, for people. */
  readonly name: string;
  readonly state: "joining" | "working" | "refused" | "leaving" | "left";
  readonly threads: number;
  /** The most calls that it takes at once. `Infinity` if it leaves that to the run's own limits. */
  readonly capacity: number;
  readonly wantsParams: boolean;
  /** Why it takes no work. */
  readonly refusal?: string;
  /** Whether it has a flow of that name, so that its refusal is probably a mistake. */
  readonly isNamesake?: boolean;
  /** Ends the run. */
  readonly failure?: unknown;
  /** From closing its resources. */
  readonly closeError?: unknown;
}

/** A job for a worker: one batch. */
export interface BatchJob {
  readonly batch: string;
  /** Whether its one call may be what kills workers, and must have a whole worker to itself. */
  readonly alone: boolean;
}

/** A job for the coordinator: all that one worker has had to say since its last. */
export interface ReportJob {
  readonly worker: string;
  readonly notes: readonly Note[];
}

/** A note can come twice, or after its job has been given up. Neither does harm. */
export type Note =
  /** Logs and measurements, as a reply with no outcomes. */
  | { readonly kind: "news"; readonly reply: string }
  | { readonly kind: "reply"; readonly job: string; readonly reply: string }
  /** The job's calls are about to start. */
  | { readonly kind: "taken"; readonly job: string }
  /** BullMQ found the job's lease expired, and delivered it again. Only the coordinator knows what is left of it. */
  | { readonly kind: "stalled"; readonly job: string }
  /** The worker is alive, but has lost the job's lease. */
  | { readonly kind: "returned"; readonly job: string };

/** The run's input, or else why the codec refused it. */
export type StoredParams = { readonly value: unknown } | { readonly refusal: string };

/** A job's data must be JSON. */
export function toText(bytes: Uint8Array): string {
  return Buffer.from(bytes.buffer, bytes.byteOffset, bytes.byteLength).toString("base64");
}

export function messageOfBytes(bytes: Uint8Array | string): Message {
  return { bytes: typeof bytes === "string" ? Buffer.from(bytes, "base64") : bytes, attached: [], transfer: [] };
}
