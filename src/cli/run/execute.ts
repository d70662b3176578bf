import type { Observer } from "../../engine/watch/observer.js";
import type { RunStats } from "../../engine/watch/stats.js";
import { leavesOf } from "../../errors/combine.js";
import type { FlowError } from "../../errors/flow-error.js";
import { SingleRun } from "../../run/single-run.js";
import { claimedStreams, STDOUT } from "../../support/claimed-streams.js";
import { EXIT, UsageError } from "../exit.js";
import { withFlow, type FlowFlags, type FlowJob } from "../flow-command.js";
import { startSoleRun } from "../own-run.js";
import { exitCodeOf } from "../report/errors.js";
import type { Reporter } from "../report/reporter.js";
import { ConsoleObserver, isRefusedRow } from "./console-observer.js";
import { forPeople, printResult } from "./result.js";
import { resumeCommand } from "./resume.js";
import { isTrivial, summaryOf } from "./summary.js";
import { supervise } from "./supervise.js";

export interface RunFlags extends FlowFlags {
  readonly journal?: string;
  readonly fresh?: true;
  readonly again?: true;
  readonly retryFailed?: true;
  readonly acceptChanges?: true;
  readonly cache?: string | false;
  readonly lease?: number;
  readonly wait?: number;
  readonly trace?: string;
  readonly follow?: readonly string[];
  readonly quiet?: true;
}

/** Runs `millrace run`, and returns its exit code. */
export function execute(file: string, pairs: readonly string[], flags: RunFlags): Promise<number> {
  return withFlow(file, pairs, flags, (job) => runFlow(job, flags));
}

async function runFlow(job: FlowJob, flags: RunFlags): Promise<number> {
  const { file, input, reporter } = job;
  const { threads, journal, fresh, again, retryFailed, acceptChanges, cache, verbose } = flags;
  if (journal === undefined && (fresh ?? again ?? retryFailed ?? acceptChanges)) {
    throw new UsageError(`${fresh ? "--fresh needs" : "--again, --retry-failed and --accept-changes need"} --journal`);
  }
  const printer = new ConsoleObserver(reporter, flags);
  const observers: Observer[] = [printer, ...job.observers];
  if (flags.trace !== undefined) observers.push((await import("./trace.js")).openTrace(file, flags, reporter));
  if (flags.follow) observers.push(new (await import("./follow.js")).Follower(flags.follow, reporter));
  const cluster = flags.cluster ? { url: flags.cluster, leaseMs: flags.lease, waitMs: flags.wait } : undefined;
  if (cluster && !file.program.offloads && !flags.quiet) {
    reporter.tell("notice", "No step has offload: true, so the cluster is not used.");
  }
  const options = { threads, journal, fresh, again, retryFailed, acceptChanges, cache, cluster };
  const launch = { ...resumeCommand(), folder: process.cwd() };
  const { run, done } = startSoleRun(job, () => {
    const request = { program: file.program, input, launch };
    const run = new SingleRun(request, { ...options, module: file.path, observer: observers }, true);
    return { run, done: run.run() };
  });
  const fail = (error: FlowError): void => reporter.fail(error, { verbose, inputOf: printer.inputOf });
  const ending = await supervise(run, done, {
    onAbandon: () => journal === undefined || offerResume(undefined, reporter),
    onInterrupt: () => flags.quiet || reporter.tell("notice", "Stopping. Press Ctrl-C again to stop at once."),
    onFault(error) {
      printer.onEnd();
      fail(error);
    },
  });
  printer.onEnd();

  if (ending.state === "done") {
    const isWithheld = claimedStreams.has(STDOUT);
    if (!isWithheld) await printResult(ending.result);
    summarize(run.stats(), flags, reporter, isWithheld ? ending.result : undefined);
    if (run.canRetry && !flags.quiet)
      offer("To run the items that failed again:", ["--retry-failed"], reporter, printer.hasRefusedRows);
    return EXIT.done;
  }
  if (printer.hasStarted && !isTrivial(run.stats())) summarize(run.stats(), flags, reporter);
  const { error } = ending;
  if (error) fail(error);
  if (journal !== undefined && printer.hasStarted) offerResume(error, reporter);
  if (ending.state === "interrupted") return EXIT.interrupted;
  return !error || printer.hasStarted ? EXIT.failed : exitCodeOf(error);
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
  offer("To resume:", hasTooManyFailures ? ["--retry-failed"] : [], reporter, leavesOf(error).some(isRefusedRow));
}

const MENDING_ROWS =
  "A refused row is stored as its steps made it. Change the writer; or mend the row in a new last step of its flow, and add --accept-changes; or edit a step, and add --fresh in place of any --retry-failed.";

function offer(heading: string, flags: string[], reporter: Reporter, hasRefusedRows: boolean): void {
  const { command, notes } = resumeCommand(...flags);
  if (hasRefusedRows) notes.push(MENDING_ROWS);
  reporter.tell("resume", [heading, `  ${command}`, ...notes].join("\n"), { command, notes });
}
