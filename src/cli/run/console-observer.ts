import type { FailureReport, Observer, RunView } from "../../engine/watch/observer.js";
import type { FlowError } from "../../errors/flow-error.js";
import { preview } from "../../errors/message.js";
import type { LogEntry } from "../../flow/context.js";
import type { FileError } from "../../text/file-error.js";
import { showProgress } from "../progress/display.js";
import { RunProgress } from "../progress/run-progress.js";
import { isInteractive } from "../progress/screen.js";
import type { Reporter } from "../report/reporter.js";
import type { RunFlags } from "./execute.js";

/** Only the first failure of each kind is printed, so later inputs are seldom worth describing. */
const MAX_INPUTS = 1000;

/** Tells the user what a run does while it lasts: its logs and its progress. */
export class ConsoleObserver implements Observer {
  /** A run that fails before it starts was given something wrong, and has nothing to resume. */
  hasStarted = false;
  hasRefusedRows = false;
  private stopProgress: (() => void) | undefined = undefined;
  private readonly inputs = new Map<FlowError, string>();

  constructor(
    private readonly reporter: Reporter,
    private readonly flags: RunFlags,
  ) {}

  onStart(run: RunView): void {
    this.hasStarted = true;
    if (this.flags.quiet) return;
    const canRedraw = this.flags.logFormat === "text" && isInteractive();
    this.stopProgress = showProgress(new RunProgress(run, this.reporter), canRedraw);
  }

  onEnd(): void {
    this.stopProgress?.();
  }

  onLog(entry: LogEntry): void {
    const { quiet, verbose } = this.flags;
    if (entry.level === "debug" ? verbose : entry.level !== "info" || !quiet) this.reporter.log(entry);
  }

  onFailure({ error, input, handled }: FailureReport): void {
    this.hasRefusedRows ||= isRefusedRow(error);
    if (handled || input === undefined || this.inputs.size >= MAX_INPUTS) return;
    this.inputs.set(error, preview(input));
  }

  /** The input of the node that failed with this error. */
  readonly inputOf = (error: FlowError): string | undefined => this.inputs.get(error);
}

/** Whether a writer could not write a result. */
export function isRefusedRow({ code, cause }: FlowError): boolean {
  return (code === "BAD_ITEM" || code === "COLLECTOR_FAILED") && (cause as FileError | undefined)?.code === "BAD_VALUE";
}
