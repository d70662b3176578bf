import { withoutStack } from "../errors/without-stack.js";

export interface ErrorField {
  readonly key: string;
  readonly value: unknown;
  readonly enumerable: boolean;
}

/**
 * What an error shows of itself: its own properties, its name and message, and the getters of its class. A rebuilt
 * error has no private state for those getters to read, so it holds their values instead.
 */
export function errorFields(error: Error): ErrorField[] {
  const keys = new Set([...Object.getOwnPropertyNames(error), "name", "message"]);
  for (let owner = Reflect.getPrototypeOf(error); owner; owner = Reflect.getPrototypeOf(owner)) {
    for (const [key, descriptor] of Object.entries(Object.getOwnPropertyDescriptors(owner))) {
      if (descriptor.get && key !== "__proto__" && key !== "constructor") keys.add(key);
    }
  }
  const fields: ErrorField[] = [];
  for (const key of keys) {
    try {
      const enumerable = Object.prototype.propertyIsEnumerable.call(error, key);
      fields.push({ key, value: Reflect.get(error, key), enumerable });
    } catch {
      // A getter that throws has no value to keep.
    }
  }
  return fields;
}

/** A real error with this prototype and no fields. The class's constructor, whose arguments are unknown, is not run. */
export function blankError(prototype: object): Error {
  const error = withoutStack(() => new Error());
  delete error.stack;
  return Object.setPrototypeOf(error, prototype) as Error;
}
