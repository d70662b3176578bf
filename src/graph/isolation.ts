import { isDeepStrictEqual } from "node:util";
import { copy } from "../codec/copy.js";
import { contentsOf, hasChanged, isActive, privateFieldsOf } from "../support/instance-contents.js";
import { type AnyGraph, Graph } from "./graph.js";
import type { Processor } from "./processor.js";

/* What keeps a stream from leaving anything behind in a processor's configuration or fields. */

export type Fields = Record<string, unknown>;

/** A graph whose property values can be changed without changing those of `graph`. */
export function copyValues(graph: AnyGraph): Graph {
  const { vertexColumns, edgeColumns, properties } = graph as Graph;
  if (graph.vertexCount === 0 && Object.values(properties).every(isPrimitive)) return graph as Graph;
  return new Graph({ ...graph, ...copy({ vertexColumns, edgeColumns, properties }) });
}

/** Gives `object` these fields and no others. */
export function setFields(object: object, fields: Fields): void {
  for (const key of Object.keys(object)) if (!Object.hasOwn(fields, key)) Reflect.deleteProperty(object, key);
  for (const key in fields) if ((object as Fields)[key] !== fields[key]) Reflect.set(object, key, fields[key]);
}

/** Two runs of one constructor make different closures, so functions are compared by their text. */
export function isAlike(first: unknown, second: unknown): boolean {
  if (typeof first === "function") return typeof second === "function" && String(first) === String(second);
  return isDeepStrictEqual(first, second);
}

/** Whether a field holds an object that `copy` could only share, such as an instance of the user's own class. */
export function sharesAnObject(fields: Fields, copies: Fields): boolean {
  for (const key in fields) if (!isPrimitive(fields[key]) && fields[key] === copies[key]) return true;
  return false;
}

/** The values of the private fields that have these names. */
export function privateFields(object: object, names: readonly string[]): Fields {
  return names.length === 0 ? {} : Object.fromEntries(privateFieldsOf(object).filter(([name]) => names.includes(name)));
}

/** Gives a function that says whether the fields that `read` gives have changed since, at any depth. */
export function watchFields(read: () => Fields): () => boolean {
  const fields = read();
  const objects = new Set<object>([fields]);
  const contents = new Map<object, unknown[]>();
  for (const object of objects) {
    if (object instanceof Graph || isActive(object)) continue;
    contents.set(object, contentsOf(object));
    for (const value of contents.get(object)!) if (!isPrimitive(value)) objects.add(value as object);
  }
  return () => {
    Object.assign(fields, read());
    return [...contents].some(([object, before]) => hasChanged(object, before));
  };
}

function isPrimitive(value: unknown): boolean {
  return typeof value !== "object" || value === null;
}

interface Traits {
  /** Whether a constructor takes more than the configuration, so that only its caller can make an equal instance. */
  readonly takesArguments: boolean;
  /** The names of its private members, with the `#`. */
  readonly privateNames: readonly string[];
}

/** A constructor, unless it has no parameter or just one that it hands straight to `super`. */
const OWN_ARGUMENTS = /\bconstructor\s*\((?!\)|([.\w$]+)\)\s*\{\s*super\(\1\))/;
const traits = new WeakMap<object, Traits>();

/** What a subclass of `Base` declares. The language shows neither trait, other than in the class's text. */
export function traitsOf(Class: object, Base: typeof Processor): Traits {
  let known = traits.get(Class);
  if (!known) {
    let text = "";
    for (let at = Class; at !== Base; at = Object.getPrototypeOf(at) as object) text += (at as () => void).toString();
    known = {
      takesArguments: OWN_ARGUMENTS.test(text),
      privateNames: text.match(/(?<=this\.)#[\p{ID_Continue}$]+/gu) ?? [],
    };
    traits.set(Class, known);
  }
  return known;
}
