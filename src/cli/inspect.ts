import { Command } from "commander";
import { portNumber } from "./arguments.js";
import { action } from "./exit.js";

export interface InspectFlags {
  readonly port?: number;
}

/** `millrace inspect`. */
export function inspectCommand(): Command {
  return new Command("inspect")
    .description("show a journalled run, live or not, in a browser, until Ctrl-C")
    .argument("<journal>", "the file that was given to --journal")
    .option("--port <port>", "where to listen, on this machine only", portNumber)
    .action(
      action(async (file: string, flags: InspectFlags) => (await import("./inspect/execute.js")).execute(file, flags)),
    );
}
