/** An integer with fewer digits is always exact as a number. */
const HUGE_DIGITS = 16;
/** May also match inside a string. */
const LONG_NUMBER = /(?:^|[\s,:[])-?\d{16}/;
/** An escape, a quote mark or a number. A pattern for a whole string would overflow on its escapes. */
const TOKEN = /\\.|"|-?\d[\d.eE+-]*|NaN|-?Infinity/g;
const INTEGER = /^-?\d+$/;
const NOT_FINITE = /NaN|Infinity/;

type Holder = Record<string | number, unknown>;

/**
 * `JSON.parse`, except that an integer which a number would round, such as a 64-bit id, becomes a BigInt, and that
 * Python's bare `NaN` and `Infinity` are numbers.
 */
export function parseJson(text: string): unknown {
  let value: unknown;
  try {
    value = JSON.parse(text);
    if (!hasLongDigits(text) || !LONG_NUMBER.test(text)) return value;
  } catch (error) {
    if (!NOT_FINITE.test(text)) throw error;
    // The stand-in has the same length, so an error still gives the right position.
    value = JSON.parse(replaceInexact(text, (token) => " 0".padEnd(token.length)));
  }
  // Node 20 does not show a reviver the digits, so they pass through a second parse as strings.
  const root = { value };
  restoreNumbers(root, { value: JSON.parse(replaceInexact(text, (token) => `"${token}"`)) });
  return root.value;
}

/** Whether there are 16 digits in a row. It looks back from every sixteenth character, and so skips most. */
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

/** Replaces the numbers that `JSON.parse` would round or refuse. */
function replaceInexact(json: string, replace: (token: string) => string): string {
  let inString = false;
  return json.replace(TOKEN, (token) => {
    if (token === '"') inString = !inString;
    if (inString) return token;
    const huge = token.length >= HUGE_DIGITS && INTEGER.test(token) && !Number.isSafeInteger(Number(token));
    return huge || NOT_FINITE.test(token) ? replace(token) : token;
  });
}

/** Where `rounded` has a number and `quoted` a string, puts the exact value in `rounded`. Depth costs no stack. */
function restoreNumbers(rounded: Holder, quoted: Holder): void {
  for (let pending = [[rounded, quoted]], pair; (pair = pending.pop());) {
    const [target, source] = pair;
    for (const key of Array.isArray(target) ? target.keys() : Object.keys(target)) {
      const [value, digits] = [target[key], source[key]];
      if (typeof value === "object" && value !== null) pending.push([value as Holder, digits as Holder]);
      else if (typeof value === "number" && typeof digits === "string")
        target[key] = INTEGER.test(digits) ? BigInt(digits) : Number(digits);
    }
  }
}
