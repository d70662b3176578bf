import { node, resource, type Context, type Node } from "../index.js";
import { callable } from "../support/callable.js";
import { DEFAULT_MAX_BYTES, detailsOf, type Command } from "./command.js";
import { CommandError } from "./errors.js";
import { RunningCommand } from "./running-command.js";

/** What {@link exec} gives. */
export interface ExecResult {
  exitCode: number;
  /** As text, without its last line end. */
  stdout: string;
  stderr: string;
  durationMs: number;
}

/** A step's timeout does not wait for its function, so the run itself waits for the processes that are still ending. */
const commands = resource(
  "commands",
  () => new Set<RunningCommand>(),
  (all) => Promise.all([...all].map((running) => running.cancel())),
);

async function execute(command: Command, context?: Context): Promise<ExecResult> {
  const details = detailsOf(command);
  const all = await context?.use?.(commands);
  const signal = context?.signal;
  signal?.throwIfAborted();
  const started = performance.now();
  const running = new RunningCommand(details, details.maxBytes ?? DEFAULT_MAX_BYTES);
  const cancel = (): void => void running.cancel(signal!.reason);
  all?.add(running);
  signal?.addEventListener("abort", cancel);
  try {
    const exitCode = await running.exitCode;
    const { stdout, stderr } = running.output;
    const { encoding = "utf8" } = details;
    if (encoding === "utf8" && !stdout.isUtf8) {
      const problem = 'wrote bytes that are not UTF-8. To read them, give encoding: "latin1" or "base64"';
      throw new CommandError("NOT_TEXT", details.command, problem, { exitCode });
    }
    return { exitCode, stdout: stdout.text(encoding), stderr: stderr.text(), durationMs: performance.now() - started };
  } finally {
    signal?.removeEventListener("abort", cancel);
    all?.delete(running);
  }
}

/**
 * Runs a program, without a shell, and gives its output. A node, and also a function for any step to call. It fails
 * with a `CommandError` unless the exit code is 0. Cancelling or a timeout ends every process that it started.
 *
 * @example .step("log", (cwd, context) => exec({ command: "git", args: ["log", "-1"], cwd }, context))
 */
export const exec: Node<Command, ExecResult> & ((command: Command, context?: Context) => Promise<ExecResult>) =
  callable((command: Command, context?: Context) => execute(command, context), node("exec", execute));
