/** Finds the error classes that a flow's functions name, whether or not any module exports them. */
import { errorClassesIn, registerErrorClasses } from "../../codec/error-classes.js";
import type { Program } from "../../flow/program.js";
import type { AnyFunction } from "../../support/debug-session.js";
import { orUndefined } from "../../support/or-undefined.js";

/** A name, with any properties after it. */
const REFERENCE = /(?<![\w$.])[\w$]+(?:\.[\w$]+)*/g;
/** The search follows calls to other functions, and must not wander through a whole library. */
const MAX_HELPERS = 50;

const shared = new WeakMap<Program, Promise<void>>();

/**
 * Lets errors keep the classes that the flow tests them for, as in `retry.when`. The coordinator and its workers each
 * call this, and name a class by the path that leads to it, so that they agree. `file` tells apart alike flows
 * of two modules.
 */
export function shareTestedClasses(program: Program, file: string | undefined): Promise<void> {
  if (!shared.has(program)) {
    const isWhen = (fn: AnyFunction): boolean =>
      program.sites.some((site) => site.behaviour?.options.retry?.when === fn);
    const testers = functionsOf(program).filter((fn) => isWhen(fn) || String(fn).includes("instanceof"));
    shared.set(
      program,
      classesNamedBy(testers, program.fingerprint).then((classes) => registerErrorClasses(classes, file)),
    );
  }
  return shared.get(program)!;
}

export function functionsOf({ sites }: Program): AnyFunction[] {
  const holders = sites.flatMap(({ arrow, behaviour }) => [
    arrow,
    arrow.children,
    arrow.options,
    behaviour,
    behaviour?.options.retry,
  ]);
  const values = holders.flatMap((holder): unknown[] => Object.values(holder ?? {}));
  return [...new Set(values)].filter((value): value is AnyFunction => typeof value === "function");
}

/** By the path that leads to each, which starts with `prefix`. */
export async function classesNamedBy(roots: AnyFunction[], prefix = ""): Promise<Record<string, ErrorConstructor>> {
  if (roots.length === 0 || !process.features.inspector) return {};
  const session = new (await import("../../support/debug-session.js")).DebugSession();
  const paths = new Map(roots.map((fn, position) => [fn, `${prefix} ${position}`]));
  const named: Record<string, unknown> = {};
  try {
    for (const [fn, path] of paths) {
      const scopes = session.scopesOf(fn).map(({ object }) => object);
      for (const reference of new Set(String(fn).match(REFERENCE))) {
        const names = reference.split(".");
        let value: unknown = scopes.find((scope) => Object.hasOwn(scope, names[0]));
        for (const name of names) if (!isList(value)) value = member(value, name);
        for (const [key, each] of functionsIn(value)) {
          const name = `${path} ${reference}${key}`;
          named[name] = each;
          const isNewHelper = !paths.has(each) && !String(each).startsWith("class");
          if (isNewHelper && paths.size < roots.length + MAX_HELPERS) paths.set(each, name);
        }
      }
    }
  } finally {
    session.close();
  }
  return Object.fromEntries(errorClassesIn(named));
}

const isList = (value: unknown): value is Iterable<unknown> => Array.isArray(value) || value instanceof Set;

/** A function, or those at the start of a list such as `RETRYABLE`, with the position of each. */
function functionsIn(value: unknown): [key: string, fn: AnyFunction][] {
  if (!isList(value)) return typeof value === "function" ? [["", value as AnyFunction]] : [];
  const found: [string, AnyFunction][] = [];
  for (const each of value) {
    if (typeof each !== "function") break;
    found.push([`[${found.length}]`, each as AnyFunction]);
  }
  return found;
}

/** Calls a getter only if its name could be a class's, as in what CommonJS exports. */
function member(holder: unknown, name: string): unknown {
  return orUndefined((): unknown =>
    /^[A-Z]/.test(name) ? Reflect.get(holder!, name) : Object.getOwnPropertyDescriptor(holder, name)?.value,
  );
}
