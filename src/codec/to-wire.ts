import { isNativeError } from "node:util/types";
import { MessagePort } from "node:worker_threads";
import { messageOf } from "../errors/message.js";
import { addedKeys, binaryKind, bytesOf, isShared, type Binary } from "./binary.js";
import { isDense } from "./copy.js";
import { errorClassNames, isKnownByFields } from "./error-classes.js";
import { errorFields } from "./error-fields.js";
import { NotSerializableError } from "./not-serializable.js";
import { describeRefused, Refusal, segmentFor } from "./refusal.js";
import { typeOf } from "./types.js";
import { Visits } from "./visits.js";
import { MARK, MAX_DEPTH, MIN_TRANSFER_BYTES, Tag, type Cargo, type Wire } from "./wire.js";

type Fields = Record<string, unknown>;

/** A record with more keys is a dictionary, and msgpackr would learn a shape that never comes again. */
const MAX_SHAPE_KEYS = 256;
/** No store takes more, and copying it first would take seconds and gigabytes. */
export const MAX_STORED_BYTES = 500e6;
export const TOO_LARGE_ADVICE = `The most is ${MAX_STORED_BYTES / 1e6} MB: write it to a file, and pass the path.`;
/** The rough encoded size of a number or a key. */
const SLOT_BYTES = 8;

/** Rewrites values as wire trees. Each is a snapshot that shares nothing with its value or with another tree. */
export class WireWriter {
  /** Roughly how many bytes the trees so far will take. */
  size = 0;
  /** How many plain objects they hold. */
  records = 0;
  private readonly visits = new Visits();
  /** Registered values whose data is being written: the receiver cannot refer to one before it has all of that. */
  private readonly unfinished: object[] = [];
  private readonly plainKeys: string[] = [];
  private tagged = false;
  private lenient = false;

  /** With `cargo` the trees are for a thread; without, for storage. */
  constructor(
    private readonly cargo?: Cargo,
    /** For trees that are packed at once: they refer to a value's bytes, and are no snapshot of them. */
    private readonly borrowsBytes = false,
  ) {}

  /** Throws a `NotSerializableError`, whose path starts with `root`, and then leaves the cargo as it was. */
  write(value: unknown, root: string): Wire {
    this.size += SLOT_BYTES;
    if (typeof value === "number" && value !== 0) return value;
    const { cargo } = this;
    const attached = cargo?.attached.length ?? 0;
    const transferred = cargo?.transfer.length ?? 0;
    try {
      this.tagged = false;
      const tree = this.node(value, 0);
      return this.tagged ? [MARK, tree] : tree;
    } catch (thrown) {
      cargo?.attached.splice(attached);
      cargo?.transfer.splice(transferred);
      const { path, what, advice } = Refusal.at(root, thrown);
      throw new NotSerializableError(path, what, advice);
    } finally {
      this.visits.clear();
    }
  }

  /** Never throws: what `write` would refuse becomes a short description. */
  writeLeniently(thrown: unknown): Wire {
    this.lenient = true;
    try {
      return this.write(thrown, "error");
    } catch (refusal) {
      return this.write(new Error(`What was thrown cannot be read: ${messageOf(refusal)}`), "error");
    } finally {
      this.lenient = false;
    }
  }

  private tag(tag: number, ...parts: unknown[]): unknown[] {
    this.tagged = true;
    return [MARK, tag, ...parts];
  }

  private node(value: unknown, depth: number): Wire {
    switch (typeof value) {
      case "string":
        this.size += value.length;
        return value.isWellFormed() ? value : this.tag(Tag.utf16, Buffer.from(value, "utf16le"));
      case "number":
        return Object.is(value, -0) ? this.tag(Tag.negativeZero) : value;
      case "boolean":
      case "undefined":
        return value;
      case "bigint":
        return this.tag(Tag.bigint, value.toString());
      case "object":
        return value === null ? null : this.object(value, depth + 1);
      default:
        return this.refuse(value);
    }
  }

  private refuse(value: unknown, refusal?: Refusal): Wire {
    if (!this.lenient) throw refusal ?? Refusal.of(value);
    return describeRefused(value).toWellFormed();
  }

  /** A refused object may be written as a string, which references cannot count, so its number is taken back. */
  private refuseVisited(value: object, refusal?: Refusal): Wire {
    this.visits.forgetLast();
    return this.refuse(value, refusal);
  }

