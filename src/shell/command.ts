import { FlowError } from "../index.js";
import { AMOUNT, checkRules, DURATION, either, OBJECT, TEXT, wholeNumber, type Rule } from "../errors/option-rules.js";

/** A command with options. */
export interface CommandDetails {
  /** The program: a path, or a name to find on `PATH`. */
  readonly command: string;
  /** Each reaches the program as it is. No shell sees them. */
  readonly args?: readonly string[];
  readonly cwd?: string;
  /** Added to this process's environment. `undefined` removes a variable. */
  readonly env?: Readonly<Record<string, string | undefined>>;
  /** Standard input, which is otherwise empty. */
  readonly input?: string | Uint8Array;
  /** How to read standard output. Default `"utf8"`, which fails on other bytes. `exec` also takes `"base64"`. */
  readonly encoding?: "utf8" | "latin1" | "base64";
  /** Ends the command after this long. Unlimited by default. */
  readonly timeoutMs?: number;
  /** How long processes have between SIGTERM and SIGKILL. Default 2,000. */
  readonly killAfterMs?: number;
  /** The exit codes that are a result and not a failure, such as `[0, 1]` for grep, or `"any"`. Default `[0]`. */
  readonly exitCodes?: readonly number[] | "any";
  /** The most output that `exec` keeps of each stream, or the longest line of `execLines`. Default 64 MiB. */
  readonly maxBytes?: number;
}

/** A program and its arguments, as `["git", "status"]` or with options. */
export type Command = readonly string[] | CommandDetails;

export const DEFAULT_MAX_BYTES = 64 * 1024 * 1024;

function arrayOf(allows: (item: unknown) => boolean): Rule[1] {
  return (value) => Array.isArray(value) && value.every(allows);
}

const RULES: Record<keyof CommandDetails, Rule> = {
  command: TEXT,
  args: ["an array of strings without NUL", arrayOf((item) => typeof item === "string" && !item.includes("\0"))],
  cwd: TEXT,
  env: OBJECT,
  input: ["text or bytes", (value) => typeof value === "string" || value instanceof Uint8Array],
  encoding: ['"utf8", "latin1" or "base64"', (value) => value === "utf8" || value === "latin1" || value === "base64"],
  timeoutMs: AMOUNT,
  killAfterMs: DURATION,
  exitCodes: either(["an array of numbers", arrayOf(Number.isInteger)], ['"any"', (value) => value === "any"]),
  maxBytes: wholeNumber(1),
};

export function detailsOf(given: Command): CommandDetails {
  if (typeof given !== "object" || given === null) {
    const problem = 'a command is an array, such as ["git", "status"], or { command, args }: no shell splits it up';
    throw new FlowError("INVALID_OPTION", problem);
  }
  const details = isList(given) ? { command: given[0], args: given.slice(1) } : given;
  checkRules("a command", { ...details, command: details.command ?? null }, RULES);
  return details;
}

function isList(command: Command): command is readonly string[] {
  return Array.isArray(command);
}
