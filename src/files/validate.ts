import type { StandardSchemaV1 } from "@standard-schema/spec";
import { messageOf, preview } from "../errors/message.js";
import { FileError } from "../text/file-error.js";
import { BadItem } from "../index.js";
import { isThenable } from "../support/thenable.js";

/** Replaces each row by what the schema makes of it, or by a bad item. `lines[i]` is the line of `rows[i]`. */
export async function validateRows(
  schema: StandardSchemaV1,
  rows: unknown[],
  file: string,
  lines: ArrayLike<number>,
): Promise<void> {
  const reject = (index: number, problem: string, cause: unknown): void => {
    rows[index] = new BadItem(rows[index], new FileError("BAD_ROW", file, lines[index], problem, { cause }));
  };
  const settle = (index: number, result: StandardSchemaV1.Result<unknown>): void => {
    if (result.issues)
      reject(index, result.issues.map((issue) => describe(issue, rows[index])).join("; "), result.issues);
    else rows[index] = result.value;
  };
  for (let index = 0; index < rows.length; index++) {
    if (rows[index] instanceof BadItem) continue;
    try {
      const result = schema["~standard"].validate(rows[index]);
      // One at a time: a schema that asks a service must not do so for a whole batch at once.
      settle(index, isThenable(result) ? await result : result);
    } catch (error) {
      reject(index, messageOf(error), error);
    }
  }
}

function describe({ path = [], message }: StandardSchemaV1.Issue, row: unknown): string {
  const keys = path.map((segment) => String(typeof segment === "object" ? segment.key : segment));
  if (keys.length === 0) return message;
  const present = Object.keys(row ?? {});
  const alike = present.includes(keys[0]) ? undefined : present.find((key) => loosely(key) === loosely(keys[0]));
  return `${keys.join(".")}: ${message}${alike === undefined ? "" : ` (the file spells it ${preview(alike)})`}`;
}

function loosely(name: string): string {
  return name.toLowerCase().replaceAll(/[\s_-]/g, "");
}
