import { Command, InvalidArgumentError, Option } from "commander";
import { action } from "./exit.js";

export interface WorkerFlags {
  readonly cluster: string;
  readonly threads?: number;
  readonly concurrency?: number;
}

/** `millrace worker`. */
export function workerCommand(): Command {
  const cluster = new Option("--cluster <url>", "the Redis server that runs send their steps through");
  return new Command("worker")
    .description("run the offloaded steps of a flow for a cluster, until SIGTERM or Ctrl-C")
    .argument("<flow>", "a .ts or .js file; every flow that it exports is served")
    .addOption(cluster.env("MILLRACE_CLUSTER").makeOptionMandatory())
    .option("--threads <n>", "threads for each run (default: one a core)", count)
    .option("--concurrency <n>", "the most items at once; runs then keep that many coming", count)
    .action(
      action(async (file: string, flags: WorkerFlags) => (await import("./worker/execute.js")).execute(file, flags)),
    );
}

function count(text: string): number {
  if (!/^0*[1-9]\d*$/.test(text)) throw new InvalidArgumentError("It must be a whole number, 1 or more.");
  return Number(text);
}
