/**
 * Finds out when workers have nothing left to do, and keeps the process alive until then.
 *
 * A worker answers a probe when it is idle and no ticket for its components is outstanding. If all give the answer
 * they gave last time, and nothing was sent to them meanwhile, there was a moment when all were idle and no letter was
 * on its way. Probes are sent only when traffic from this thread pauses, so they cost a busy program nothing.
 */
import { clearTimeout, setImmediate, setTimeout } from "node:timers";

export interface Probed {
  progress: number;
  readonly sent: number;
  ask(question: { ask: "progress" }): Promise<unknown>;
}

const LULL_MS = 10;

const watched = new Set<Probed>();
let sends = 0;
let lullCheck: NodeJS.Timeout | "probing" | undefined;

/** One round of probes. */
export async function areQuiet(workers: readonly Probed[]): Promise<boolean> {
  const sentSoFar = (): number => workers.reduce((sum, worker) => sum + worker.sent, 0);
  const sent = sentSoFar();
  const unchanged = await Promise.all(workers.map(probe));
  // This thread's components get a turn to answer what the workers last sent them.
  await new Promise((resolve) => setImmediate(resolve));
  return !unchanged.includes(false) && sentSoFar() === sent;
}

async function probe(worker: Probed): Promise<boolean> {
  const before = worker.progress;
  try {
    return (worker.progress = (await worker.ask({ ask: "progress" })) as number) === before;
  } catch {
    // It died, which its pool reports. What it sent last may have woken others.
    return false;
  }
}

export function watch(worker: Probed): void {
  watched.add(worker);
}

export function unwatch(worker: Probed): void {
  watched.delete(worker);
  if (watched.size > 0 || typeof lullCheck !== "object") return;
  clearTimeout(lullCheck);
  lullCheck = undefined;
}

export function noteSend(): void {
  sends++;
  if (lullCheck === undefined) awaitLull();
}

function awaitLull(): void {
  const seen = sends;
  lullCheck = watched.size === 0 ? undefined : setTimeout(() => void checkLull(seen), LULL_MS);
}

async function checkLull(seen: number): Promise<void> {
  lullCheck = "probing";
  if (sends === seen && (await areQuiet([...watched])) && sends === seen) lullCheck = undefined;
  else awaitLull();
}