  private object(value: object, depth: number): Wire {
    const known = this.visits.visit(value);
    if (known !== -1) {
      if (!this.unfinished.includes(value)) return this.tag(Tag.reference, known);
      return this.refuse(value, new Refusal("a reference to the object that holds it", "Remove the cycle."));
    }
    if (depth > MAX_DEPTH) {
      const advice = "Keep long chains in an array.";
      return this.refuseVisited(value, new Refusal(`nested more than ${MAX_DEPTH} levels deep`, advice));
    }
    const prototype = Object.getPrototypeOf(value) as object | null;
    if (prototype === Object.prototype || prototype === null) return this.record(value as Fields, prototype, depth);
    if (prototype === Array.prototype) return this.array(value as unknown[], depth);
    const kind = binaryKind(prototype);
    if (kind !== undefined) return this.binary(value as Binary, kind, depth);
    return this.builtIn(value, prototype, depth) ?? this.instance(value, depth);
  }

  private record(value: Fields, prototype: object | null, depth: number): Wire {
    const symbols = Object.getOwnPropertySymbols(value);
    for (const symbol of symbols) {
      if (this.lenient || !Object.prototype.propertyIsEnumerable.call(value, symbol)) continue;
      throw new Refusal(`an object with the key ${symbol.toString()}`, "Use string keys.");
    }
    const keys = Object.keys(value);
    if (prototype === null) return this.pairs(this.tag(Tag.nullPrototypeRecord), value, keys, depth);
    if ((this.lenient && symbols.length > 0) || keys.length > MAX_SHAPE_KEYS || !this.arePlain(keys))
      return this.pairs(this.tag(Tag.record), value, keys, depth);
    this.size += keys.length * SLOT_BYTES;
    this.records++;
    // Cloning a shape, and reading it with `for…in`, spares a lookup by name for each field.
    let tree: Fields;
    try {
      tree = { ...value };
    } catch {
      // A getter threw, and this finds out which.
      return this.pairs(this.tag(Tag.record), value, keys, depth);
    }
    for (const key in tree) {
      if (!Object.prototype.hasOwnProperty.call(tree, key)) continue;
      const field = tree[key];
      try {
        const node = this.node(field, depth);
        if (node !== field) tree[key] = node;
      } catch (thrown) {
        throw Refusal.at(segmentFor(key), thrown);
      }
    }
    return tree;
  }

  /** Records mostly come in runs of one shape, and keys are interned, so comparing them is cheaper than checking. */
  private arePlain(keys: readonly string[]): boolean {
    const known = this.plainKeys;
    for (let index = 0; index < keys.length; index++) {
      if (index < known.length && keys[index] === known[index]) continue;
      if (!isPlainKey(keys[index])) return false;
      known[index] = keys[index];
    }
    return true;
  }

  private pairs(tree: unknown[], value: object, keys: readonly string[], depth: number): Wire {
    this.size += keys.length * SLOT_BYTES;
    for (const key of keys) {
      try {
        tree.push(this.node(key, depth), this.node((value as Fields)[key], depth));
      } catch (thrown) {
        throw Refusal.at(segmentFor(key), thrown);
      }
    }
    return tree;
  }

  private array(value: unknown[], depth: number): Wire {
    if (!isDense(value)) return this.pairs(this.tag(Tag.sparseArray, value.length), value, Object.keys(value), depth);
    this.size += value.length * SLOT_BYTES;
    const tree = value.slice();
    let index = 0;
    try {
      for (; index < tree.length; index++) {
        // Storing every member back would make V8 box an array's doubles.
        const node = this.node(tree[index], depth);
        if (node !== tree[index]) tree[index] = node;
      }
    } catch (thrown) {
      throw Refusal.at(`[${index}]`, thrown);
    }
    return tree;
  }

  private binary(value: Binary, kind: number, depth: number): Wire {
    if (!this.cargo && value.byteLength > MAX_STORED_BYTES) {
      return this.refuseVisited(
        value,
        new Refusal(`${Math.ceil(value.byteLength / 1e6)} MB of bytes`, TOO_LARGE_ADVICE),
      );
    }
    return this.pairs(this.bytes(value, kind), value, addedKeys(value), depth);
  }

