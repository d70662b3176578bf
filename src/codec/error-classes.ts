import { FlowError } from "../errors/flow-error.js";
import { NotSerializableError } from "./not-serializable.js";

const BUILT_IN = [Error, EvalError, RangeError, ReferenceError, SyntaxError, TypeError, URIError, AggregateError];
const EXPORT_PREFIX = "export ";

const prototypes = new Map<string, object>();
/** The most exact name first. */
const names = new Map<unknown, string[]>();

const selfTesting = new Set<ErrorConstructor>();

function register(name: string, prototype: object): void {
  prototypes.set(name, prototype);
  const known = names.get(prototype) ?? [];
  if (!known.includes(name)) names.set(prototype, [name, ...known]);
}

for (const Class of BUILT_IN) register(Class.name, Class.prototype);
register("FlowError", FlowError.prototype);
register("NotSerializableError", NotSerializableError.prototype);

/**
 * Lets errors keep their class if it is among these exports. Both the sender and the receiver need the call. `file`
 * tells apart the classes that two modules export under one name; on another machine, the name alone has to do.
 */
export function registerErrorClasses(moduleExports: object, file?: string): void {
  for (const [name, value] of errorClassesIn(moduleExports)) {
    const isBuiltIn = names.get(value.prototype)?.[0].startsWith(EXPORT_PREFIX) === false;
    if (isBuiltIn) continue;
    if (hasOwnTest(value)) selfTesting.add(value);
    register(EXPORT_PREFIX + name, value.prototype);
    if (file !== undefined) register(`${EXPORT_PREFIX}${name} of ${file}`, value.prototype);
  }
}

/** Registers a module's classes, from Node's own instance of it. If it cannot be imported, errors keep built-in ones. */
export function importErrorClasses(url: string, file = url): Promise<void> {
  return import(url).then(
    (exports: object) => registerErrorClasses(exports, file),
    () => {},
  );
}

export function errorClassesIn(values: object): [name: string, Class: ErrorConstructor][] {
  const isErrorClass = (value: unknown): boolean =>
    typeof value === "function" &&
    (value.prototype instanceof Error || (hasOwnTest(value) && value.name.endsWith("Error")));
  return Object.entries(values).filter(([, value]) => isErrorClass(value));
}

function hasOwnTest(Class: object): boolean {
  return Object.hasOwn(Class, Symbol.hasInstance);
}

/** Whether the error is of a known class that answers `instanceof` itself, as Zod's do, from a hidden field. */
export function isKnownByFields(error: Error): boolean {
  for (const Class of selfTesting) if (error instanceof Class) return true;
  return false;
}

/** The known classes of an error, nearest first, so that a receiver that lacks one can use the next. */
export function errorClassNames(error: Error): string[] {
  // Node loads DOMException on first use, so it is not registered at start-up.
  if (error instanceof DOMException) return ["DOMException"];
  const known: string[] = [];
  for (let prototype = Reflect.getPrototypeOf(error); prototype; prototype = Reflect.getPrototypeOf(prototype)) {
    known.push(...(names.get(prototype) ?? []));
  }
  return known;
}

export function errorPrototype(classNames: readonly string[]): object {
  if (classNames[0] === "DOMException") return DOMException.prototype;
  return classNames.map((name) => prototypes.get(name)).find(Boolean) ?? Error.prototype;
}
