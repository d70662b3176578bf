import { Command, InvalidArgumentError } from "commander";
import { action } from "./exit.js";

export interface CacheFlags {
  readonly step?: string;
  readonly prune?: boolean;
  readonly olderThan?: number;
  readonly all?: boolean;
  readonly json?: boolean;
}

const UNIT_MS: Record<string, number> = { s: 1000, m: 60_000, h: 3_600_000, d: 86_400_000 };

/** `millrace cache`. */
export function cacheCommand(): Command {
  return new Command("cache")
    .description("list the cached results of steps, or delete some")
    .argument("[file]", "the cache file", ".millrace/cache.db")
    .option("--step <name>", "only this step")
    .option("--prune", "delete the results of old versions")
    .option("--older-than <age>", "with --prune: delete results of any version by age, such as 30d or 12h", age)
    .option("--all", "with --prune: delete the results of every version")
    .option("--json", "print one JSON object")
    .action(
      action(async (file: string, flags: CacheFlags) => (await import("./cache/execute.js")).execute(file, flags)),
    );
}

function age(text: string): number {
  const [, count, unit] = /^(\d+(?:\.\d+)?)([smhd])$/.exec(text) ?? [];
  if (!unit) throw new InvalidArgumentError("It must be a number and one of s, m, h and d, such as 30d.");
  return Number(count) * UNIT_MS[unit];
}
