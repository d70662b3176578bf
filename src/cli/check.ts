import { Command } from "commander";
import { FLOW_ARGUMENT } from "./arguments.js";
import { action } from "./exit.js";

/** `millrace check`. */
export function checkCommand(): Command {
  return new Command("check")
    .description("report every problem of a flow, without running it")
    .argument(...FLOW_ARGUMENT)
    .action(action(async (file: string) => (await import("./check/execute.js")).execute(file)));
}
