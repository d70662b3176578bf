import { preview } from "../../errors/message.js";
import { isMissing } from "../../text/table-columns.js";
import type { Graph } from "../graph.js";
import { CODE } from "./cells.js";
import { parseNumber } from "./values.js";

/** Characters that NFKC would change: accents and Hangul letters stored apart, as on macOS, and full-width ASCII. */
const RESPELLING = /[\u1100-\u11ff\uff01-\uff5e\p{Mark}]/u;

/** What is wrong with an id that is more likely a slip than a vertex, if `graph` has one. */
export function suspectId(graph: Graph): string | undefined {
  const texts: string[] = [];
  const { ids } = graph.structure;
  for (let vertex = 0, id; vertex < ids.length; vertex++) if (typeof (id = ids[vertex]) === "string") texts.push(id);
  const plain = (id: string): string => id.normalize("NFKC");
  const isNoNumber = (id: string): boolean => isMissing(id) || Math.abs(parseNumber(id) ?? 0) === Infinity;
  const isWhole = (id: string): boolean => !CODE.test(plain(id)) && Number.isSafeInteger(parseNumber(plain(id)));
  if (texts.length < graph.vertexCount && texts.every((id) => isNoNumber(id) || isWhole(id))) {
    const missing = texts.find(isNoNumber);
    if (missing !== undefined) return `the id ${preview(missing)} stands among numbers for a value that is missing`;
    // A column that was saved as floats gives `7.0`.
    const respelled = texts.find((id) => graph.has(Number(plain(id))));
    if (respelled !== undefined) return `the id ${preview(respelled)} is also spelled as a plain number`;
  }
  const twin = texts.find((id) => RESPELLING.test(id) && plain(id) !== id && graph.has(plain(id)));
  return twin && `the id ${preview(twin)} is also spelled ${preview(plain(twin))}, with other Unicode characters`;
}
