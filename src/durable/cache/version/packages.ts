/** Tells the settings in a package's objects from their state. When in doubt a field is a setting: a miss is safe. */
import { EventEmitter } from "node:events";
import { textOf } from "./code.js";
import type { Scope } from "../../../support/debug-session.js";
import { functionsOf, isObject, ownMembers } from "./objects.js";

/** Patterns, since a client's classes are too much text to parse for each run. */
const COUNTED = /(?<=\.)(#?[\w$]+)\s*(?:\+\+|--|[-+]=)|(?:\+\+|--)this(?:\.[#\w$]+)*\.(#?[\w$]+)/g;
const STAMPED =
  /(?<![#\w$])(#?[\w$]+)\s*[=:]\s*(?:Date\.now|performance\.now|new Date(?=\(\))|Math\.random|[\w$.]*(?:randomUUID|uuid\w*))\(/g;
const LATEST = /^[_#]?last(?:Request|Response|Error|Used|Call|Activity)/;
/** No factory has so many variables: this is a module that is wrapped in a function. */
const MOST_FACTORY_VARIABLES = 50;

/** The names of the fields that some methods count up, and of those that they set from a clock or by chance. */
export interface StateNames {
  readonly counted: ReadonlySet<string>;
  readonly stamped: ReadonlySet<string>;
}

const known = new WeakMap<object, StateNames>();

/** For a prototype, or a plain object with methods. */
export function stateNamesOf(owner: object): StateNames {
  let names = known.get(owner);
  if (names) return names;
  const text = functionsOf(owner).map(textOf).join("\n");
  const matches = (pattern: RegExp): Set<string> => new Set([...text.matchAll(pattern)].map((m) => m[1] ?? m[2]));
  names = { counted: matches(COUNTED), stamped: matches(STAMPED) };
  known.set(owner, names);
  return names;
}

export function isState(key: string, value: unknown, names: readonly StateNames[]): boolean {
  if (LATEST.test(key)) return true;
  return names.some(({ counted, stamped }) => stamped.has(key) || (typeof value === "number" && counted.has(key)));
}

/** Whether a member of a list is one of a pool's connections, or its record of one. */
export function isConnection(value: unknown): boolean {
  if (!isObject(value) || ArrayBuffer.isView(value)) return false;
  const isEmitter = (member: PropertyDescriptor): boolean => member.value instanceof EventEmitter;
  return value instanceof EventEmitter || [...ownMembers(value).values()].some(isEmitter);
}

/** The scopes that hold what a package's function was made from, such as the function that it wraps. */
export function factoryScopes(scopes: readonly Scope[]): Scope[] {
  const end = scopes.findIndex(
    ({ description, object }, depth) =>
      /^(?:Module|Script)$/.test(description) ||
      // A CommonJS module is a function without a name.
      (description === "Closure" && depth === scopes.length - 1) ||
      Reflect.ownKeys(object).length > MOST_FACTORY_VARIABLES,
  );
  return end < 0 ? [...scopes] : scopes.slice(0, end);
}

interface ZodSchema {
  readonly _zod?: { readonly def?: { readonly check?: string; readonly shape?: object }; readonly check?: unknown };
  readonly _def?: { readonly typeName?: string };
  readonly meta?: () => unknown;
}

/** What defines a Zod schema or check. The rest of one is filled in as it is used. */
export function zodDefinition(object: object): unknown[] | undefined {
  if (!Object.hasOwn(object, "_zod") && !Object.hasOwn(object, "_def")) return undefined;
  const schema = object as ZodSchema;
  const definition = schema._zod?.def;
  if (!definition) return schema._def?.typeName?.startsWith("Zod") ? [schema._def] : undefined;
  // `shape` is a getter until it is first read.
  const members = [...ownMembers(definition)].filter(([key]) => key !== "shape" && !String(key).startsWith("_"));
  const rest = Object.defineProperties({}, Object.fromEntries(members));
  return [rest, { ...definition.shape }, definition.check === "custom" && schema._zod.check, schema.meta?.()];
}
