/** Sets a field, whatever accessors the target's class has; so also one named `__proto__`. */
export function defineField(target: object, key: PropertyKey, value: unknown, enumerable = true): void {
  Object.defineProperty(target, key, { value, enumerable, writable: true, configurable: true });
}

/**
 * `{ ...record }`, for a copy that may gain fields. On Node 20 each field that is added to a bare spread makes a hidden
 * class of its own, which costs 400 ns, and slows all code that then reads the object.
 */
export function copyFields(record: unknown): Record<string, unknown> {
  return { __proto__: Object.prototype, ...(record as object) };
}

/** Gives a plain object a field of its own, even one named `__proto__`. */
export function setField(record: object, key: string, value: unknown): void {
  if (key === "__proto__") defineField(record, key, value);
  else (record as Record<string, unknown>)[key] = value;
}
