/** Names a vertex. A number and its plain spelling, such as `7` and `"7"`, name the same one; `"007"` is another. */
export type Id = string | number;

const MINUS = 0x2d;
const ZERO = 0x30;

export function isId(value: unknown): value is Id {
  return typeof value === "string" || Number.isFinite(value);
}

/** The number that `text` spells, if that is a safe integer which prints as `text` again; otherwise `text`. */
export function idFromText(text: string): Id {
  const start = text.charCodeAt(0) === MINUS ? 1 : 0;
  if (text.length === start || (text.charCodeAt(start) === ZERO && text.length > 1)) return text;
  let number = 0;
  for (let at = start; at < text.length; at++) {
    const digit = text.charCodeAt(at) - ZERO;
    if (digit < 0 || digit > 9) return text;
    number = number * 10 + digit;
  }
  if (number > Number.MAX_SAFE_INTEGER) return text;
  return start === 0 ? number : -number;
}

/** One value for all spellings of an id. */
export function keyOf(id: Id): Id {
  if (typeof id === "string") return idFromText(id);
  return Number.isSafeInteger(id) ? id : String(id);
}

/** Orders ids: numbers by value, however they are spelled, then text by code unit. */
export function compareIds(first: Id, second: Id): number {
  const a = typeof first === "string" ? idFromText(first) : first;
  const b = typeof second === "string" ? idFromText(second) : second;
  if (typeof a !== typeof b) return typeof a === "number" ? -1 : 1;
  return a < b ? -1 : a > b ? 1 : 0;
}
