import { clearTimeout, setTimeout } from "node:timers";

/** Something to end when a signal aborts. */
export interface Abortable {
  cancel(reason: Error): void;
}

/**
 * A listener costs a tenth of a quick request on Node 20, so a call gets one only if it is still under way after this
 * long. It must therefore look at its signal itself before it sends anything.
 */
const LISTEN_AFTER_MS = 5;

const recent = new Map<Abortable, AbortSignal>();
/** One listener serves all the calls of a step, since Node warns of more than ten. */
const listening = new WeakMap<AbortSignal, Set<Abortable>>();
let timer: NodeJS.Timeout | undefined;

/** Cancels the call when the signal aborts, or a few milliseconds later. `unwatch` must follow. */
export function watch(call: Abortable, signal: AbortSignal): void {
  if (recent.size === 0) timer = setTimeout(listenForRecent, LISTEN_AFTER_MS);
  recent.set(call, signal);
}

export function unwatch(call: Abortable, signal: AbortSignal): void {
  if (!recent.delete(call)) listening.get(signal)?.delete(call);
  else if (recent.size === 0) clearTimeout(timer);
}

function listenForRecent(): void {
  for (const [call, signal] of recent) {
    recent.delete(call);
    if (signal.aborted) call.cancel(signal.reason as Error);
    else (listening.get(signal) ?? listenTo(signal)).add(call);
  }
}

function listenTo(signal: AbortSignal): Set<Abortable> {
  const calls = new Set<Abortable>();
  signal.addEventListener("abort", () => calls.forEach((call) => call.cancel(signal.reason as Error)));
  listening.set(signal, calls);
  return calls;
}
