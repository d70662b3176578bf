import { FlowError } from "../../errors/flow-error.js";
import type { FlowIdentity } from "../find-program.js";
import type { Edition } from "./edition.js";

// Work travels as BullMQ jobs, and its results as reports in a stream. Both belong to one epoch of one run. Who is there,
// and what is no longer wanted, is published. Such a message can be missed, so each holds its sender's whole state, and
// is repeated with every heartbeat.

/** Changes whenever these messages, those of the balancer or the codec's bytes do. */
export const PROTOCOL = 2;

/** The largest value. Redis drops a connection that sends it 512 MB, and the client would send that again for ever. */
const MAX_VALUE_MB = 256;
/** For the small values that share a message with a large one. */
const SLACK_MB = 2;

export const CHANNEL = {
  /** Of each `Announcement`. */
  runs: "runs",
  /** A new worker asks for announcements. */
  rollCall: "roll-call",
  presence: (epoch: string): string => `${epoch}:presence`,
  /** Says that a report has been added. */
  reports: (epoch: string): string => `${epoch}:reports`,
};

/** What an epoch runs. */
export interface Manifest {
  readonly flow: FlowIdentity;
  /** Of the coordinator's module if it names one, and otherwise of its steps. */
  readonly edition: Edition;
  readonly namesModule: boolean;
}

/** From a coordinator to all workers. */
export interface Announcement {
  readonly protocol: number;
  readonly epoch: string;
  readonly leaseMs: number;
  readonly hasEnded: boolean;
  /** Whether the run's input can now be fetched. */
  readonly hasParams: boolean;
  /** Whether each new job is still followed by an announcement. After the first few, workers wait on the queue. */
  readonly announcesJobs: boolean;
  /** By the id of a job that is still open, the balancer's abort requests for it. */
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
  /** In base64. A large batch is stored beside its job instead. */
  readonly inline: string | undefined;
  /** Whether its one call may be what kills workers, and must have a whole worker to itself. */
  readonly alone: boolean;
}

/** All that one worker has had to say to a coordinator since its last. */
export interface Report {
  readonly worker: string;
  readonly notes: readonly Note[];
}

/** A note can come twice, or after its job has been given up. Neither does harm. */
export interface Note {
  readonly kind:
    /** Logs and measurements, as a reply with no outcomes, and of no job. */
    | "news"
    | "reply"
    /** The job's calls are about to start. */
    | "taken"
    /** BullMQ found the job's lease expired, and delivered it again. Only the coordinator knows what is left of it. */
    | "stalled"
    /** The worker is alive, but has lost the job's lease or cannot get its batch. */
    | "returned";
  readonly job: string;
  /** Of the first two kinds. */
  readonly reply?: Uint8Array;
}

/** The run's input, or else why the codec refused it. */
export type StoredParams = { readonly value: unknown } | { readonly refusal: string };

/** The error for a message that holds too large a value, if this one does. A large value closes its message, so it is the last. */
export function oversize(bytes: Uint8Array, what: string): FlowError | undefined {
  const megabytes = Math.floor(bytes.length / 2 ** 20);
  if (megabytes < MAX_VALUE_MB + SLACK_MB) return undefined;
  const message = `${what} takes ${megabytes} MB, and a cluster carries up to ${MAX_VALUE_MB} MB. Pass a file's name instead`;
  return new FlowError("NOT_SERIALIZABLE", message);
}

/** The client takes any other bytes for text. */
export function asBuffer(bytes: Uint8Array): Buffer {
  return Buffer.from(bytes.buffer, bytes.byteOffset, bytes.byteLength);
}
