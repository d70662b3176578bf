import type { Context, Log } from "../../index.js";

/** A shorter wait is the ordinary queue at a busy host, and starting more flows would only lengthen it. */
const IDLE_AFTER_MS = 250;

const ignore = (): void => {};
const NO_LOG: Log = Object.assign(() => {}, { debug: ignore, info: ignore, warn: ignore, error: ignore });

/** For a `login` that a call outside any run needs. */
export function contextOutsideRun(params: Context["params"]): Context {
  const use = (): Promise<never> =>
    Promise.reject(new Error("resources need a run. Pass a step's context to the call"));
  const idle: Context["idle"] = (waiting) => Promise.resolve(waiting);
  return { signal: new AbortController().signal, attempt: 1, id: "", log: NO_LOG, params, use, idle };
}

const CALLERS = Symbol("callers");

/** The calls under way with a signal. One listener serves them all: adding and removing one costs a tenth of a request. */
function callersOf(signal: AbortSignal & { [CALLERS]?: Set<Caller> }): Set<Caller> {
  if (signal[CALLERS]) return signal[CALLERS];
  const callers = (signal[CALLERS] = new Set<Caller>());
  signal.addEventListener("abort", () => callers.forEach((caller) => caller.cancel(signal.reason as Error)));
  return callers;
}

/** One call's tie to the step that makes it. A call waits for one thing at a time. */
export class Caller {
  /** Ends the current wait. */
  cancel: (reason: Error) => void = ignore;
  private readonly siblings: Set<Caller> | undefined;

  constructor(
    readonly signal: AbortSignal | undefined,
    readonly context?: Context,
    /** Whether the call is one of a login's own. */
    readonly isLogin = false,
  ) {
    this.siblings = signal && callersOf(signal).add(this);
  }

  get log(): Log {
    return this.context?.log ?? NO_LOG;
  }

  /** Says how to end the wait that begins now. Throws if the step is cancelled already. */
  onCancel(cancel: (reason: Error) => void): void {
    this.signal?.throwIfAborted();
    this.cancel = cancel;
  }

  /** Waits until the step is cancelled at most. A long wait is idle, so that flows for other hosts can start. */
  wait<Value>(
    begin: (end: (value: Value) => void, fail: (error: Error) => void) => unknown,
    isLong = false,
    advice?: string,
  ): Promise<Value> {
    const ended = new Promise<Value>((resolve, reject) => {
      begin(resolve, reject);
      this.onCancel(reject);
    });
    return this.context?.idle(ended, isLong ? 0 : IDLE_AFTER_MS, advice) ?? ended;
  }

  waitFor<Value>(waiting: PromiseLike<Value>): Promise<Value> {
    return this.wait((end, fail) => waiting.then(end, fail));
  }

  async sleep(ms: number): Promise<void> {
    let timer: NodeJS.Timeout | undefined;
    await this.wait<void>((end) => (timer = setTimeout(end, ms)), true).finally(() => clearTimeout(timer));
  }

  close(): void {
    this.siblings?.delete(this);
  }
}
