import { numberText, simplify, toJson, Unwritable, type JsonStyle } from "../../text/json-text.js";
import { GraphError } from "../errors.js";

/** The property under which files keep a vertex's `type`, for which no format has a place of its own. */
export const TYPE_KEY = "vertexType";
/** The XML instruction that holds, as JSON, those properties of a graph for which GEXF has no place. */
export const PROPERTIES_INSTRUCTION = "millrace-properties";
/** How deep the elements of an XML file may be nested. A value that is written may have half as many levels. */
export const MAX_DEPTH = 200;

const DECIMAL = /^[+-]?(?:\d+(?:\.\d*)?|\.\d+)(?:e[+-]?\d+)?$/i;
const NOT_FINITE = /^(?:([+-]?)inf(?:inity)?|nan)$/i;
const INTEGER = /^[+-]?\d+$/;

/** A number as Java, Python or JavaScript prints it. Unlike `Number`, it takes neither `""` nor `0x10`. */
export function parseNumber(text: string): number | undefined {
  if (DECIMAL.test(text)) return Number(text);
  const match = NOT_FINITE.exec(text);
  if (!match) return undefined;
  return match[1] === undefined ? NaN : Number(`${match[1]}Infinity`);
}

/** Like {@link parseNumber}, but an integer too large for a number to hold exactly becomes a BigInt. */
export function parseExactNumber(text: string): number | bigint | undefined {
  const number = parseNumber(text);
  return Number.isSafeInteger(number) || !INTEGER.test(text) ? number : BigInt(text);
}

export function parseBoolean(text: string): boolean | undefined {
  const word = text.toLowerCase();
  return word === "true" ? true : word === "false" ? false : undefined;
}

/** JavaScript and Python both round 1e999 to infinity. No JSON stands for NaN, so it is written as Python does. */
const JSON_STYLE: JsonStyle = {
  maxDepth: MAX_DEPTH / 2,
  notFinite: (value) => (Number.isNaN(value) ? "NaN" : value > 0 ? "1e999" : "-1e999"),
};

/** A property's value for a format that has only text. `undefined` if it is not set. */
export function valueText(value: unknown): string | undefined {
  if (value === undefined || value === null) return undefined;
  if (typeof value === "string") return value;
  if (typeof value === "number") return numberText(value);
  const plain = typeof value === "object" ? writable(() => simplify(value, "property")) : value;
  return typeof plain === "string" ? plain : jsonText(plain);
}

/** JSON in which a number stays a number, so that a property keeps its type. JSON Lines, by contrast, quotes infinities. */
export function jsonText(value: unknown): string {
  return writable(() => toJson(value, "property", JSON_STYLE));
}

function writable<Result>(convert: () => Result): Result {
  try {
    return convert();
  } catch (cause) {
    if (!(cause instanceof Unwritable)) throw cause;
    throw new GraphError("INVALID_PROPERTY", `A property cannot be written to a file: ${cause.message}`, { cause });
  }
}
