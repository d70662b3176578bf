// Values straight to UTF-8, which for short ones takes half the time of making a string and encoding that. A byte past
// the end of a buffer is dropped without harm, so callers need to check for room only at the end.

/** Returned in place of an offset: the value needs the general writer, or does not fit. */
export const DECLINED = -1;

/** What a format does with each ASCII character. */
export interface Escapes {
  /** 0 to copy it, {@link DECLINED}, or the two bytes that stand for it. */
  readonly table: Int16Array;
  /** Finds a character that is not to be copied. */
  readonly pattern: RegExp;
}

/** From this length, two native calls beat a loop. */
export const LONG_TEXT = 96;
const MINUS = 0x2d;
const POINT = 0x2e;
const ZERO = 0x30;
const FRACTION_DIGITS = 6;
const FRACTION_SCALE = 10 ** FRACTION_DIGITS;

/** `replaced` maps a character to the two that stand for it. Text with one of `declined` is not written. */
export function escapes(replaced: Readonly<Record<string, string>>, declined = ""): Escapes {
  const table = new Int16Array(0x80);
  for (const character of declined) table[character.charCodeAt(0)] = DECLINED;
  for (const [character, pair] of Object.entries(replaced)) {
    table[character.charCodeAt(0)] = Buffer.from(pair).readInt16LE();
  }
  const special = [...table.keys()].filter((code) => table[code] !== 0);
  const pattern = new RegExp(`[${special.map((code) => `\\x${code.toString(16).padStart(2, "0")}`).join("")}]`);
  return { table, pattern };
}

/** Writes text from `at`, and returns where it ends. Declines half of a surrogate pair. */
export function encodeText(text: string, { table, pattern }: Escapes, bytes: Buffer, at: number): number {
  const { length } = text;
  if (at + 3 * length > bytes.length) return DECLINED;
  if (length >= LONG_TEXT && !pattern.test(text)) return text.isWellFormed() ? at + bytes.write(text, at) : DECLINED;
  // This loop is small enough for V8 to inline, and is all that most text needs.
  for (let index = 0; index < length; index++) {
    const code = text.charCodeAt(index);
    if (code >= 0x80 || table[code] !== 0) return encodeRest(text, index, table, bytes, at + index);
    bytes[at + index] = code;
  }
  return at + length;
}

function encodeRest(text: string, from: number, table: Int16Array, bytes: Buffer, at: number): number {
  for (let index = from; index < text.length; index++) {
    const code = text.charCodeAt(index);
    if (code < 0x80) {
      const escape = table[code];
      if (escape === 0) {
        bytes[at++] = code;
      } else {
        if (escape === DECLINED) return DECLINED;
        bytes[at++] = escape;
        bytes[at++] = escape >> 8;
      }
    } else if (code < 0x800) {
      bytes[at++] = 0xc0 | (code >> 6);
      bytes[at++] = 0x80 | (code & 0x3f);
    } else if (code < 0xd800 || code > 0xdfff) {
      bytes[at++] = 0xe0 | (code >> 12);
      bytes[at++] = 0x80 | ((code >> 6) & 0x3f);
      bytes[at++] = 0x80 | (code & 0x3f);
    } else {
      const point = text.codePointAt(index++)!;
      if (point < 0x10000) return DECLINED;
      bytes[at++] = 0xf0 | (point >> 18);
      bytes[at++] = 0x80 | ((point >> 12) & 0x3f);
      bytes[at++] = 0x80 | ((point >> 6) & 0x3f);
      bytes[at++] = 0x80 | (point & 0x3f);
    }
  }
  return at;
}

export function encodeAscii(text: string, bytes: Buffer, at: number): number {
  for (let index = 0; index < text.length; index++) bytes[at++] = text.charCodeAt(index);
  return at;
}

/** Writes what `String(value)` gives. Making that string costs far more than the digits of a count or a price. */
export function encodeNumber(value: number, bytes: Buffer, at: number): number {
  const size = Math.abs(value);
  const whole = Math.floor(size);
  let fraction = Math.round((size - whole) * FRACTION_SCALE);
  // No two decimals of up to 15 digits are the same number, so one that gives this number is its shortest form.
  const short =
    size === whole ? size < 1e15 : size < 1e9 && (whole * FRACTION_SCALE + fraction) / FRACTION_SCALE === size;
  // Unlike `String`, `JSON.stringify` does not keep its result in a cache of long-lived strings.
  if (!short) return encodeAscii(Number.isFinite(value) ? JSON.stringify(value) : String(value), bytes, at);
  if (value < 0) bytes[at++] = MINUS;
  if (whole < 1e9) {
    at = encodeDigits(whole, 1, bytes, at);
  } else {
    const billions = Math.floor(whole / 1e9);
    at = encodeDigits(whole - billions * 1e9, 9, bytes, encodeDigits(billions, 1, bytes, at));
  }
  if (size === whole) return at;
  let width = FRACTION_DIGITS;
  for (fraction |= 0; fraction % 10 === 0; width--) fraction = (fraction / 10) | 0;
  bytes[at] = POINT;
  return encodeDigits(fraction, width, bytes, at + 1);
}

/** Writes an integer below a billion, with zeros before it up to `width`. */
function encodeDigits(integer: number, width: number, bytes: Buffer, at: number): number {
  let rest = integer | 0;
  let count = 1;
  for (let power = 10; power <= rest; power *= 10) count++;
  const end = at + Math.max(count, width);
  for (let index = end - 1; index >= at; index--) {
    const tens = (rest / 10) | 0;
    bytes[index] = ZERO + rest - tens * 10;
    rest = tens;
  }
  return end;
}
