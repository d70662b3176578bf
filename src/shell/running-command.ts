import type { Readable } from "node:stream";
import { onExit } from "signal-exit";
import { LONGEST_DELAY_MS } from "../components/arguments.js";
import type { CommandDetails } from "./command.js";
import { CommandError, type CommandErrorCode } from "./errors.js";
import { CapturedOutput } from "./captured-output.js";
import { guard } from "./guardian.js";
import { launch, type Outcome } from "./launch.js";
import { HAS_GROUPS, ProcessTree } from "./process-tree.js";

/** Why a command was ended early: a failure of its own, or the reason of whoever cancelled it. */
type Interruption = { readonly code: CommandErrorCode; readonly problem: string } | { readonly reason: unknown };

/** A command under way. However it ends, no process of its tree is left once `exitCode` settles. */
export class RunningCommand {
  /** Whoever starts the command reads this. */
  readonly stdout: Readable;
  readonly output: { readonly stdout: CapturedOutput; readonly stderr: CapturedOutput };
  /** Rejects unless the command ends by itself with a code that it may have. */
  readonly exitCode: Promise<number>;
  private readonly tree: ProcessTree | undefined;
  private readonly stderr: Readable;
  private interruption: Interruption | undefined;
  private ending: Promise<void> | undefined;

  /** With `maxBytes` both streams are kept whole. Without, only the end of stderr is. */
  constructor(
    private readonly details: CommandDetails,
    maxBytes?: number,
  ) {
    const child = launch(details);
    this.tree = child.pid === undefined ? undefined : new ProcessTree(child.pid);
    this.stdout = child.stdout;
    this.stderr = child.stderr;
    this.output = { stdout: new CapturedOutput(maxBytes ?? 0), stderr: new CapturedOutput(maxBytes ?? 0) };
    this.keep("stderr", maxBytes);
    if (maxBytes !== undefined) this.keep("stdout", maxBytes);
    this.exitCode = this.supervise(child.outcome);
  }

  /** Ends the tree, and resolves when it has gone. */
  async cancel(reason?: unknown): Promise<void> {
    this.interrupt({ reason });
    await this.exitCode.catch(() => {});
  }

  private keep(stream: "stdout" | "stderr", maxBytes: number | undefined): void {
    this[stream].on("data", (chunk: Buffer) => {
      if (this.output[stream].add(chunk) || maxBytes === undefined) return;
      const problem = `wrote more than ${maxBytes} bytes to ${stream}. Raise maxBytes, or use execLines`;
      this.interrupt({ code: "OUTPUT_TOO_LARGE", problem });
    });
  }

  private interrupt(interruption: Interruption): void {
    this.interruption ??= interruption;
    void this.endTree();
  }

  private endTree(): Promise<void> {
    return (this.ending ??= (async () => {
      await this.tree?.end(this.details.killAfterMs ?? 2000);
      // A daemon that has left the tree may still hold the pipes.
      this.stdout.destroy();
      this.stderr.destroy();
    })());
  }

  private async supervise(child: Promise<Outcome>): Promise<number> {
    const { timeoutMs = Infinity } = this.details;
    const expire = (): void => this.interrupt({ code: "TIMEOUT", problem: `was ended after ${timeoutMs} ms` });
    const timer = timeoutMs <= LONGEST_DELAY_MS ? setTimeout(expire, timeoutMs) : undefined;
    // In a group of its own, the command hears nothing of a Ctrl-C that ends this process.
    const forget = onExit(() => this.tree?.kill());
    const unguard = HAS_GROUPS && this.tree ? guard(this.tree.pid) : undefined;
    try {
      const outcome = await child;
      clearTimeout(timer);
      if (HAS_GROUPS) await this.endTree();
      return this.exitCodeOf(outcome);
    } finally {
      forget();
      unguard?.();
    }
  }

  private exitCodeOf({ exitCode, signal, whyNotStarted }: Outcome): number {
    const { command, exitCodes = [0] } = this.details;
    const { interruption, output } = this;
    if (interruption && "reason" in interruption) throw interruption.reason;
    const failure = (kind: CommandErrorCode, problem: string): CommandError =>
      new CommandError(kind, command, problem, {
        exitCode,
        signal,
        stdout: output.stdout.tail,
        stderr: output.stderr.tail,
      });
    if (interruption) throw failure(interruption.code, interruption.problem);
    if (signal !== undefined) throw failure("KILLED", `was ended by ${signal}`);
    if (exitCode === undefined) throw failure("NOT_STARTED", `did not start: ${whyNotStarted}`);
    if (exitCodes !== "any" && !exitCodes.includes(exitCode))
      throw failure("EXIT_CODE", `exited with code ${exitCode}`);
    return exitCode;
  }
}
