import type { Context } from "../../index.js";

/** What a request needs of the step that makes it. */
export type Caller = Pick<Context, "signal" | "idle" | "log">;

/** A shorter wait is the ordinary queue at a busy host, and starting more flows would only lengthen it. */
const IDLE_AFTER_MS = 250;

/** Waits until the caller is cancelled at most. A long wait is idle, so that flows for other hosts can start. */
export function patiently<Value>(waiting: Promise<Value>, { signal, idle }: Caller, isLong = false): Promise<Value> {
  let cancel!: () => void;
  const ended = new Promise<Value>((resolve, reject) => {
    cancel = () => reject(signal.reason as Error);
    waiting.then(resolve, reject);
  });
  if (signal.aborted) cancel();
  signal.addEventListener("abort", cancel);
  const timer = isLong ? undefined : setTimeout(() => void idle(ended).catch(() => {}), IDLE_AFTER_MS);
  return (isLong ? idle(ended) : ended).finally(() => {
    clearTimeout(timer);
    signal.removeEventListener("abort", cancel);
  });
}
