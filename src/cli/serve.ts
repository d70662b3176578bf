import { Command, Option } from "commander";
import { fileName, FLOW_ARGUMENT, portNumber, seconds, wholeNumber } from "./arguments.js";
import { action } from "./exit.js";
import type { RunFlags } from "./run.js";

export interface ServeFlags extends Pick<RunFlags, "input" | "threads" | "cluster" | "ui" | "logFormat"> {
  readonly journal: string;
  readonly every: string;
  readonly timezone?: string;
  readonly keep?: number;
}

/** `millrace serve`. */
export function serveCommand(): Command {
  return new Command("serve")
    .description("run a flow on a schedule, until Ctrl-C or SIGTERM")
    .argument(...FLOW_ARGUMENT)
    .argument("[key=value...]", "the input of each flow, as strings")
    .requiredOption("--journal <file>", "keep the schedule and its flows in this file", fileName)
    .requiredOption("--every <cron>", 'when to start a flow, such as "0 3 * * *"')
    .option("--timezone <zone>", "the schedule's IANA time zone (default: the system's)")
    .option("--input <json>", "the input as JSON, or @FILE that holds it; key=value pairs are added to it")
    .option("--keep <seconds>", "how long to keep a flow that has ended (default: a week)", seconds)
    .option("--threads <n>", "worker threads for offloaded steps (default: one a core)", wholeNumber)
    .addOption(
      new Option("--cluster <url>", "send offloaded steps to workers through this Redis").env("MILLRACE_CLUSTER"),
    )
    .option("--ui [port]", "show the service in a browser, on this machine only", portNumber)
    .addOption(new Option("--log-format <format>", "how to write to stderr").choices(["text", "json"]).default("text"))
    .action(
      action(async (file: string, pairs: string[], flags: ServeFlags) =>
        (await import("./serve/execute.js")).execute(file, pairs, flags),
      ),
    );
}
