import { inspect, type InspectOptions } from "node:util";

/** The classes whose content is bytes. A position in this list is written into encoded values: only append. */
const BINARY_CLASSES = [
  Buffer,
  Uint8Array,
  Uint8ClampedArray,
  Int8Array,
  Uint16Array,
  Int16Array,
  Uint32Array,
  Int32Array,
  Float32Array,
  Float64Array,
  BigUint64Array,
  BigInt64Array,
  DataView,
  ArrayBuffer,
  SharedArrayBuffer,
] as const;

export type Binary = ArrayBufferView | ArrayBufferLike;

const BUFFER_KIND = 0;

const kinds = new Map<unknown, number>(BINARY_CLASSES.map((Class, kind) => [Class.prototype, kind]));

/** Which binary class has this prototype, if any. A subclass is not one of them. */
export function binaryKind(prototype: unknown): number | undefined {
  return kinds.get(prototype);
}

/** The content as bytes, without a copy. */
export function bytesOf(value: Binary): Uint8Array {
  if (value instanceof Uint8Array) return value;
  return ArrayBuffer.isView(value)
    ? new Uint8Array(value.buffer, value.byteOffset, value.byteLength)
    : new Uint8Array(value);
}

export function viewOf({ buffer, byteOffset, byteLength }: Uint8Array): DataView {
  return new DataView(buffer, byteOffset, byteLength);
}

export function isShared(value: Binary): boolean {
  return (ArrayBuffer.isView(value) ? value.buffer : value) instanceof SharedArrayBuffer;
}

/** A value of that kind over the very memory of `bytes`, which must be aligned for it. */
export function binaryOver(kind: number, bytes: Uint8Array): Binary {
  const { buffer, byteOffset, byteLength } = bytes;
  const Class = BINARY_CLASSES[kind];
  if (Class === Buffer) return Buffer.from(buffer, byteOffset, byteLength);
  if (Class === ArrayBuffer || Class === SharedArrayBuffer) return buffer;
  const View = Class as Uint8ArrayConstructor;
  return new View(buffer, byteOffset, byteLength / (View.BYTES_PER_ELEMENT ?? 1));
}

/** A value of that kind with its own copy of `bytes`. */
export function binaryFrom(kind: number, bytes: Uint8Array): Binary {
  return kind === BUFFER_KIND ? Buffer.from(bytes) : binaryOver(kind, new Uint8Array(bytes));
}

/** Up to this length, counting an array's values is cheaper than inspecting it. */
const SHORT_ARRAY = 256;
/** Prints a heading, a line that stands for all the elements, a line for each other property, and "]". */
const OUTLINE: InspectOptions = {
  maxArrayLength: 0,
  maxStringLength: 0,
  depth: 0,
  compact: false,
  customInspect: false,
  showHidden: false,
  colors: false,
};

/** The names of the properties that were added to it. */
export function addedKeys(value: Binary): string[] {
  if (!ArrayBuffer.isView(value) || value instanceof DataView) return Object.keys(value);
  const { length } = value as Uint8Array;
  if (length > SHORT_ARRAY) {
    // `Object.keys` makes a string of every index. Only `inspect` lists the other keys alone.
    const lines = inspect(value, OUTLINE).split("\n");
    const names = lines.slice(2, -1).map((line) => /^ {2}(\w+): /.exec(line)?.[1]);
    if (lines.length > 2 && names.every((name): name is string => !!name && Object.hasOwn(value, name))) return names;
  } else if (Object.values(value).length === length) return [];
  return Object.keys(value).slice(length);
}
