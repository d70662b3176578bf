import { Command } from "commander";
import { wholeNumber } from "./arguments.js";
import { action } from "./exit.js";

export interface StatusFlags {
  readonly failures?: number;
  readonly json?: boolean;
}

/** `millrace status`. */
export function statusCommand(): Command {
  return new Command("status")
    .description("show the progress and the failures of a journalled run, live or not")
    .argument("<journal>", "the file that was given to --journal")
    .option("--failures <count>", "show only the first so many failures", wholeNumber)
    .option("--json", "print one JSON object")
    .action(
      action(async (file: string, flags: StatusFlags) => (await import("./status/execute.js")).execute(file, flags)),
    );
}
