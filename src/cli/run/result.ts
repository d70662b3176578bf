import { inspect } from "node:util";
import { FlowError } from "../../errors/flow-error.js";
import { messageOf } from "../../errors/message.js";
import { printable, printableLines } from "../../support/text.js";
import { toOutputJson } from "../json.js";

const CHUNK_CHARACTERS = 1 << 16;
/** A list is written in slices, so that no string need hold it all. */
const SLICE_ITEMS = 256;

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

export function forPeople(result: unknown): string {
  if (typeof result === "string") return result.replace(/\n$/, "").split("\t").map(printableLines).join("\t");
  return printableLines(inspect(result, { depth: 8, maxArrayLength: 1000, breakLength: process.stdout.columns || 80 }));
}

function* jsonPieces(result: unknown): Generator<string, void, void> {
  try {
    if (!holdsLongList(result)) return yield* listPieces(result);
    let separator = "{";
    for (const [key, member] of Object.entries(result)) {
      if (member === undefined) continue;
      yield `${separator}${JSON.stringify(key)}:`;
      yield* listPieces(member);
      separator = ",";
    }
    yield "}";
  } catch (error) {
    const reason = error instanceof RangeError ? "it is too large, too deep or contains itself" : messageOf(error);
    throw new FlowError("NOT_SERIALIZABLE", `The result cannot be written as JSON: ${reason}`);
  }
}

/** As a join with `onError`, a `forkJoin` or `as` gives. */
function holdsLongList(value: unknown): value is Record<string, unknown> {
  if (typeof value !== "object" || value === null || Object.getPrototypeOf(value) !== Object.prototype) return false;
  return Object.values(value).some((member) => Array.isArray(member) && member.length > SLICE_ITEMS);
}

function* listPieces(value: unknown): Generator<string, void, void> {
  const list: unknown = value instanceof Map || value instanceof Set ? Array.from<unknown>(value) : value;
  if (!Array.isArray(list)) return yield toOutputJson(value);
  yield "[";
  for (let at = 0; at < list.length; at += SLICE_ITEMS) {
    yield (at === 0 ? "" : ",") + toOutputJson(list.slice(at, at + SLICE_ITEMS)).slice(1, -1);
  }
  yield "]";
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
