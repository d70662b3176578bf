import { preview } from "../../errors/message.js";
import type { Site } from "../../flow/program.js";
import { copyFields, setField } from "../../support/fields.js";

/** Stands for the value of a flow that a filter ended. */
export const DROPPED = Symbol("dropped");

/** The value that goes on from a site, given what went in and what came out. Throws if `as` would lose the value. */
export function outcomeOf(site: Site, input: unknown, result: unknown): unknown {
  if (site.passesResult) return result;
  if (site.as !== undefined) return withResult(input, site.as, result);
  return result ? input : DROPPED;
}

export function withResult(value: unknown, key: string, result: unknown): object {
  if (typeof value === "object" ? losesItsContent(value) : value !== undefined) {
    throw new TypeError(`as: "${key}" adds a property to an object, but the value is ${preview(value)}`);
  }
  const record = copyFields(value);
  setField(record, key, result);
  return record;
}

/** Whether spreading it would: an array or a map, or an instance that keeps all in private, such as a URL or a Date. */
function losesItsContent(value: object | null): boolean {
  if (value === null) return false;
  const prototype: unknown = Object.getPrototypeOf(value);
  if (prototype === Object.prototype || prototype === null) return false;
  return Symbol.iterator in value || Object.keys(value).length === 0;
}

/** What a step's function gave, as far as that shows in the value that goes on. */
export function resultIn(site: Site, value: unknown): unknown {
  if (site.passesResult) return value;
  return site.as === undefined ? value !== DROPPED : (value as Record<string, unknown>)[site.as];
}
