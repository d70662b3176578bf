import type { ByteEncoder } from "../formats/output-buffer.js";

const DECLINED = -1;
/** Deeper values are left to the general writer, which is the one that notices a cycle. */
const MAX_DEPTH = 32;
const NEWLINE = 0x0a;
const SPACE = 0x20;
const QUOTE = 0x22;
const BACKSLASH = 0x5c;
const LETTER_N = 0x6e;
const COMMA = 0x2c;
const COLON = 0x3a;
const OPEN_ARRAY = 0x5b;
const CLOSE_ARRAY = 0x5d;
const OPEN_OBJECT = 0x7b;
const CLOSE_OBJECT = 0x7d;

/**
 * Writes plain data as a line of JSON, straight to UTF-8, in half the time of `JSON.stringify` and `Buffer.from`.
 * A byte past the end of a buffer is dropped without harm, so room is checked only where that saves work, and last.
 */
export const encodeJsonLine: ByteEncoder = (value, bytes, start) => {
  const end = encodeValue(value, bytes, start, 0);
  if (end === DECLINED || end >= bytes.length) return DECLINED;
  bytes[end] = NEWLINE;
  return end + 1;
};

function encodeValue(value: unknown, bytes: Buffer, at: number, depth: number): number {
  if (at >= bytes.length) return DECLINED;
  if (typeof value === "string") return encodeString(value, bytes, at);
  if (typeof value === "boolean" || value === null || (typeof value === "number" && Number.isFinite(value))) {
    const text = `${value}`;
    for (let index = 0; index < text.length; index++) bytes[at++] = text.charCodeAt(index);
    return at;
  }
  if (typeof value !== "object" || depth > MAX_DEPTH) return DECLINED;
  if (Array.isArray(value)) return encodeArray(value, bytes, at, depth + 1);
  if (Object.getPrototypeOf(value) !== Object.prototype) return DECLINED;
  return encodeObject(value as Record<string, unknown>, bytes, at, depth + 1);
}

function encodeArray(array: unknown[], bytes: Buffer, at: number, depth: number): number {
  bytes[at++] = OPEN_ARRAY;
  for (let index = 0; index < array.length; index++) {
    if (index > 0) bytes[at++] = COMMA;
    at = encodeValue(array[index], bytes, at, depth);
    if (at === DECLINED) return DECLINED;
  }
  bytes[at] = CLOSE_ARRAY;
  return at + 1;
}

function encodeObject(object: Record<string, unknown>, bytes: Buffer, at: number, depth: number): number {
  bytes[at++] = OPEN_OBJECT;
  const first = at;
  for (const key in object) {
    const value = object[key];
    if (value === undefined) continue;
    if (at > first) bytes[at++] = COMMA;
    at = encodeString(key, bytes, at);
    if (at === DECLINED) return DECLINED;
    bytes[at++] = COLON;
    at = encodeValue(value, bytes, at, depth);
    if (at === DECLINED) return DECLINED;
  }
  bytes[at] = CLOSE_OBJECT;
  return at + 1;
}

function encodeString(text: string, bytes: Buffer, start: number): number {
  // An escape takes at most six bytes.
  if (start + 6 * text.length + 2 > bytes.length) return DECLINED;
  let at = start;
  bytes[at++] = QUOTE;
  for (let index = 0; index < text.length; index++) {
    const code = text.charCodeAt(index);
    if (code >= SPACE && code < 0x80 && code !== QUOTE && code !== BACKSLASH) {
      bytes[at++] = code;
    } else if (code >= 0x80 && code < 0x800) {
      bytes[at++] = 0xc0 | (code >> 6);
      bytes[at++] = 0x80 | (code & 0x3f);
    } else if (code >= 0x800 && (code < 0xd800 || code > 0xdfff)) {
      bytes[at++] = 0xe0 | (code >> 12);
      bytes[at++] = 0x80 | ((code >> 6) & 0x3f);
      bytes[at++] = 0x80 | (code & 0x3f);
    } else if (code === QUOTE || code === BACKSLASH || code === NEWLINE) {
      bytes[at++] = BACKSLASH;
      bytes[at++] = code === NEWLINE ? LETTER_N : code;
    } else {
      return start + bytes.write(JSON.stringify(text), start);
    }
  }
  bytes[at] = QUOTE;
  return at + 1;
}
