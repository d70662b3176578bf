import type { Awaitable } from "../support/thenable.js";

/** How much a log line matters. */
export type LogLevel = "debug" | "info" | "warn" | "error";

/** Logs a line under the node's address. Called directly it logs at `info`. */
export interface Log extends Record<LogLevel, (message: string, data?: unknown) => void> {
  (message: string, data?: unknown): void;
}

/** One call of `context.log`. */
export interface LogEntry {
  readonly level: LogLevel;
  readonly node: string;
  readonly message: string;
  readonly data?: unknown;
}

/** The second argument of every step function. Its members can be destructured. */
export interface Context {
  /** Aborts when this flow is cancelled or this attempt times out. */
  readonly signal: AbortSignal;
  /** 1 on the first call, 2 on the first retry. */
  readonly attempt: number;
  /** Names this step of this flow of this run, and is the same on retry and resume: use it as an idempotency key. */
  readonly id: string;
  readonly log: Log;
  /** The run's input. */
  readonly params: <Params>() => Params;
  /** Opens the resource on first use in this run and thread. It is closed when the run ends, however it ends. */
  readonly use: <Value>(resource: Resource<Value>) => Promise<Value>;
  /**
   * Awaits something that takes long and is no work, such as a server's request to pause. Meanwhile a join or dispatch
   * with no stated `concurrency` starts another child, up to 1,024 more, so that one key's wait holds up no other.
   * With `afterMs`, only a wait that has lasted that long makes room. A cluster worker's own capacity does not grow.
   * `advice` is shown if such waits are the run's bottleneck: it names the limit, and what to change.
   */
  readonly idle: <Value>(waiting: PromiseLike<Value>, afterMs?: number, advice?: string) => Promise<Value>;
}

/** Plain data by key, committed with the result of the step that set it. */
export interface SavedState {
  get(key: string): unknown;
  set(key: string, value: unknown): void;
}

/** What a resource's `open` is given. */
export interface ResourceContext extends Pick<Context, "params" | "use"> {
  /**
   * Where to save state that a resumed run needs, such as cookies, or `undefined` with no journal. Throws if another
   * resource has taken the name, and on a worker, since state stays with the run.
   */
  readonly saved: (name: string) => SavedState | undefined;
}

/** Something to open once and share, such as a connection pool. Made by {@link resource}. */
export interface Resource<Value> {
  readonly name: string;
  open(context: ResourceContext): Awaitable<Value>;
  close(value: Value): unknown;
}

/** Describes something that steps get with `await context.use(...)`: opened once per run and thread, always closed. */
export function resource<Value>(
  name: string,
  open: Resource<Value>["open"],
  close: (value: Value) => unknown = () => {},
): Resource<Value> {
  if (typeof open !== "function" || typeof close !== "function") {
    throw new TypeError("resource takes a name, a function that opens it, and optionally one that closes it");
  }
  return { name, open, close };
}
