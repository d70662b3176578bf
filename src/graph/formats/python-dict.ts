import { parseJson } from "../../text/json-exact.js";
import type { Properties } from "../columns.js";

/** An escape, a quote mark, or one of the words and marks that JSON spells another way. */
const TOKEN = /\\(?:x[\da-f]{2}|U[\da-f]{8}|.)|['"]|np\.\w+\(([^()'"\\]*)\)|True|False|None|inf|nan|,?\)|\(/g;
/** Translating takes many times the memory of the text. */
const LONGEST = 2 ** 20;
const JSON_WORDS: Partial<Record<string, string>> = {
  True: "true",
  False: "false",
  None: "null",
  inf: "1e999",
  nan: "NaN",
  "(": "[",
  ")": "]",
  ",)": "]",
};

/** What a token inside a Python string is inside a JSON string. */
function inString(token: string): string {
  if (token === '"') return '\\"';
  if (token === "\\'") return "'";
  if (!/^\\[xU]./.test(token)) return token;
  return JSON.stringify(String.fromCodePoint(parseInt(token.slice(2), 16))).slice(1, -1);
}

/** Reads the `{'weight': 4}` with which networkx ends each line of an edge list. `undefined` if it is anything fancier. */
export function parsePythonDict(text: string): Properties | undefined {
  if (text.length > LONGEST) return undefined;
  let openQuote: string | undefined;
  const translate = (token: string, numpyScalar: string | undefined): string => {
    if (token === openQuote || (openQuote === undefined && (token === "'" || token === '"'))) {
      openQuote = openQuote === undefined ? token : undefined;
      return '"';
    }
    if (openQuote !== undefined) return inString(token);
    return JSON_WORDS[numpyScalar ?? token] ?? numpyScalar ?? token;
  };
  try {
    return parseJson(text.replace(TOKEN, translate)) as Properties;
  } catch {
    return undefined;
  }
}
