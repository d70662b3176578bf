import { registerErrorClasses } from "../codec/error-classes.js";

/** Why a command failed. */
export type CommandErrorCode = "NOT_STARTED" | "EXIT_CODE" | "KILLED" | "TIMEOUT" | "OUTPUT_TOO_LARGE" | "NOT_TEXT";

/** How a command ended, as far as it got. */
export interface Ending {
  readonly exitCode?: number;
  readonly signal?: string;
  readonly stdout?: string;
  readonly stderr?: string;
  readonly cause?: unknown;
}

const LINES_IN_MESSAGE = 10;

/** A command failed. The message names the program and not its arguments, which may hold secrets. */
export class CommandError extends Error {
  override readonly name: string = "CommandError";
  readonly code: CommandErrorCode;
  /** The program. */
  readonly command: string;
  /** `undefined` if it did not start, or a signal ended it. */
  readonly exitCode: number | undefined;
  readonly signal: string | undefined;
  /** The last 8 KiB of standard output, where many tools report their errors. Empty for `execLines`. */
  readonly stdout: string;
  /** The last 8 KiB of standard error. */
  readonly stderr: string;

  constructor(code: CommandErrorCode, command: string, problem: string, ending: Ending = {}) {
    const { stdout = "", stderr = "", cause } = ending;
    const lastLines = (stderr.trim() || stdout.trim()).split("\n").slice(-LINES_IN_MESSAGE).join("\n");
    super(`${command} ${problem}${lastLines && `:\n${lastLines}`}`, cause === undefined ? {} : { cause });
    this.code = code;
    this.command = command;
    this.exitCode = ending.exitCode;
    this.signal = ending.signal;
    this.stdout = stdout;
    this.stderr = stderr;
  }
}

registerErrorClasses({ CommandError });
