import { types } from "node:util";
import { causeChain, preview } from "../errors/message.js";

/** A value has no faithful written form. The message says which and why. */
export class Unwritable extends Error {
  static halfCharacter(path: string): Unwritable {
    const problem = "has half of a character, as when `slice` cuts an emoji, which UTF-8 cannot hold";
    return new Unwritable(`${path} ${problem}. \`toWellFormed()\` replaces it`);
  }
}

/** What formats that hold JSON differ in. */
export interface JsonStyle {
  readonly maxDepth: number;
  /** What stands for NaN or an infinity. */
  notFinite(value: number): string;
}

const STRICT: JsonStyle = { maxDepth: 1000, notFinite: (value) => `"${value}"` };
/** Deeper values take the slow path, which is the one that notices a cycle. */
const MAX_PLAIN_DEPTH = 32;

/** JSON for any value that has a sensible one. Where `JSON.stringify` would write `{}` or `null`, this does not. */
export function toJson(value: unknown, path = "row", style = STRICT): string {
  return isPlainJson(value, 0) ? JSON.stringify(value) : write(value, path, style, new Set());
}

/** The text that stands for a value in a cell of a table. */
export function toText(value: unknown, path: string): string {
  if (typeof value === "number" || typeof value === "boolean" || typeof value === "bigint") return String(value);
  if (value instanceof Error) return errorText(value).toWellFormed();
  const plain = typeof value === "object" && value !== null ? simplify(value, path) : value;
  return typeof plain === "string" ? plain : toJson(plain, path);
}

function toBase64(bytes: Uint8Array): string {
  return Buffer.from(bytes.buffer, bytes.byteOffset, bytes.byteLength).toString("base64");
}

/** Whether a value is an object that its properties describe, unlike a Map or a promise. */
export function isRecord(value: unknown): value is Record<string, unknown> {
  if (typeof value !== "object" || value === null) return false;
  return value.constructor === Object || Object.prototype.toString.call(value) === "[object Object]";
}

/** Whether `JSON.stringify` writes a value faithfully. */
function isPlainJson(value: unknown, depth: number): boolean {
  if (typeof value === "string" || typeof value === "boolean" || value === null) return true;
  if (value === undefined) return depth > 0;
  if (typeof value === "number") return Math.abs(value) <= Number.MAX_SAFE_INTEGER;
  if (typeof value !== "object" || depth > MAX_PLAIN_DEPTH) return false;
  if (Array.isArray(value)) {
    for (let index = 0; index < value.length; index++) if (!isPlainJson(value[index], depth + 1)) return false;
    return true;
  }
  const prototype: unknown = Object.getPrototypeOf(value);
  if (prototype !== Object.prototype) return prototype === Date.prototype && !Number.isNaN((value as Date).getTime());
  for (const key in value) if (!isPlainJson((value as Record<string, unknown>)[key], depth + 1)) return false;
  return true;
}

/** As plain digits a huge number would claim to be exact, and be read back as a BigInt. */
export function numberText(value: number): string {
  return Math.abs(value) > Number.MAX_SAFE_INTEGER ? value.toExponential() : String(value);
}

function write(value: unknown, path: string, style: JsonStyle, parents: Set<object>): string {
  if (value === undefined || value === null) return "null";
  if (typeof value === "bigint") return String(value);
  if (typeof value === "number") return Number.isFinite(value) ? numberText(value) : style.notFinite(value);
  if (typeof value === "function" || typeof value === "symbol") throw new Unwritable(`${path} is a ${typeof value}`);
  if (typeof value !== "object") return JSON.stringify(value);
  if (parents.has(value)) throw new Unwritable(`${path} contains itself`);
  if (parents.size === style.maxDepth) throw new Unwritable(`it is nested more than ${style.maxDepth} deep`);
  parents.add(value);
  const json = writeObject(value, path, style, parents);
  parents.delete(value);
  return json;
}

function writeObject(object: object, path: string, style: JsonStyle, parents: Set<object>): string {
  const plain = simplify(object, path);
  if (Array.isArray(plain)) {
    return `[${Array.from(plain, (item, index) => write(item, `${path}[${index}]`, style, parents)).join()}]`;
  }
  if (plain !== object) return write(plain, path, style, parents);
  const members = Object.entries(object)
    .filter(([, member]) => member !== undefined)
    .map(([key, member]) => `${JSON.stringify(key)}:${write(member, `${path}.${key}`, style, parents)}`);
  return `{${members.join()}}`;
}

/** What stands for an object in a file: text, an array, or a record, which may be the object itself. */
export function simplify(object: object, path: string): unknown {
  if (Array.isArray(object)) return object;
  if (object instanceof Error) return describeError(object, 0);
  // These tests are native calls, and slow, so a record skips them.
  const record = isRecord(object);
  if (!record) {
    if (types.isDate(object)) {
      if (Number.isNaN(object.getTime())) throw new Unwritable(`${path} is an invalid Date`);
      return object.toJSON === Date.prototype.toJSON ? object.toISOString() : object.toJSON();
    }
    if (types.isUint8Array(object)) return toBase64(object);
    if (types.isAnyArrayBuffer(object)) return toBase64(new Uint8Array(object));
    if (types.isMap(object) || types.isSet(object) || types.isTypedArray(object)) {
      return [...(object as Iterable<unknown>)];
    }
    if (types.isRegExp(object)) return String(object);
  }
  if ("toJSON" in object && typeof object.toJSON === "function") return (object as { toJSON(): unknown }).toJSON();
  const prototype: unknown = Object.getPrototypeOf(object);
  const hidesState = prototype !== null && prototype !== Object.prototype && Object.keys(object).length === 0;
  if (record && !hidesState) return object;
  const hint = types.isPromise(object) ? "Await it first" : "Convert it to plain data first";
  throw new Unwritable(`${path} is ${preview(object)}, which has no written form. ${hint}`);
}

const MAX_CAUSES = 8;

/** Leaves out the stack, which differs from run to run, and fields that hold objects, such as a request with its keys. */
function describeError(error: unknown, depth: number): unknown {
  if (!(error instanceof Error)) return isPlainJson(error, 0) ? error : preview(error);
  const fields = Object.entries(error).filter(
    ([key, field]) => key !== "stack" && Object(field) !== field && typeof field !== "symbol",
  );
  const described: Record<string, unknown> = {
    name: error.name,
    message: error.message,
    ...Object.fromEntries(fields),
  };
  if (depth === MAX_CAUSES) return described;
  if (error.cause !== undefined) described.cause = describeError(error.cause, depth + 1);
  if ("errors" in error && Array.isArray(error.errors)) {
    described.errors = error.errors.map((each) => describeError(each, depth + 1));
  }
  return described;
}

/** An error's message, with whatever its causes add: "fetch failed" alone says little. */
function errorText(error: Error): string {
  let text = error.message || error.name;
  for (const { message } of causeChain(error).slice(1)) if (!text.includes(message)) text += `: ${message}`;
  return text;
}
