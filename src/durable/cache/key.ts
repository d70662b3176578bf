/** The key of an entry: a hash of a text that is the same for equal values, whatever the order of their keys. */
import { encode } from "../../codec/codec.js";
import { isDense } from "../../codec/copy.js";
import { MAX_DEPTH } from "../../codec/wire.js";
import { crypto } from "../../support/digest.js";

const { hash } = crypto();

/** The keys of a record, sorted, each with the text that goes before its value. */
interface Shape {
  readonly keys: readonly string[];
  readonly sorted: readonly string[];
  readonly labels: readonly string[];
}

/** Rows come in runs of one shape, so the last one at each depth is kept. */
const shapes: (Shape | undefined)[] = [];

/** SHA-256, a byte to a character. Throws a `NotSerializableError`, whose path starts with `root`. */
export function keyOf(value: unknown, root: string): string {
  let text;
  try {
    text = textOf(value, []);
  } catch (thrown) {
    // The codec says where in the value the fault is.
    encode(value, root);
    throw thrown;
  }
  // UTF-8 would make all halves of surrogate pairs alike.
  return hash("sha256", text.isWellFormed() ? text : JSON.stringify(text), "binary");
}

/** Stored caches rely on these texts: changing one makes every entry miss. */
function textOf(value: unknown, ancestors: object[]): string {
  if (typeof value === "string") return `${value.length}:${value}`;
  if (typeof value === "number") return Object.is(value, -0) ? "-0," : `${value},`;
  if (value === true) return "T";
  if (value === false) return "F";
  if (value === null) return "N";
  if (value === undefined) return "U";
  if (typeof value !== "object") return encodedText(value);
  const cycle = ancestors.indexOf(value);
  if (cycle >= 0) return `^${cycle},`;
  if (ancestors.push(value) > MAX_DEPTH) throw new RangeError("nested too deeply");
  const text = objectText(value, ancestors);
  ancestors.pop();
  return text;
}

function objectText(value: object, ancestors: object[]): string {
  const prototype: unknown = Object.getPrototypeOf(value);
  if ((prototype === Object.prototype || prototype === null) && Object.getOwnPropertySymbols(value).length === 0) {
    const { sorted, labels } = shapeOf(Object.keys(value), ancestors.length);
    let text = prototype ? "{" : "O{";
    for (let index = 0; index < sorted.length; index++) {
      text += labels[index] + textOf((value as Record<string, unknown>)[sorted[index]], ancestors);
    }
    return `${text}}`;
  }
  if (prototype === Array.prototype && isDense(value as unknown[])) {
    let text = "[";
    for (const item of value as unknown[]) text += textOf(item, ancestors);
    return `${text}]`;
  }
  if ((prototype === Map.prototype || prototype === Set.prototype) && Object.keys(value).length === 0) {
    return (prototype === Map.prototype ? "M" : "S") + textOf([...(value as Set<unknown>)], ancestors);
  }
  return encodedText(value);
}

function encodedText(value: unknown): string {
  return `#${hash("sha256", encode(value), "base64")}`;
}

function shapeOf(keys: string[], depth: number): Shape {
  const last = shapes[depth];
  if (last?.keys.length === keys.length && last.keys.every((key, index) => key === keys[index])) return last;
  const sorted = keys.toSorted();
  return (shapes[depth] = { keys, sorted, labels: sorted.map((key) => `${key.length}:${key}`) });
}
