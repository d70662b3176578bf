import type { Properties } from "../columns.js";

const TOKEN = /(?<!\\)(?:'((?:[^'\\]|\\.)*)'|"(?:[^"\\]|\\.)*")|np\.\w+\(([^()]*)\)|True|False|None|inf|[()]/g;
const JSON_WORDS: Record<string, string> = {
  True: "true",
  False: "false",
  None: "null",
  inf: "1e999",
  "(": "[",
  ")": "]",
};

/** Reads the `{'weight': 4}` with which networkx ends each line of an edge list. `undefined` if it is anything fancier. */
export function parsePythonDict(text: string): Properties | undefined {
  const json = text.replace(TOKEN, (token, quoted?: string, numpyScalar?: string) => {
    if (quoted === undefined) return numpyScalar ?? JSON_WORDS[token] ?? token;
    return `"${quoted.replace(/\\.|"/g, (mark) => (mark === '"' ? '\\"' : mark === "\\'" ? "'" : mark))}"`;
  });
  try {
    return JSON.parse(json) as Properties;
  } catch {
    return undefined;
  }
}
