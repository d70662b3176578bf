import { crypto } from "../support/digest.js";

/** A string or a number in valid JSON. Escapes are masked first: a pattern that loops over them would overflow. */
const TOKEN = /"[^"]*"|-?\d[\d.eE+-]*/g;
const ESCAPE = /\\./g;
const INTEGER = /^-?\d+$/;

/** `JSON.parse`, except that an integer which a number would round, such as a 64-bit id, becomes a BigInt. */
export function parseJson(text: string): unknown {
  const value: unknown = JSON.parse(text);
  return hasHugeNumber(value) ? parseExactly(text) : value;
}

function hasHugeNumber(value: unknown): boolean {
  if (typeof value === "number") return Math.abs(value) > Number.MAX_SAFE_INTEGER;
  if (typeof value !== "object" || value === null) return false;
  if (Array.isArray(value)) return value.some(hasHugeNumber);
  for (const key in value) if (hasHugeNumber((value as Record<string, unknown>)[key])) return true;
  return false;
}

/** Node 20 does not show a reviver the digits, so they pass through the parser inside marked strings. */
function parseExactly(text: string): unknown {
  const mark = crypto().randomUUID();
  let marked = "";
  let copied = 0;
  for (const { 0: token, index } of text.replace(ESCAPE, "__").matchAll(TOKEN)) {
    if (!INTEGER.test(token) || Number.isSafeInteger(Number(token))) continue;
    marked += `${text.slice(copied, index)}"${mark}${token}"`;
    copied = index + token.length;
  }
  return JSON.parse(marked + text.slice(copied), (_key, value: unknown) =>
    typeof value === "string" && value.startsWith(mark) ? BigInt(value.slice(mark.length)) : value,
  );
}
