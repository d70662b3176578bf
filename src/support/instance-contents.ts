/** What a class instance holds, so that a change to it can be seen. */
import { EventEmitter } from "node:events";
import { types } from "node:util";
import { DebugSession } from "./debug-session.js";
import { orUndefined } from "./or-undefined.js";

/** This many bytes take as long to copy as one key or value takes to read, and private fields as long as this many values. */
const BYTES_PER_VALUE = 64;
const VALUES_PER_DEBUGGER_READ = 100;
/** Classes of the platform that can be changed. Their private fields fill as they are read, so they are read in public. */
const READ_IN_PUBLIC = new Set(["URL", "URLSearchParams", "Headers", "FormData"]);

/** About how many values' worth it costs to read an object, as far as that can be told beforehand. */
export function costOfReading(object: object): number {
  if (ArrayBuffer.isView(object) || types.isArrayBuffer(object)) return object.byteLength / BYTES_PER_VALUE;
  if (types.isMap(object) || types.isSet(object)) return object.size;
  if (Array.isArray(object)) return object.length;
  return classOf(object).hasPrivates ? VALUES_PER_DEBUGGER_READ : 0;
}

/** An object's own keys and values. Bytes come as a string. */
export function contentsOf(object: object): unknown[] {
  if (ArrayBuffer.isView(object))
    return [Buffer.from(object.buffer, object.byteOffset, object.byteLength).toString("latin1")];
  if (types.isArrayBuffer(object)) return [Buffer.from(object).toString("latin1")];
  const { isReadInPublic, hasPrivates } = classOf(object);
  if (isReadInPublic) return object instanceof URL ? [object.href] : [...(object as Headers)].flat();
  const contents: unknown[] = types.isDate(object) ? [object.getTime()] : [];
  if (types.isMap(object) || types.isSet(object)) object.forEach((value, key) => contents.push(key, value));
  for (const key of Object.getOwnPropertyNames(object))
    contents.push(key, Object.getOwnPropertyDescriptor(object, key)!.value);
  return hasPrivates ? contents.concat(...privateFieldsOf(object)) : contents;
}

/** Whether an object no longer holds what `contentsOf` gave. */
export function hasChanged(object: object, before: readonly unknown[]): boolean {
  const now = contentsOf(object);
  return before.length !== now.length || before.some((value, n) => !Object.is(value, now[n]));
}

/** By their names with the `#`. */
export function privateFieldsOf(object: object): [name: string, value: unknown][] {
  const session = orUndefined(() => new DebugSession());
  // Node may be built or run without its inspector. What cannot be read may have changed.
  if (!session) return [["#", Symbol()]];
  try {
    const fields = [...session.privatesOf(object)].map(([name, { value }]): [string, unknown] => [name, value]);
    return fields.filter(([name, value]) => typeof value !== "function" || value.name !== name);
  } finally {
    session.close();
  }
}

/**
 * Whether an object does things, as a client, a stream or shared memory does. Flows share it on purpose, and what an
 * attempt does with it is an effect, like a write to a database.
 */
export function isActive(object: object): boolean {
  if (typeof object === "function" || types.isProxy(object) || types.isPromise(object)) return true;
  if (object instanceof EventEmitter || object instanceof EventTarget) return true;
  return ArrayBuffer.isView(object) ? types.isSharedArrayBuffer(object.buffer) : classOf(object).hasAsyncMethod;
}

type ClassFacts = Record<"hasAsyncMethod" | "hasPrivates" | "isReadInPublic", boolean>;

const NO_CLASS: ClassFacts = { hasAsyncMethod: false, hasPrivates: false, isReadInPublic: false };
const classes = new WeakMap<object, ClassFacts>();

function classOf(object: object): ClassFacts {
  const prototype = Object.getPrototypeOf(object) as object | null;
  if (prototype === null) return NO_CLASS;
  if (!classes.has(prototype)) {
    const members = Object.getOwnPropertyDescriptors(prototype) as Record<string, { value?: unknown } | undefined>;
    const type = members["constructor"]?.value;
    const isGlobal = typeof type === "function" && Reflect.get(globalThis, type.name) === type;
    const base = classOf(prototype);
    classes.set(prototype, {
      hasAsyncMethod: base.hasAsyncMethod || Object.values(members).some((each) => types.isAsyncFunction(each!.value)),
      hasPrivates: base.hasPrivates || (!isGlobal && typeof type === "function" && String(type).includes(".#")),
      isReadInPublic: isGlobal && READ_IN_PUBLIC.has(type.name),
    });
  }
  return classes.get(prototype)!;
}
