import { Command, Option } from "commander";
import { FLOW_ARGUMENT } from "./arguments.js";
import { action } from "./exit.js";

export interface GraphFlags {
  readonly format?: "svg" | "dot" | "mermaid";
  readonly out?: string;
}

/** `millrace graph`. */
export function graphCommand(): Command {
  const format = new Option("--format <format>", "what to write (default: by the extension of --out, else svg)");
  return new Command("graph")
    .description("draw a flow, without running it")
    .argument(...FLOW_ARGUMENT)
    .addOption(format.choices(["svg", "dot", "mermaid"]))
    .option("-o, --out <file>", "write to this file, and not to stdout")
    .action(
      action(async (file: string, flags: GraphFlags) => (await import("./graph/execute.js")).execute(file, flags)),
    );
}
