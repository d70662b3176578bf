/**
 * The key of an entry: a hash of bytes that are the same for equal values, whatever the order of their keys. Stored
 * caches rely on these bytes: to change them makes every entry miss.
 */
import { encode } from "../../codec/codec.js";
import { isDense } from "../../codec/copy.js";
import { MAX_DEPTH } from "../../codec/wire.js";
import { crypto } from "../../support/digest.js";
import { fingerprintOf, mayNameFile } from "./named-files.js";

const { hash } = crypto();

/** Each value starts with one of these, and then a 32-bit count, or a number's 64 bits. */
const Tag = {
  integer: 0,
  number: 1,
  short: 2,
  utf8: 3,
  utf16: 4,
  constant: 5,
  cycle: 6,
  record: 7,
  bareRecord: 8,
  array: 9,
  map: 10,
  set: 11,
  encoded: 12,
  file: 13,
};
/** `indexOf` gives -1 for `NaN`, which serves as well. */
const CONSTANTS: readonly unknown[] = [undefined, null, false, true, NaN];
const HEAD_BYTES = 9;
/** Below this a loop is quicker than a call into Node. */
const SHORT_STRING = 32;
const KEPT_BYTES = 64 * 1024;

class KeyWriter {
  private bytes = Buffer.allocUnsafeSlow(KEPT_BYTES);
  private view = new DataView(this.bytes.buffer);
  private length = 0;
  private readsFiles = false;
  /** The start of `bytes` at each length, since to make a view costs a tenth of a small key's time. */
  private readonly starts: Uint8Array[] = [];
  private readonly ancestors: object[] = [];
  /** Rows come in runs of one shape, so the last record's keys are kept for each depth. */
  private readonly shapes: ({ keys: string[]; sorted: string[] } | undefined)[] = [];

  get isReusable(): boolean {
    return this.bytes.length === KEPT_BYTES;
  }

  hash(value: unknown, readsFiles: boolean): string {
    this.readsFiles = readsFiles;
    this.length = 0;
    this.write(value);
    const { bytes, length } = this;
    const written = length < 1024 ? (this.starts[length] ??= bytes.subarray(0, length)) : bytes.subarray(0, length);
    return hash("sha256", written, "binary");
  }

  private write(value: unknown): void {
    if (typeof value === "string") {
      if (this.readsFiles && mayNameFile(value)) this.file(value);
      return this.string(value);
    }
    if (typeof value === "number" && !Number.isNaN(value)) {
      if (Object.is(value | 0, value)) return this.head(Tag.integer, value);
      this.head(Tag.number, 0);
      this.view.setFloat64(this.length - 4, value, true);
      this.length += 4;
    } else if (typeof value === "object" && value !== null) {
      const { ancestors } = this;
      const cycle = ancestors.indexOf(value);
      if (cycle >= 0) return this.head(Tag.cycle, cycle);
      if (ancestors.push(value) > MAX_DEPTH) throw new RangeError("nested too deeply");
      this.object(value);
      ancestors.pop();
    } else if (CONSTANTS.includes(value)) this.head(Tag.constant, CONSTANTS.indexOf(value));
    else this.encoded(value);
  }

  private object(value: object): void {
    const prototype: unknown = Object.getPrototypeOf(value);
    if ((prototype === Object.prototype || prototype === null) && Object.getOwnPropertySymbols(value).length === 0) {
      const keys = this.sorted(Object.keys(value));
      this.head(prototype ? Tag.record : Tag.bareRecord, keys.length);
      for (const key of keys) {
        this.string(key);
        this.write((value as Record<string, unknown>)[key]);
      }
    } else if (prototype === Array.prototype && isDense(value as unknown[])) {
      this.list(Tag.array, value as unknown[]);
    } else if ((prototype === Map.prototype || prototype === Set.prototype) && Object.keys(value).length === 0) {
      this.list(prototype === Map.prototype ? Tag.map : Tag.set, [...(value as Set<unknown>)]);
    } else this.encoded(value);
  }

  private list(tag: number, items: readonly unknown[]): void {
    this.head(tag, items.length);
    for (const item of items) this.write(item);
  }

  private file(path: string): void {
    const fingerprint = fingerprintOf(path);
    if (fingerprint === undefined) return;
    this.head(Tag.file, 0);
    this.string(fingerprint);
  }

  private encoded(value: unknown): void {
    const encoded = encode(value);
    this.head(Tag.encoded, encoded.length, encoded.length);
    this.bytes.set(encoded, this.length);
    this.length += encoded.length;
  }

  private string(text: string): void {
    // UTF-8 would make all halves of surrogate pairs alike.
    const tag = text.length < SHORT_STRING ? Tag.short : text.isWellFormed() ? Tag.utf8 : Tag.utf16;
    this.head(tag, text.length, text.length * 3);
    const { bytes } = this;
    let at = this.length;
    if (tag !== Tag.short) at += bytes.write(text, at, tag === Tag.utf8 ? "utf8" : "utf16le");
    else {
      for (let index = 0; index < text.length; index++) {
        const unit = text.charCodeAt(index);
        if (unit >= 0xff) {
          bytes[at++] = 0xff;
          bytes[at++] = unit >> 8;
        }
        bytes[at++] = unit;
      }
    }
    this.length = at;
  }

  /** Also makes room for `more` bytes after it. */
  private head(tag: number, count: number, more = 0): void {
    const needed = this.length + HEAD_BYTES + more;
    if (needed > this.bytes.length) {
      this.bytes = Buffer.concat([this.bytes], Math.max(needed, this.bytes.length * 2));
      this.view = new DataView(this.bytes.buffer, this.bytes.byteOffset);
      this.starts.length = 0;
    }
    this.bytes[this.length] = tag;
    this.view.setInt32(this.length + 1, count, true);
    this.length += 5;
  }

  private sorted(keys: string[]): string[] {
    const last = this.shapes[this.ancestors.length];
    if (last?.keys.length === keys.length && last.keys.every((key, index) => key === keys[index])) return last.sorted;
    return (this.shapes[this.ancestors.length] = { keys, sorted: keys.toSorted() }).sorted;
  }
}

let spare: KeyWriter | undefined;

/**
 * SHA-256, a byte to a character. With `readsFiles`, it covers the files that strings in the value name. Throws a
 * `NotSerializableError`, whose path starts with `root`.
 */
export function keyOf(value: unknown, root: string, readsFiles = false): string {
  // It is taken out while in use, since a getter in the value may call this function again.
  const writer = spare ?? new KeyWriter();
  spare = undefined;
  try {
    const key = writer.hash(value, readsFiles);
    if (writer.isReusable) spare = writer;
    return key;
  } catch (thrown) {
    // The codec says where in the value the fault is.
    encode(value, root);
    throw thrown;
  }
}
