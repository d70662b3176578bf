import { simplify } from "../text/json-text.js";
import type { ByteEncoder } from "../text/output-buffer.js";
import { DECLINED, encodeAscii, encodeNumber, encodeText, escapes, LONG_TEXT } from "../text/text-bytes.js";

/** Deeper values are left to the general writer, which is the one that notices a cycle. */
const MAX_DEPTH = 32;
/** Past these, keys are data, such as ids, and remembering them gains nothing. */
const MAX_KEYS = 2048;
const MAX_KEY_LENGTH = 256;
const NEWLINE = 0x0a;
const QUOTE = 0x22;
const COMMA = 0x2c;
const COLON = 0x3a;
const OPEN_ARRAY = 0x5b;
const CLOSE_ARRAY = 0x5d;
const OPEN_OBJECT = 0x7b;
const CLOSE_OBJECT = 0x7d;
/** The rarer escapes are left to the general writer. */
const ESCAPES = escapes(
  { '"': '\\"', "\\": "\\\\", "\n": "\\n", "\r": "\\r", "\t": "\\t" },
  String.fromCharCode(...Array(0x20).keys()),
);

/** A key with its quotes and colon, ready to be copied four bytes at a time. */
class EncodedKey {
  readonly words: number[] = [];
  readonly length: number;
  /** The key that was written after this one last time, in any object. */
  next: EncodedKey | undefined = undefined;

  constructor(readonly name: string) {
    const bytes = Buffer.from(`${JSON.stringify(name)}:\0\0\0`);
    this.length = bytes.length - 3;
    for (let at = 0; at < this.length; at += 4) this.words.push(bytes.readInt32LE(at));
  }
}

/** Writes the usual values of one file as lines of JSON, straight to UTF-8. */
export class JsonLineEncoder implements ByteEncoder {
  private readonly keys = new Map<string, EncodedKey>();
  private lastKey = new EncodedKey("");
  private bytes: Buffer = Buffer.alloc(0);
  private view: DataView = new DataView(this.bytes.buffer);

  encode(value: unknown, bytes: Buffer, start: number): number {
    if (bytes !== this.bytes) this.view = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
    this.bytes = bytes;
    const end = this.value(value, start, 0);
    if (end === DECLINED) return DECLINED;
    bytes[end] = NEWLINE;
    return end + 1;
  }

  private value(value: unknown, at: number, depth: number): number {
    const { bytes } = this;
    if (typeof value === "string") return this.string(value, at);
    if (at >= bytes.length) return DECLINED;
    if (typeof value === "number") {
      return Math.abs(value) <= Number.MAX_SAFE_INTEGER ? encodeNumber(value, bytes, at) : DECLINED;
    }
    if (typeof value === "boolean" || typeof value === "bigint" || value === null) {
      return encodeAscii(`${value}`, bytes, at);
    }
    if (typeof value !== "object" || depth > MAX_DEPTH) return DECLINED;
    if (Array.isArray(value)) return this.array(value, at, depth + 1);
    if (Object.getPrototypeOf(value) !== Object.prototype) return this.instance(value, at, depth + 1);
    return this.object(value as Record<string, unknown>, at, depth + 1);
  }

  private instance(instance: object, at: number, depth: number): number {
    let plain;
    try {
      plain = simplify(instance, "");
    } catch {
      // The general writer says where the value is.
      return DECLINED;
    }
    return this.value(plain === instance ? { ...instance } : plain, at, depth);
  }

  private array(array: unknown[], at: number, depth: number): number {
    const { bytes } = this;
    bytes[at++] = OPEN_ARRAY;
    for (let index = 0; index < array.length; index++) {
      if (index > 0) bytes[at++] = COMMA;
      at = this.value(array[index], at, depth);
      if (at === DECLINED) return DECLINED;
    }
    bytes[at] = CLOSE_ARRAY;
    return at + 1;
  }

  private object(object: Record<string, unknown>, at: number, depth: number): number {
    const { bytes } = this;
    bytes[at++] = OPEN_OBJECT;
    const first = at;
    for (const key in object) {
      const value = object[key];
      if (value === undefined) continue;
      if (at > first) bytes[at++] = COMMA;
      at = this.key(key, at);
      if (at === DECLINED) return DECLINED;
      at = typeof value === "string" ? this.string(value, at) : this.value(value, at, depth);
      if (at === DECLINED) return DECLINED;
    }
    bytes[at] = CLOSE_OBJECT;
    return at + 1;
  }

  private key(name: string, at: number): number {
    let key = this.lastKey.next;
    if (key === undefined || key.name !== name) key = this.lastKey.next = this.keys.get(name) ?? this.remember(name);
    if (key === undefined) return this.rareKey(name, at);
    this.lastKey = key;
    const { words, length } = key;
    if (at + length + 3 > this.bytes.length) return DECLINED;
    for (let index = 0; index < words.length; index++) this.view.setInt32(at + 4 * index, words[index], true);
    return at + length;
  }

  private remember(name: string): EncodedKey | undefined {
    if (this.keys.size < MAX_KEYS && name.length <= MAX_KEY_LENGTH) this.keys.set(name, new EncodedKey(name));
    return this.keys.get(name);
  }

  private rareKey(name: string, at: number): number {
    const end = this.string(name, at);
    if (end === DECLINED) return DECLINED;
    this.bytes[end] = COLON;
    return end + 1;
  }

  private string(text: string, at: number): number {
    const { bytes } = this;
    if (text.length >= LONG_TEXT) {
      // An escape takes at most six bytes.
      return at + 6 * text.length + 2 > bytes.length ? DECLINED : at + bytes.write(JSON.stringify(text), at);
    }
    const end = encodeText(text, ESCAPES, bytes, at + 1);
    if (end === DECLINED) return DECLINED;
    bytes[at] = bytes[end] = QUOTE;
    return end + 1;
  }
}
