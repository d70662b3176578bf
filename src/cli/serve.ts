import type { Observer } from "../engine/watch/observer.js";
import { preview } from "../errors/message.js";
import { serve } from "../run/serve.js";
import { EXIT, onInterrupt } from "./exit.js";
import { withFlow, type FlowFlags, type FlowJob } from "./flow-command.js";
import { startSoleRun } from "./own-run.js";

interface ServeFlags extends FlowFlags {
  readonly journal: string;
  readonly every: string;
  readonly timezone?: string;
}

/** Runs `millrace serve`, and returns its exit code. A flow's failure does not change that. */
export async function execute(file: string, pairs: readonly string[], flags: ServeFlags): Promise<number> {
  const code = await withFlow(file, pairs, flags, (job) => serveUntilStopped(job, flags));
  return code === EXIT.interrupted ? EXIT.done : code;
}

async function serveUntilStopped(job: FlowJob, flags: ServeFlags): Promise<number> {
  const { file, input, reporter } = job;
  const { journal, every, timezone, threads, cluster } = flags;
  const printer: Observer = {
    onLog: (entry) => void (entry.level === "debug" || reporter.log(entry)),
    onFailure({ error, input: given, handled }) {
      if (!handled) reporter.fail(error, { inputOf: () => preview(given) });
    },
  };
  const options = { journal, every, timezone, input, threads, cluster: cluster || undefined, module: file.path };
  const opening = startSoleRun(job, () => serve(file.flow, { ...options, observer: [printer, ...job.observers] }));
  const release = onInterrupt(() => {
    reporter.tell("notice", "Letting running steps finish. Press Ctrl-C again to stop at once.");
    // A failure to open or to close is thrown below.
    opening.then((service) => service.close()).catch(() => {});
  });
  await opening.then(({ closed }) => closed).finally(release);
  // So that the inspector does not stay on.
  return EXIT.interrupted;
}
