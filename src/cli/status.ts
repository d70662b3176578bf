import { Command, Option } from "commander";
import type { FlowState } from "../durable/sqlite/flow-table.js";
import { wholeNumber } from "./arguments.js";
import { action } from "./exit.js";

export interface StatusFlags {
  readonly failures?: number;
  readonly state?: FlowState;
  readonly after?: string;
  readonly limit?: number;
  readonly id?: string;
  readonly json?: boolean;
}

/** `millrace status`. */
export function statusCommand(): Command {
  return new Command("status")
    .description("show the progress and the failures of a journalled run, or the flows of a service, live or not")
    .argument("<journal>", "the file that was given to --journal")
    .option("--failures <count>", "how many failures to show (default: 20, and all with --json)", wholeNumber)
    .option("--state <state>", "of a service: list only the flows in this state")
    .option("--limit <count>", "of a service: how many flows to list (default: 20)", wholeNumber)
    .option("--after <id>", "of a service: list the flows that were started after this one")
    .addOption(new Option("--id <id>", "of a service: show this flow in full").conflicts(["state", "limit", "after"]))
    .option("--json", "print one JSON object")
    .action(
      action(async (file: string, flags: StatusFlags) => (await import("./status/execute.js")).execute(file, flags)),
    );
}
