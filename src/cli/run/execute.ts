import type { Observer } from "../../engine/watch/observer.js";
import type { RunStats } from "../../engine/watch/stats.js";
import { leavesOf } from "../../errors/combine.js";
import type { FlowError } from "../../errors/flow-error.js";
import { SingleRun } from "../../run/single-run.js";
import { claimedStreams, STDOUT } from "../../support/claimed-streams.js";
import { EXIT, UsageError } from "../exit.js";
import { loadFlow, type FlowFile } from "../load-flow.js";
import { startSoleRun } from "../own-run.js";
import { exitCodeOf } from "../report/errors.js";
import { jsonReporter, textReporter, type Reporter } from "../report/reporter.js";
import type { RunFlags } from "../run.js";
import { parseInput } from "./input.js";
import { Narrator } from "./narrator.js";
import { forPeople, printResult } from "./result.js";
import { resumeCommand } from "./resume.js";
import { isTrivial, summaryOf } from "./summary.js";
import { supervise } from "./supervise.js";

/** Runs `millrace run`, and returns its exit code. */
export async function execute(file: string, pairs: readonly string[], flags: RunFlags): Promise<number> {
  const reporter = flags.logFormat === "json" ? jsonReporter : textReporter;
  try {
    if (flags.journal === undefined && (flags.fresh ?? flags.again ?? flags.retryFailed ?? flags.acceptChanges)) {
      throw new UsageError(
        `${flags.fresh ? "--fresh needs" : "--again, --retry-failed and --accept-changes need"} --journal`,
      );
    }
    const input = parseInput(pairs, flags.input);
    const loaded = await loadFlow(file);
    const perform = (watchers: Observer[]): Promise<number> => runFlow(loaded, input, flags, reporter, watchers);
    if (flags.ui === undefined) return await perform([]);
    return await (await import("./inspected.js")).runInspected(perform, input, flags.ui, reporter);
  } catch (thrown) {
    reporter.fail(thrown, { verbose: flags.verbose });
    return exitCodeOf(thrown);
  }
}

async function runFlow(
  file: FlowFile,
  input: unknown,
  flags: RunFlags,
  reporter: Reporter,
  watchers: Observer[],
): Promise<number> {
  const { threads, journal, fresh, again, retryFailed, acceptChanges, cache, verbose } = flags;
  const narrator = new Narrator(reporter, flags);
  const observers: Observer[] = [narrator, ...watchers, ...exportedObservers(file)];
  if (flags.trace !== undefined) observers.push((await import("./trace.js")).openTrace(file, flags, reporter));
  if (flags.follow) observers.push(new (await import("./follow.js")).Follower(flags.follow, reporter));
  const cluster = flags.cluster ? { url: flags.cluster, leaseMs: flags.lease, waitMs: flags.wait } : undefined;
  if (cluster && !file.program.offloads && !flags.quiet) {
    reporter.tell("notice", "No step has offload: true, so the cluster is not used.");
  }
  const options = { threads, journal, fresh, again, retryFailed, acceptChanges, cache, cluster };
  const launch = { ...resumeCommand(), folder: process.cwd() };
  const { run, done } = startSoleRun(
    file,
    () => {
      const request = { program: file.program, input, launch };
      const run = new SingleRun(request, { ...options, module: file.path, observer: observers }, true);
      return { run, done: run.run() };
    },
    (message) => reporter.tell("notice", message),
  );
  const fail = (error: FlowError): void => reporter.fail(error, { verbose, inputOf: narrator.inputOf });
  const ending = await supervise(run, done, {
    onAbandon: () => journal === undefined || offerResume(undefined, reporter),
    onInterrupt: () => flags.quiet || reporter.tell("notice", "Stopping. Press Ctrl-C again to stop at once."),
    onFault(error) {
      narrator.onEnd();
      fail(error);
    },
  });
  narrator.onEnd();

  if (ending.state === "done") {
    const isWithheld = claimedStreams.has(STDOUT);
    if (!isWithheld) await printResult(ending.result);
    summarize(run.stats(), flags, reporter, isWithheld ? ending.result : undefined);
    if (run.canRetry && !flags.quiet) offer("To run the items that failed again:", ["--retry-failed"], reporter);
    return EXIT.done;
  }
  if (narrator.hasStarted && !isTrivial(run.stats())) summarize(run.stats(), flags, reporter);
  const { error } = ending;
  if (error) fail(error);
  if (journal !== undefined && narrator.hasStarted) offerResume(error, reporter);
  if (ending.state === "interrupted") return EXIT.interrupted;
  if (!error || narrator.hasStarted) return EXIT.failed;
  return error.code === "INVALID_INPUT" ? EXIT.usage : exitCodeOf(error);
}

/** A flow file may export `observer`, as `run` takes it. */
function exportedObservers({ exports: { observer = [] } }: FlowFile): Observer[] {
  const observers: unknown[] = [observer].flat();
  if (observers.every((each) => typeof each === "object" && each !== null)) return observers;
  throw new UsageError("The flow file's export named observer must be an observer, or an array of them");
}

/** `result` is one that stdout had no place for. */
function summarize(stats: RunStats, flags: RunFlags, reporter: Reporter, result?: unknown): void {
  const isWanted = flags.verbose || flags.logFormat === "json" || process.stderr.isTTY || !isTrivial(stats);
  if (flags.quiet || !isWanted) return;
  const lines = summaryOf(stats);
  if (result !== undefined) lines.push(`  Result: ${forPeople(result).replaceAll("\n", "\n  ")}`);
  reporter.tell("summary", lines.join("\n"), { ...stats, result });
}

function offerResume(error: FlowError | undefined, reporter: Reporter): void {
  // Running the same command again would only say the same.
  if (leavesOf(error).some(({ code }) => code === "SOURCE_CHANGED" || code === "NO_RESULT")) return;
  const hasTooManyFailures = leavesOf(error).some(({ code }) => code === "TOO_MANY_FAILURES");
  offer("To resume:", hasTooManyFailures ? ["--retry-failed"] : [], reporter);
}

function offer(heading: string, flags: string[], reporter: Reporter): void {
  const { command, notes } = resumeCommand(...flags);
  reporter.tell("resume", [heading, `  ${command}`, ...notes].join("\n"), { command, notes });
}
