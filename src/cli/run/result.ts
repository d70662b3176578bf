import { inspect } from "node:util";
import { messageOf } from "../../errors/message.js";
import { FlowError } from "../../errors/flow-error.js";
import { simplify } from "../../formats/json-text.js";
import { printable, printableLines } from "../text.js";

const CHUNK_CHARACTERS = 1 << 16;

/** Prints a result: readably on a terminal, and otherwise as one line of JSON. `undefined` prints nothing. */
export async function printResult(result: unknown): Promise<void> {
  if (result === undefined) return;
  if (process.stdout.isTTY) return void (await write(`${forPeople(result)}\n`));
  let chunk = "";
  for (const piece of jsonPieces(result)) {
    chunk += piece;
    if (chunk.length < CHUNK_CHARACTERS) continue;
    if (!(await write(printable(chunk)))) return;
    chunk = "";
  }
  await write(`${printable(chunk)}\n`);
}

function forPeople(result: unknown): string {
  if (typeof result === "string") return printableLines(result.replace(/\n$/, "")).replaceAll("\\t", "\t");
  const { stdout } = process;
  return inspect(result, { depth: 8, maxArrayLength: 1000, breakLength: stdout.columns, colors: stdout.hasColors() });
}

/** A list is written an item at a time, so that no string need hold it all. */
function* jsonPieces(result: unknown): Generator<string> {
  if (!(Array.isArray(result) || result instanceof Map || result instanceof Set)) return yield toJson(result);
  let separator = "";
  yield "[";
  for (const item of result) {
    yield separator + toJson(item);
    separator = ",";
  }
  yield "]";
}

/** Unlike plain `JSON.stringify`, turns nothing into `{}` or `null`. */
export function toJson(value: unknown): string {
  try {
    return JSON.stringify(value, replacer) ?? "null";
  } catch (error) {
    throw new FlowError("NOT_SERIALIZABLE", `The result cannot be written as JSON: ${messageOf(error)}`);
  }
}

function replacer(this: Record<string, unknown>, key: string, value: unknown): unknown {
  if (typeof value === "bigint" || (typeof value === "number" && !Number.isFinite(value))) return String(value);
  if (typeof value === "function" || typeof value === "symbol") throw new Error(`${key || "it"} is a ${typeof value}`);
  if (typeof value !== "object" || value === null) return value;
  // A Buffer's own `toJSON` has been applied already.
  const original = this[key];
  return simplify(original instanceof Uint8Array ? original : value, key || "it");
}

/** Returns false if the reader has gone. */
function write(text: string): Promise<boolean> {
  return new Promise((resolve, reject) => {
    process.stdout.write(text, (error?: NodeJS.ErrnoException | null) => {
      if (!error || /^(EPIPE|ECONNRESET|ERR_STREAM_DESTROYED)$/.test(error.code ?? "")) resolve(!error);
      else reject(error);
    });
  });
}
