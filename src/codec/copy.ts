import { copyFields, defineField } from "../support/fields.js";
import { addedKeys, binaryFrom, binaryKind, bytesOf, isShared, type Binary } from "./binary.js";
import { blankError, errorFields } from "./error-fields.js";
import { Visits } from "./visits.js";

type Fields = Record<string, unknown>;

/**
 * A deep copy of the codec's own types, with cycles and shared references kept. Anything else is shared with the
 * original: class instances, functions and shared memory. `onShared` hears of each such object. Depth costs no stack.
 */
export function copy<T>(value: T, onShared?: (object: object) => void): T {
  if (typeof value !== "object" || value === null) return value;
  if (Object.getPrototypeOf(value) !== Object.prototype)
    return new Copier(onShared).copy(value, shallowCopy(value)) as T;
  // A flat record, the usual case, needs no bookkeeping.
  const record = copyFields(value);
  for (const key in record) {
    const field = record[key];
    if (typeof field === "object" && field !== null) return new Copier(onShared).copy(value, record) as T;
  }
  return record as T;
}

/** Makes a shallow copy of each object when it is met, and later points that copy's members at their own copies. */
class Copier {
  private readonly visits = new Visits();
  private readonly copies: object[] = [];

  constructor(private readonly onShared: ((object: object) => void) | undefined) {}

  copy(root: object, rootCopy: object): object {
    const { visits, copies } = this;
    visits.visit(root);
    copies.push(rootCopy);
    for (let next = 0; next < copies.length; next++) {
      if (copies[next] === visits.objects[next]) this.onShared?.(copies[next]);
      else this.deepen(visits.objects[next], copies[next]);
    }
    return rootCopy;
  }

  private member(value: unknown): unknown {
    if (typeof value !== "object" || value === null) return value;
    const known = this.visits.visit(value);
    if (known !== -1) return this.copies[known];
    const shallow = shallowCopy(value);
    this.copies.push(shallow);
    return shallow;
  }

  private deepen(original: object, target: object): void {
    const prototype: unknown = Object.getPrototypeOf(target);
    if (prototype === Object.prototype || prototype === null) {
      const record = target as Fields;
      for (const key in record) {
        const field = record[key];
        if (typeof field === "object" && Object.hasOwn(record, key)) record[key] = this.member(field);
      }
    } else if (Array.isArray(target)) {
      this.deepenArray(original as unknown[], target);
    } else if (target instanceof Error) {
      for (const { key, value, enumerable } of errorFields(original as Error)) {
        defineField(target, key, this.member(value), enumerable);
      }
      for (const key of Object.getOwnPropertySymbols(original)) {
        Object.defineProperty(target, key, Object.getOwnPropertyDescriptor(original, key)!);
      }
    } else if (binaryKind(prototype) !== undefined) {
      this.copyProperties(original, target, addedKeys(original as Binary));
    } else {
      if (target instanceof Map) {
        for (const [key, value] of original as typeof target) target.set(this.member(key), this.member(value));
      } else if (target instanceof Set) {
        for (const value of original as typeof target) target.add(this.member(value));
      }
      this.copyProperties(original, target);
    }
  }

  private deepenArray(original: unknown[], target: unknown[]): void {
    if (!isDense(original)) {
      addHoles(target, original.length);
      return this.copyProperties(original, target);
    }
    for (let index = 0; index < original.length; index++) target.push(this.member(original[index]));
  }

  private copyProperties(original: object, target: object, keys = Object.keys(original)): void {
    for (const key of keys) defineField(target, key, this.member((original as Fields)[key]));
  }
}

/** Whether an array has no holes and no named properties. Counting values avoids a string for each index. */
export function isDense(array: readonly unknown[]): boolean {
  if (Object.values(array).length !== array.length) return false;
  for (let index = 0; index < array.length; index++) if (array[index] === undefined && !(index in array)) return false;
  return true;
}

/** Gives an empty array that length. Setting `length` would allocate every slot, up to 256 MB of them. */
export function addHoles(array: unknown[], length: number): unknown[] {
  array[length - 1] = undefined;
  Reflect.deleteProperty(array, length - 1);
  return array;
}

/** Containers other than records come back empty. What is to be shared comes back itself. */
function shallowCopy(value: object): object {
  const prototype = Object.getPrototypeOf(value) as object | null;
  if (prototype === Object.prototype) return copyFields(value);
  if (prototype === Array.prototype) return [];
  if (prototype === null) return Object.assign(Object.create(null) as object, value);
  if (prototype === Date.prototype) return new Date((value as Date).getTime());
  if (prototype === Map.prototype) return new Map();
  if (prototype === Set.prototype) return new Set();
  if (prototype === RegExp.prototype) {
    return Object.assign(new RegExp(value as RegExp), { lastIndex: (value as RegExp).lastIndex });
  }
  if (value instanceof Error) return blankError(prototype);
  const kind = binaryKind(prototype);
  return kind === undefined || isShared(value as Binary) ? value : binaryFrom(kind, bytesOf(value as Binary));
}
