/** What is known about Node's and JavaScript's own objects. They count by name, which is the same in every release. */
import { AsyncLocalStorage } from "node:async_hooks";
import childProcess from "node:child_process";
import type { KeyObject } from "node:crypto";
import { EventEmitter } from "node:events";
import fs from "node:fs";
import { types } from "node:util";
import { crypto } from "../../../support/digest.js";

const FILE_READER = /^(?:read|open|createReadStream|[fl]?stat|exists|access|glob|realpath|watch)/;
/** The rest of the standard globals are not enumerable, which those that a program adds are. */
const ENUMERABLE_GLOBAL =
  /^(?:(?:set|clear)(?:Timeout|Interval|Immediate)|queueMicrotask|structuredClone|atob|btoa|performance|fetch|crypto|navigator)$/;
const MUTATOR =
  /^(?:push|pop|shift|unshift|splice|sort|reverse|fill|copyWithin|add|append|delete|clear|set(?:[A-Z].*)?)$/;
/** Classes with nothing in them that decides a result. */
const INERT = /^(?:TextEncoder|Abort\w+|EventTarget|Timeout|Immediate|Console|Performance|(?:Subtle)?Crypto)$/;

const READS_FILES = "reads files";
const RUNS_PROGRAMS = "runs other programs";

const UNKNOWABLE = new Map<unknown, string>([
  ...[fs, fs.promises].flatMap((module) =>
    Object.keys(module)
      .filter((name) => FILE_READER.test(name))
      .map((name) => [Reflect.get(module, name), READS_FILES] as const),
  ),
  ...Object.values(childProcess).map((fn) => [fn, RUNS_PROGRAMS] as const),
  [fs, READS_FILES],
  [fs.promises, READS_FILES],
  [childProcess, RUNS_PROGRAMS],
  [process.env, "reads environment variables that it does not name"],
  [process, "may read anything of the process"],
  [globalThis, "may read any global variable"],
]);

/** What a function does by using this value, if that puts its result beyond knowing. */
export function unknowable(value: object): string | undefined {
  if (UNKNOWABLE.has(value) || types.isProxy(value)) return UNKNOWABLE.get(value);
  if (value instanceof AsyncLocalStorage) return "reads an async context";
  const isOpenFile = value instanceof EventEmitter && /^(?:FileHandle|ReadStream)$/.test(value.constructor.name);
  return isOpenFile ? READS_FILES : undefined;
}

/** The same for one of Millrace's own functions. */
export function unknowableByName(name: string): string | undefined {
  if (/^exec/.test(name)) return RUNS_PROGRAMS;
  return /^(?:glob|read(?!Sitemap)[A-Z])/.test(name) ? READS_FILES : undefined;
}

/** The same for a module that is loaded in mid-call. A package counts by its name. */
export function unknowableImport(name: string | undefined): string | undefined {
  if (name === undefined || /^(?:[./#]|file:)/.test(name)) return "loads a module of yours as it runs";
  if (/^(?:(?:node:)?fs(?:\/|$)|millrace\/files$)/.test(name)) return READS_FILES;
  return /^(?:(?:node:)?child_process|millrace\/shell)$/.test(name) ? RUNS_PROGRAMS : undefined;
}

/** True for `fetch` even while a test or a tracer has replaced it. */
export function isStandardGlobal(name: string): boolean {
  return ENUMERABLE_GLOBAL.test(name) || Object.getOwnPropertyDescriptor(globalThis, name)?.enumerable === false;
}

/** Whether this method of a built-in class, such as an array or a map, changes its object. */
export function isMutator(name: string): boolean {
  return MUTATOR.test(name);
}

/** What an instance of a built-in class holds outside its properties, or `undefined` if that cannot be read. */
export function contentOf(object: object, className: string): unknown[] | undefined {
  if (types.isMap(object) || types.isSet(object)) return [...object];
  if (types.isDate(object) || types.isBoxedPrimitive(object)) return [object.valueOf()];
  if (types.isRegExp(object)) return [object.source, object.flags];
  if (object instanceof Error) return [object.name, object.message];
  if (object instanceof URL || object instanceof URLSearchParams) return [object.toString()];
  if (object instanceof TextDecoder) return [object.encoding, object.fatal, object.ignoreBOM];
  if (className === "Headers") return [...(object as Headers)];
  if (className.endsWith("KeyObject")) return [(object as KeyObject).export({ format: "jwk" })];
  if (className === "Locale") return [(object as Intl.Locale).toString()];
  if (className in Intl) return [(object as Intl.Collator).resolvedOptions()];
  if (types.isAnyArrayBuffer(object)) return [crypto().hash("sha256", new Uint8Array(object))];
  if (ArrayBuffer.isView(object)) return [crypto().hash("sha256", object as Uint8Array)];
  return Array.isArray(object) || object instanceof EventEmitter || INERT.test(className) ? [] : undefined;
}
