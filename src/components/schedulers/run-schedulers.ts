import type { QueueScheduler } from "./queue-scheduler.js";

/**
 * Starts the schedulers, waits until all are finished at the same time, and cleans them up, also after a failure.
 * They may hand work to each other meanwhile.
 */
export async function runSchedulers(...schedulers: readonly QueueScheduler[]): Promise<void> {
  const progress = (): number => schedulers.reduce((sum, scheduler) => sum + scheduler.progress, 0);
  const errors: unknown[] = [];
  try {
    for (const scheduler of schedulers) scheduler.start();
    let before: number;
    do {
      before = progress();
      await finishAll(schedulers);
    } while (progress() !== before);
  } catch (error) {
    errors.push(error);
  }
  for (const outcome of await Promise.allSettled(schedulers.map((scheduler) => scheduler.cleanup()))) {
    if (outcome.status === "rejected") errors.push(outcome.reason);
  }
  if (errors.length > 1) throw new AggregateError(errors, `${errors.length} schedulers failed`);
  if (errors.length === 1) throw errors[0];
}

/** Rejects as soon as any scheduler fails, even one that had finished and was then given more work. */
async function finishAll(schedulers: readonly QueueScheduler[]): Promise<void> {
  let waiting = true;
  const failure = schedulers.map(async (scheduler) => {
    while (waiting && !scheduler.hasFailed()) await scheduler.nextChange();
  });
  await Promise.race([Promise.all(schedulers.map((scheduler) => scheduler.idle())), ...failure]);
  waiting = false;
  await schedulers.find((scheduler) => scheduler.hasFailed())?.waitUntilFinished();
}
