/** No integer with fewer digits is past the safe range. */
const HUGE_DIGITS = 16;
/** May also match inside a string. */
const LONG_NUMBER = /(?:^|[\s,:[])-?\d{16}/;
/** An escape, a quote mark or a number. A pattern for a whole string would overflow on its escapes. */
const TOKEN = /\\.|"|-?\d[\d.eE+-]*/g;
const INTEGER = /^-?\d+$/;

type Holder = Record<string | number, unknown>;

/** `JSON.parse`, except that an integer which a number would round, such as a 64-bit id, becomes a BigInt. */
export function parseJson(text: string): unknown {
  const value: unknown = JSON.parse(text);
  if (!hasLongDigits(text) || !LONG_NUMBER.test(text)) return value;
  // Node 20 does not show a reviver the digits, so they pass through a second parse as strings.
  const root = { value };
  restoreIntegers(root, { value: JSON.parse(quoteHugeIntegers(text)) });
  return root.value;
}

/** Looks backwards from every sixteenth character, so most are never looked at. */
function hasLongDigits(text: string): boolean {
  for (let end = HUGE_DIGITS - 1; end < text.length;) {
    let at = end;
    for (let code; (code = text.charCodeAt(at)) >= 0x30 && code <= 0x39; at--) {
      if (end - at === HUGE_DIGITS - 1) return true;
    }
    end = at + HUGE_DIGITS;
  }
  return false;
}

function quoteHugeIntegers(json: string): string {
  const parts: string[] = [];
  let copied = 0;
  let inString = false;
  for (const { 0: token, index } of json.matchAll(TOKEN)) {
    if (token === '"') inString = !inString;
    if (inString || token.length < HUGE_DIGITS || !INTEGER.test(token) || Number.isSafeInteger(Number(token))) continue;
    parts.push(json.slice(copied, index), token);
    copied = index + token.length;
  }
  parts.push(json.slice(copied));
  return parts.join('"');
}

/** Where `rounded` has a number and `quoted` a string, puts the BigInt in `rounded`. Depth costs no stack. */
function restoreIntegers(rounded: Holder, quoted: Holder): void {
  for (let pending = [[rounded, quoted]], pair; (pair = pending.pop());) {
    const [target, source] = pair;
    for (const key of Array.isArray(target) ? target.keys() : Object.keys(target)) {
      const [value, digits] = [target[key], source[key]];
      if (typeof value === "object" && value !== null) pending.push([value as Holder, digits as Holder]);
      else if (typeof value === "number" && typeof digits === "string") target[key] = BigInt(digits);
    }
  }
}
