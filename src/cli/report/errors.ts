import { leavesOf } from "../../errors/combine.js";
import { FlowError } from "../../errors/flow-error.js";
import { causeChain, messageOf, patternOf } from "../../errors/message.js";
import { withoutCredentials, withoutSecrets } from "../../support/secrets.js";
import { formatCount, plural, printable, printableLines } from "../../support/text.js";
import { EXIT, UsageError } from "../exit.js";
import { paint } from "../paint.js";
import {
  codeAt,
  findDefinition,
  locationText,
  userFrames,
  type SourceLocation,
} from "../../support/source-location.js";

/** One report for a group of similar failures. Plain data, which JSON logs write as it is. */
export interface ErrorReport {
  readonly code: string | undefined;
  readonly node: string | undefined;
  readonly message: string;
  readonly attempts: number | undefined;
  readonly input: string | undefined;
  readonly causes: readonly string[];
  /** `file:line`, innermost first. */
  readonly at: readonly string[];
  readonly source: string | undefined;
  readonly stack: string | undefined;
  readonly count: number;
}

export interface ErrorContext {
  readonly verbose?: boolean;
  inputOf?(error: FlowError): string | undefined;
}

const MAX = { groups: 5, frames: 3, message: 2000, source: 160 };
const USAGE_CODES = /^(USAGE|INVALID_(FLOW|INPUT|OPTION)|JOURNAL_(MISMATCH|LOCKED|INVALID)|SOURCE_CHANGED)$/;

export function exitCodeOf(thrown: unknown): number {
  const isOurs = thrown instanceof FlowError || thrown instanceof UsageError;
  return isOurs && USAGE_CODES.test(thrown.code) ? EXIT.usage : EXIT.failed;
}

/** Writes whatever was thrown to stderr: the node, the cause and the user's line. */
export function printError(thrown: unknown, context: ErrorContext): void {
  const { reports, omitted } = reportErrors(thrown, context);
  const lines = reports.flatMap(linesOf);
  if (omitted > 0) lines.push(`and ${plural(omitted, "more failure")}; --verbose prints every kind`);
  process.stderr.write(`${lines.join("\n")}\n`);
}

/** Groups failures by their node, their code, and their message without its numbers and quoted parts. */
export function reportErrors(thrown: unknown, context: ErrorContext): { reports: ErrorReport[]; omitted: number } {
  if (!(thrown instanceof FlowError)) return { reports: [describe(thrown, 1, context)], omitted: 0 };
  const groups = new Map<unknown, { first: FlowError; count: number }>();
  const isComplete = context.verbose || thrown.code === "INVALID_FLOW";
  let omitted = 0;
  for (const error of leavesOf(thrown)) {
    const key = error.code === "INVALID_FLOW" ? error : `${error.node} ${error.code} ${patternOf(error.message)}`;
    if (groups.has(key)) groups.get(key)!.count++;
    else if (isComplete || groups.size < MAX.groups) groups.set(key, { first: error, count: 1 });
    else omitted++;
  }
  return { reports: [...groups.values()].map(({ first, count }) => describe(first, count, context)), omitted };
}

function describe(thrown: unknown, count: number, context: ErrorContext): ErrorReport {
  const failure = thrown instanceof FlowError ? thrown : undefined;
  const isOurs = failure !== undefined || thrown instanceof UsageError;
  const chain = causeChain(thrown);
  const own = isOurs ? chain.slice(1) : chain;
  const places = locationsOf(own, failure?.node);
  let message = bounded(messageOf(thrown), MAX.message);
  if (failure?.node !== undefined) message = message.replace(`${failure.node}: `, "");
  const [first] = own;
  if (first && !["Error", "FlowError"].includes(first.name) && message === first.message && places.length > 0) {
    message = `${first.name}: ${message}`;
  }
  // With none of the user's code in it, an error from elsewhere may be a fault of Millrace, and the stack is the clue.
  const wantsStack = context.verbose || (!isOurs && places.length === 0 && !hasCode(thrown));
  const input = failure && context.inputOf?.(failure);
  return {
    code: hasCode(thrown) && thrown.code !== "USAGE" ? thrown.code : undefined,
    node: failure?.node,
    // That message quotes the run's input. In any other, `token: "}"` is more likely a parser's than a secret.
    message: failure?.code === "JOURNAL_MISMATCH" ? withoutSecrets(message) : withoutCredentials(message),
    attempts: failure?.attempts || undefined,
    input: input && withoutSecrets(input),
    // A usage error has put its cause into words.
    causes: own
      .slice(thrown instanceof UsageError ? 1 : 0)
      .filter((cause) => !messageOf(thrown).includes(messageOf(cause)))
      .map((cause) => withoutCredentials(bounded(messageOf(cause), MAX.message))),
    at: places.map(locationText),
    source: places[0] && withoutCredentials(bounded(codeAt(places[0]) ?? "", MAX.source)),
    stack: wantsStack && first?.stack ? withoutCredentials(first.stack) : undefined,
    count,
  };
}

function locationsOf(causes: readonly Error[], node: string | undefined): SourceLocation[] {
  const frames = causes.map(({ stack }) => userFrames(stack)).find((found) => found.length > 0);
  if (frames) return [...new Map(frames.map((frame) => [locationText(frame), frame])).values()].slice(0, MAX.frames);
  const definition = node === undefined ? undefined : findDefinition(node);
  return definition ? [definition] : [];
}

function linesOf(report: ErrorReport): string[] {
  const { code, node, message, attempts = 0, input, causes, at, source, stack, count } = report;
  const notes = [code !== "STEP_FAILED" && code, attempts > 1 && `after ${attempts} attempts`].filter(Boolean);
  const heading = [
    paint("red", "error:"),
    node !== undefined && paint("bold", `${printable(node)}:`),
    indented(message),
    notes.length > 0 && paint("dim", `(${printable(notes.join(", "))})`),
  ];
  const details = [
    ...causes.map((cause) => `caused by: ${indented(cause)}`),
    ...at.flatMap((place, depth) => [
      `${depth === 0 ? "at" : "from"} ${paint("cyan", printable(place))}`,
      depth === 0 && source && paint("dim", `  ${printable(source)}`),
    ]),
    input !== undefined && input !== "{}" && `input: ${printable(input)}`,
    stack !== undefined && indented(stack),
    count > 1 && `and ${formatCount(count - 1)} more like it`,
  ];
  return [heading.filter(Boolean).join(" "), ...details.filter(Boolean).map((line) => `  ${line}`)];
}

/** Further lines are indented, so that a message cannot pass for another report. */
function indented(text: string): string {
  return printableLines(text.trimEnd()).replaceAll("\n", "\n    ");
}

function bounded(text: string, length: number): string {
  return text.length > length ? `${withoutCredentials(text.slice(0, length + 1024)).slice(0, length)}…` : text;
}

function hasCode(thrown: unknown): thrown is { code: string } {
  return typeof (thrown as { code?: unknown } | undefined)?.code === "string";
}
