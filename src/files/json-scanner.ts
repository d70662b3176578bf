import type { KnownKey } from "./json-keys.js";

/** Deeper values are left to `JSON.parse`, which needs no stack. */
export const MAX_DEPTH = 32;
/** So many digits make an integer that a number holds exactly. */
const EXACT_DIGITS = 15;

const SPACE = 0x20;
const QUOTE = 0x22;
const COMMA = 0x2c;
const MINUS = 0x2d;
const POINT = 0x2e;
const ZERO = 0x30;
const NINE = 0x39;
const COLON = 0x3a;
const OPEN_ARRAY = 0x5b;
const BACKSLASH = 0x5c;
const CLOSE_ARRAY = 0x5d;
const LETTER_F = 0x66;
const LETTER_N = 0x6e;
const LETTER_T = 0x74;
const OPEN_OBJECT = 0x7b;
const CLOSE_OBJECT = 0x7d;

/**
 * Reads the usual lines of JSON: known keys, no escapes, no exponents. `JSON.parse` takes twice as long over those, as
 * it looks up every key and short string in a table of the whole heap. Each method gives `undefined` for anything
 * else, valid or not, and none passes a control character, so none leaves its line.
 */
export class JsonScanner {
  private text = "";
  /** The same as `text`, and then a 0. Indexing this is much faster than `charCodeAt`. */
  private units = new Uint16Array(0);
  private at = 0;

  /** Sets the text whose lines are to be read. */
  load(text: string): void {
    if (this.units.length <= text.length) this.units = new Uint16Array(2 * text.length + 1);
    Buffer.from(this.units.buffer).write(text, "utf16le");
    this.units[text.length] = 0;
    this.text = text;
  }

  /** The value that takes up the line from `start` to `end`. */
  line(start: number, end: number, root: KnownKey): unknown {
    this.at = start;
    const value = this.value(root, 0);
    return this.at === end ? value : undefined;
  }

  private value(owner: KnownKey, depth: number): unknown {
    switch (this.peek()) {
      case QUOTE:
        return this.string();
      case OPEN_OBJECT:
        return depth < MAX_DEPTH && owner.inner ? this.object(owner.inner, depth + 1) : undefined;
      case OPEN_ARRAY:
        return depth < MAX_DEPTH ? this.array(owner, depth + 1) : undefined;
      case LETTER_T:
        return this.word("true", true);
      case LETTER_F:
        return this.word("false", false);
      case LETTER_N:
        return this.word("null", null);
      default:
        return this.number();
    }
  }

  private object(before: KnownKey, depth: number): object | undefined {
    const object: Record<string, unknown> = {};
    this.at++;
    if (this.skip(CLOSE_OBJECT)) return object;
    let key: KnownKey | undefined = before;
    do {
      key = this.skip(QUOTE) ? this.key(key.followers) : undefined;
      if (key === undefined || !this.skip(COLON)) return undefined;
      const value = this.value(key, depth);
      if (value === undefined) return undefined;
      object[key.name] = value;
    } while (this.skip(COMMA));
    return this.skip(CLOSE_OBJECT) ? object : undefined;
  }

  private key(candidates: readonly KnownKey[]): KnownKey | undefined {
    const { units, at } = this;
    for (let index = 0; index < candidates.length; index++) {
      const expected = candidates[index].units;
      const { length } = expected;
      let same = 0;
      while (same < length && units[at + same] === expected[same]) same++;
      if (same < length) continue;
      this.at = at + length;
      return candidates[index];
    }
    return undefined;
  }

  private array(owner: KnownKey, depth: number): unknown[] | undefined {
    const items: unknown[] = [];
    this.at++;
    if (this.skip(CLOSE_ARRAY)) return items;
    do {
      const item = this.value(owner, depth);
      if (item === undefined) return undefined;
      items.push(item);
    } while (this.skip(COMMA));
    return this.skip(CLOSE_ARRAY) ? items : undefined;
  }

  private string(): string | undefined {
    const { units } = this;
    const start = this.at + 1;
    let end = start;
    for (let unit; (unit = units[end]) !== QUOTE; end++) if (unit < SPACE || unit === BACKSLASH) return undefined;
    this.at = end + 1;
    return this.text.substring(start, end);
  }

  private number(): number | bigint | undefined {
    const { units, at: start } = this;
    const first = units[start] === MINUS ? start + 1 : start;
    let end = first;
    let digits = 0;
    let scale = 1;
    for (let unit; (unit = units[end]) >= ZERO && unit <= NINE; end++) digits = digits * 10 + (unit - ZERO);
    if (end === first || (units[first] === ZERO && end > first + 1)) return undefined;
    if (units[end] === POINT) {
      for (let unit; (unit = units[++end]) >= ZERO && unit <= NINE; scale *= 10) digits = digits * 10 + (unit - ZERO);
      if (scale === 1) return undefined;
    }
    this.at = end;
    // Both operands are exact, so the quotient is rounded as the decimal would be.
    if (end - first <= EXACT_DIGITS) return (first > start ? -digits : digits) / scale;
    const text = this.text.substring(start, end);
    return scale === 1 && digits > Number.MAX_SAFE_INTEGER ? BigInt(text) : Number(text);
  }

  private word<Value>(word: string, value: Value): Value | undefined {
    if (!this.text.startsWith(word, this.at)) return undefined;
    this.at += word.length;
    return value;
  }

  /** The next unit that is not a space. */
  private peek(): number {
    let unit;
    while ((unit = this.units[this.at]) === SPACE) this.at++;
    return unit;
  }

  private skip(unit: number): boolean {
    if (this.peek() !== unit) return false;
    this.at++;
    return true;
  }
}
