import { readFileSync } from "node:fs";
import { messageOf } from "../../errors/message.js";
import { parseJson } from "../../text/json-exact.js";
import { UsageError } from "../exit.js";

/** The run's input: `--input`, with the `key=value` pairs laid over it. With neither it is an empty object. */
export function parseInput(pairs: readonly string[], json: string | undefined): unknown {
  const base = json === undefined ? {} : readJson(json);
  if (pairs.length === 0) return base;
  if (typeof base !== "object" || base === null || Array.isArray(base)) {
    throw new UsageError("key=value pairs can be added only to an --input that is an object");
  }
  const entries = new Map<string, string>();
  for (const pair of pairs) {
    const equals = pair.indexOf("=");
    if (equals < 1) throw new UsageError(`Expected key=value, but got "${pair}". For any other input use --input JSON`);
    const key = pair.slice(0, equals);
    if (entries.has(key)) throw new UsageError(`${key}= is given twice. For a list use --input JSON`);
    entries.set(key, pair.slice(equals + 1));
  }
  return { ...base, ...Object.fromEntries(entries) };
}

function readJson(argument: string): unknown {
  const file = argument.startsWith("@") ? argument.slice(1) : undefined;
  try {
    return parseJson(
      file === undefined ? argument : new TextDecoder("utf-8", { fatal: true }).decode(readFileSync(file)),
    );
  } catch (error) {
    const advice = file === undefined ? `. A string needs its quotes, as in --input '"text"'` : "";
    throw new UsageError(`--input ${file === undefined ? "is not JSON" : argument}: ${messageOf(error)}${advice}`);
  }
}
