import { Command, InvalidArgumentError, Option } from "commander";
import { fileName, FLOW_ARGUMENT, portNumber, seconds, wholeNumber } from "./arguments.js";
import { action } from "./exit.js";

export interface RunFlags {
  readonly input?: string;
  readonly threads?: number;
  readonly journal?: string;
  readonly fresh?: true;
  readonly again?: true;
  readonly retryFailed?: true;
  readonly acceptChanges?: true;
  readonly cache?: string | false;
  readonly cluster?: string;
  readonly lease?: number;
  readonly wait?: number;
  readonly trace?: string;
  readonly follow?: readonly string[];
  readonly ui?: number | true;
  readonly quiet?: true;
  readonly verbose?: true;
  readonly logFormat: "text" | "json";
}

/** `millrace run`. */
export function runCommand(): Command {
  // `--ui key=value` gives no port.
  const strayPairs: string[] = [];
  const portOrPair = (text: string): number | true => {
    if (!text.includes("=")) return portNumber(text);
    strayPairs.push(text);
    return true;
  };
  return new Command("run")
    .description("run a flow, and print its result")
    .argument(...FLOW_ARGUMENT)
    .argument("[key=value...]", "the flow's input, as strings")
    .option("--input <json>", "the input as JSON, or @FILE that holds it; key=value pairs are added to it")
    .option(
      "--threads <n>",
      "worker threads for offloaded steps; 0 runs them in place (default: one a core)",
      wholeNumber,
    )
    .option("--journal <file>", "keep the run in this file, so that the same command resumes it", fileName)
    .option("--fresh", "discard the run that the journal holds")
    .option("--again", "resume the journal's run if it is unfinished, and otherwise start a new one")
    .option("--retry-failed", "run the items that onError has taken again, from the step that failed")
    .option("--accept-changes", "go on although the input has changed, or nodes that items have got past")
    .option("--cache <file>", "keep the results of cached steps in this file (default: .millrace/cache.db)", fileName)
    .option("--no-cache", "neither look up nor keep the results of cached steps")
    .addOption(
      new Option("--cluster <url>", "send offloaded steps to workers through this Redis").env("MILLRACE_CLUSTER"),
    )
    .option(
      "--lease <seconds>",
      "how long a cluster's worker may be silent before it is replaced (default: 10)",
      seconds,
    )
    .option("--wait <seconds>", "how long to wait for a cluster's worker (default: 10 at first, then 300)", seconds)
    .option("--ui [port]", "show the run in a browser, on this machine only", portOrPair)
    .option("--follow <key=value>", "print the value after each step, for items with this property", addPair)
    .option("--trace <file>", "write a timeline that Perfetto opens", fileName)
    .addOption(new Option("-q, --quiet", "print only the result, warnings and errors").conflicts("verbose"))
    .option("-v, --verbose", "also print debug logs, and every failure with its whole stack")
    .addOption(new Option("--log-format <format>", "how to write to stderr").choices(["text", "json"]).default("text"))
    .action(
      action(async (file: string, pairs: string[], flags: RunFlags) => {
        const { execute } = await import("./run/execute.js");
        return execute(file, [...pairs, ...strayPairs], flags);
      }),
    );
}

function addPair(text: string, earlier: readonly string[] = []): string[] {
  if (text.indexOf("=") < 1) throw new InvalidArgumentError("It must be a property and its value, such as id=42.");
  return [...earlier, text];
}
