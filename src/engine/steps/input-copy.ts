/** A class instance cannot be copied for a retry, so a retry is refused if the failed attempt has changed one. */
import { EventEmitter } from "node:events";
import { isDeepStrictEqual, types } from "node:util";
import { copy } from "../../codec/copy.js";
import { messageOf } from "../../errors/message.js";

/** An instance is read at each call. One that reaches more keys and values, such as a vertex or an index, is left unwatched. */
const MAX_CONTENTS = 2000;
/** This many bytes take as long to copy as one key or value takes to read. */
const BYTES_PER_VALUE = 64;
/** Objects that are past the limit on their own. Even to count their keys again would take too long. */
const tooLarge = new WeakSet<object>();

/** Copies a step's input, and remembers what the class instances in it held. */
export class InputCopy {
  private readonly before: (readonly [instance: object, contents: unknown[]])[] = [];

  /** Copies a value, and takes note of the instances that the copy shares with it. */
  copy<Value>(value: Value): Value {
    return copy(value, (instance) => {
      const contents = contentsOf(instance);
      if (contents) this.before.push([instance, contents]);
    });
  }

  /** The error to fail with, if one of them has changed. `thrown` is what the attempt failed with. */
  refusalToRetry(thrown: unknown): Error | undefined {
    const changed = this.before.find(([instance, contents]) => !isSame(contents, contentsOf(instance)));
    if (!changed) return undefined;
    return new TypeError(
      `${messageOf(thrown)}. It is not retried, since the ${changed[0].constructor?.name} in its input has changed, and a ` +
        "class instance cannot be copied. Use plain data, or add share: true if a retry may see the change",
      { cause: thrown },
    );
  }
}

/** Every key and value that an instance reaches, or `undefined` if it is large or is more than data. */
function contentsOf(instance: object): unknown[] | undefined {
  const contents: unknown[] = [];
  const objects = new Set([instance]);
  const add = (value: unknown): void => {
    contents.push(value);
    if (Object(value) === value) objects.add(value as object);
  };
  let room = MAX_CONTENTS;
  for (const object of objects) {
    if (tooLarge.has(object) || isActive(object)) return undefined;
    if (ArrayBuffer.isView(object)) {
      if ((room -= object.byteLength / BYTES_PER_VALUE) < contents.length) return undefined;
      contents.push(new Uint8Array(object.buffer, object.byteOffset, object.byteLength).slice());
      continue;
    }
    const { length } = contents;
    if (types.isDate(object)) add(object.getTime());
    if (types.isMap(object) || types.isSet(object)) object.forEach((value, key) => [key, value].forEach(add));
    for (const key of Object.getOwnPropertyNames(object)) {
      add(key);
      add(Object.getOwnPropertyDescriptor(object, key)!.value);
    }
    if (contents.length - length > MAX_CONTENTS) tooLarge.add(object);
    if (contents.length > room) return undefined;
  }
  return contents;
}

/**
 * Whether an object does things, as a client, a stream or shared memory does. Flows share it on purpose, and what an
 * attempt does with it is an effect, like a write to a database.
 */
function isActive(object: object): boolean {
  if (typeof object === "function" || types.isProxy(object) || types.isPromise(object)) return true;
  if (object instanceof EventEmitter || object instanceof EventTarget) return true;
  return ArrayBuffer.isView(object) ? types.isSharedArrayBuffer(object.buffer) : hasAsyncMethod(object);
}

const asyncPrototypes = new WeakMap<object, boolean>();

function hasAsyncMethod(object: object): boolean {
  const prototype = Object.getPrototypeOf(object) as object | null;
  if (prototype === null) return false;
  if (!asyncPrototypes.has(prototype)) {
    const members = Object.values(Object.getOwnPropertyDescriptors(prototype));
    asyncPrototypes.set(
      prototype,
      members.some(({ value }) => types.isAsyncFunction(value)) || hasAsyncMethod(prototype),
    );
  }
  return asyncPrototypes.get(prototype)!;
}

function isSame(before: unknown[], now: unknown[] | undefined): boolean {
  const isEqual = (value: unknown, n: number): boolean =>
    Object.is(value, now![n]) || (value instanceof Uint8Array && isDeepStrictEqual(value, now![n]));
  return before.length === now?.length && before.every(isEqual);
}
