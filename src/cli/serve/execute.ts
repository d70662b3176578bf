import type { Observer } from "../../engine/watch/observer.js";
import { preview } from "../../errors/message.js";
import { serve } from "../../run/serve.js";
import { EXIT, onInterrupt } from "../exit.js";
import { loadFlow, type FlowFile } from "../load-flow.js";
import { startSoleRun } from "../own-run.js";
import { exitCodeOf } from "../report/errors.js";
import { jsonReporter, textReporter, type Reporter } from "../report/reporter.js";
import { parseInput } from "../run/input.js";
import type { ServeFlags } from "../serve.js";

/** Runs `millrace serve`, and returns its exit code. A flow's failure does not change that. */
export async function execute(file: string, pairs: readonly string[], flags: ServeFlags): Promise<number> {
  const reporter = flags.logFormat === "json" ? jsonReporter : textReporter;
  try {
    const input = parseInput(pairs, flags.input);
    const loaded = await loadFlow(file);
    const perform = (watchers: Observer[]): Promise<number> =>
      serveUntilStopped(loaded, input, flags, reporter, watchers);
    if (flags.ui === undefined) await perform([]);
    else await (await import("../run/inspected.js")).runInspected(perform, input, flags.ui, reporter);
    return EXIT.done;
  } catch (thrown) {
    reporter.fail(thrown);
    return (thrown as { code?: unknown } | undefined)?.code === "INVALID_INPUT" ? EXIT.usage : exitCodeOf(thrown);
  }
}

async function serveUntilStopped(
  file: FlowFile,
  input: unknown,
  flags: ServeFlags,
  reporter: Reporter,
  watchers: Observer[],
): Promise<number> {
  const { journal, every, timezone, keep: keepMs, threads, cluster } = flags;
  const narrator: Observer = {
    onLog: (entry) => void (entry.level === "debug" || reporter.log(entry)),
    onFailure({ error, input: given, handled }) {
      if (!handled) reporter.fail(error, { inputOf: () => preview(given) });
    },
  };
  // `serve` checks what the file exports.
  const observer = [narrator, watchers, (file.exports.observer ?? []) as Observer].flat();
  const options = {
    journal,
    every,
    timezone,
    input,
    keepMs,
    threads,
    cluster: cluster || undefined,
    module: file.path,
    observer,
  };
  const opening = startSoleRun(
    file,
    () => serve(file.flow, options),
    (message) => reporter.tell("notice", message),
  );
  const release = onInterrupt(() => {
    reporter.tell("notice", "Letting running steps finish. Press Ctrl-C again to stop at once.");
    // A failure to open or to close is thrown below.
    opening.then((service) => service.close()).catch(() => {});
  });
  await opening.then(({ closed }) => closed).finally(release);
  // So that the inspector does not stay on.
  return EXIT.interrupted;
}