  private bytes(value: Binary, kind: number): unknown[] {
    const { cargo } = this;
    const bytes = bytesOf(value);
    const shared = isShared(value);
    if (cargo && shared) return this.tag(Tag.attachedBinary, kind, cargo.attached.push(bytes) - 1);
    this.size += bytes.length;
    if (!cargo || bytes.length < MIN_TRANSFER_BYTES) {
      return this.tag(shared ? Tag.sharedBinary : Tag.binary, kind, this.borrowsBytes ? bytes : Buffer.from(bytes));
    }
    const own = new Uint8Array(bytes);
    cargo.transfer.push(own.buffer);
    return this.tag(Tag.attachedBinary, kind, cargo.attached.push(own) - 1);
  }

  private builtIn(value: object, prototype: object, depth: number): Wire {
    if (!BUILT_IN_PROTOTYPES.includes(prototype)) return undefined;
    const [extra] = Object.keys(value);
    if (extra !== undefined && !this.lenient) {
      throw Refusal.at(segmentFor(extra), new Refusal("a property added to a built-in object", "Keep it beside it."));
    }
    if (value instanceof Date) return this.tag(Tag.date, value.getTime());
    if (value instanceof RegExp) return this.tag(Tag.regExp, this.node(value.source, 0), value.flags, value.lastIndex);
    const isMap = value instanceof Map;
    const tree = this.tag(isMap ? Tag.map : Tag.set);
    let position = 0;
    for (const [key, member] of (value as Map<unknown, unknown>).entries()) {
      let isKey = true;
      try {
        tree.push(this.node(key, depth));
        isKey = false;
        if (isMap) tree.push(this.node(member, depth));
      } catch (thrown) {
        const list = isMap && isKey ? "keys" : "values";
        const isNamed = !isKey && (typeof key === "string" || typeof key === "number");
        throw Refusal.at(isNamed ? `.get(${JSON.stringify(key)})` : `.${list}()[${position}]`, thrown);
      }
      position++;
    }
    this.size += tree.length * SLOT_BYTES;
    return tree;
  }

  private instance(value: object, depth: number): Wire {
    const { cargo } = this;
    if (value instanceof Error || isNativeError(value)) return this.error(value, depth);
    if (cargo && !cargo.refusesPorts && value instanceof MessagePort && !this.lenient) {
      cargo.transfer.push(value);
      return this.tag(Tag.attached, cargo.attached.push(value) - 1);
    }
    const type = typeOf(value);
    if (!type) return this.refuseVisited(value);
    let data: unknown;
    try {
      data = type.toData(value, cargo ? "thread" : "stored");
    } catch (thrown) {
      return this.refuseVisited(value, new Refusal(`a ${type.name}`, messageOf(thrown)));
    }
    this.unfinished.push(value);
    try {
      return this.tag(Tag.registered, type.name, this.node(data, depth));
    } finally {
      this.unfinished.pop();
    }
  }

  private error(error: Error, depth: number): Wire {
    const tree = this.tag(Tag.error, errorClassNames(error));
    const { lenient } = this;
    for (const { key, value, enumerable } of errorFields(error)) {
      // Libraries hide their machinery in fields that are not enumerable. It is no reason to refuse the error.
      this.lenient = lenient || !(enumerable || key === "cause" || key === "errors");
      try {
        const isBrand = !enumerable && key.startsWith("_") && isKnownByFields(error) && isOfOwnClass(value);
        tree.push(this.node(key, depth), this.node(isBrand ? { ...(value as object) } : value, depth), enumerable);
      } catch (thrown) {
        throw Refusal.at(segmentFor(key), thrown);
      } finally {
        this.lenient = lenient;
      }
    }
    // Some libraries' `isInstance` looks for a flag under a `Symbol.for`.
    for (const symbol of Object.getOwnPropertySymbols(error)) {
      const name = Symbol.keyFor(symbol);
      if (name !== undefined && Object.getOwnPropertyDescriptor(error, symbol)!.value === true)
        tree.push(this.tag(Tag.symbol, name.toWellFormed()), true, false);
    }
    return tree;
  }
}

const BUILT_IN_PROTOTYPES: readonly object[] = [Date.prototype, Map.prototype, Set.prototype, RegExp.prototype];

/** Unlike an array, a Date or an error, it has no built-in kind. */
function isOfOwnClass(value: unknown): boolean {
  return Object.prototype.toString.call(value) === "[object Object]";
}

/** msgpackr renames `__proto__`, and looks at the other two to learn what an object is. */
function isPlainKey(key: string): boolean {
  return key !== "__proto__" && key !== "constructor" && key !== "hasOwnProperty" && key.isWellFormed();
}
