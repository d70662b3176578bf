import type { FlowStatus, FlowSummary, FlowWait } from "../../durable/journal/flow-status.js";
import type { FlowState } from "../../durable/sqlite/flow-table.js";
import type { RunStats } from "../../engine/watch/stats.js";
import type { RunOptions } from "../options.js";

export type { FlowState, FlowStatus, FlowSummary, FlowWait };

/** Options of {@link serve}. */
export interface ServeOptions<In = unknown> extends Omit<
  RunOptions,
  "journal" | "fresh" | "again" | "retryFailed" | "acceptChanges"
> {
  /** The file that holds all its flows. */
  readonly journal: string;
  /** The most flows that run at once. Left out, 64 can be in step functions. Those in `sleep` or `waitFor` do not count. */
  readonly concurrency?: number;
  /** How long a flow that has ended is kept, and its id with it. Default a week. */
  readonly keepMs?: number;
  /** A cron pattern. A flow starts at each due time: never two at once, and one for all that were missed. */
  readonly every?: string;
  /** The IANA time zone of `every`. By default the system's. */
  readonly timezone?: string;
  /** The input of the flows that `every` starts, or a function from the due time to it. */
  readonly input?: In | ((dueAt: Date) => In | Promise<In>);
}

/** A flow that is being served. Whatever a method changes is on disk when its promise resolves. */
export interface Service<In, Out> {
  /** Starts a flow, unless one has this id already. The id is by default a new UUID. */
  start(input: In, options?: { readonly id?: string }): Promise<{ readonly id: string; readonly started: boolean }>;
  /** Gives the flow's `waitFor` of that name a value. A signal that comes early is kept. */
  signal(id: string, name: string, value?: unknown): Promise<void>;
  /** Waits for the flow to end. Rejects with its error, or with `CANCELLED`. */
  result(id: string): Promise<Out>;
  get(id: string): Promise<FlowStatus<Out> | undefined>;
  /** In the order in which they were started. For the next page, pass the last id as `after`. */
  list(page?: { readonly state?: FlowState; readonly after?: string; readonly limit?: number }): Promise<FlowSummary[]>;
  /** Ends a flow for good. A step that is running has its signal aborted. */
  cancel(id: string): Promise<void>;
  /** Runs a failed flow again, from the step that failed. */
  retry(id: string): Promise<void>;
  stats(): RunStats;
  /** Lets running steps finish, and closes the journal. Open flows go on in the next `serve`. */
  close(): Promise<void>;
  /** Settles once the service has ended. It rejects if a fault ended it, such as a full disk. */
  readonly closed: Promise<void>;
}
