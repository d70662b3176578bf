import { guardFormula } from "../formats/csv-field.js";
import type { ByteEncoder } from "../formats/output-buffer.js";
import { DECLINED, encodeAscii, encodeNumber, encodeText, escapes, type Escapes } from "../formats/text-bytes.js";

const QUOTE = 0x22;
const QUOTED = escapes({ '"': '""' });
/** None of these is a part of a number or a boolean. */
const BARE = new Map([",", ";", "\t", "|"].map((delimiter) => [delimiter, escapes({}, `"\r\n${delimiter}`)]));

/**
 * Writes the usual row straight to UTF-8: a plain object that has the columns in order, or an array, of text, numbers
 * and booleans. There is no such encoder for a lone column or an unusual delimiter, which have rules of their own.
 */
export function csvRowEncoder(
  columns: readonly string[],
  delimiter: string,
  newline: string,
  escapeFormulas: boolean,
): ByteEncoder | undefined {
  const bare = BARE.get(delimiter);
  if (!bare || columns.length < 2) return undefined;
  const separator = delimiter.charCodeAt(0);
  const encode = (row: unknown, bytes: Buffer, start: number): number => {
    let at = start;
    let count = 0;
    if (Array.isArray(row)) {
      for (; count < row.length && at !== DECLINED; count++) {
        if (count > 0) bytes[at++] = separator;
        at = encodeField(row[count], bare, escapeFormulas, bytes, at);
      }
    } else if (typeof row === "object" && row !== null && Object.getPrototypeOf(row) === Object.prototype) {
      for (const key in row) {
        if (key !== columns[count] || at === DECLINED) return DECLINED;
        if (count++ > 0) bytes[at++] = separator;
        at = encodeField((row as Record<string, unknown>)[key], bare, escapeFormulas, bytes, at);
      }
    }
    if (at === DECLINED || count !== columns.length || mayBeBlank(bytes, start, at, separator)) return DECLINED;
    return encodeAscii(newline, bytes, at);
  };
  return { encode };
}

function encodeField(value: unknown, bare: Escapes, escapeFormulas: boolean, bytes: Buffer, at: number): number {
  if (typeof value !== "string") {
    if (typeof value === "number") return encodeNumber(value, bytes, at);
    if (typeof value === "boolean") return encodeAscii(String(value), bytes, at);
    return value === undefined || value === null ? at : DECLINED;
  }
  const text = escapeFormulas ? guardFormula(value) : value;
  let end = encodeText(text, bare, bytes, at);
  const startsWithMark = end > at + 2 && bytes[at] === 0xef && text.startsWith("\ufeff");
  if (end !== DECLINED && !startsWithMark) return end;
  end = encodeText(text, QUOTED, bytes, at + 1);
  if (end === DECLINED) return DECLINED;
  bytes[at] = bytes[end] = QUOTE;
  return end + 1;
}

/** A row of only white space needs quotes. All white space outside ASCII starts with one of the bytes left out here. */
function mayBeBlank(bytes: Buffer, start: number, end: number, separator: number): boolean {
  for (let at = start; at < end; at++) {
    const byte = bytes[at];
    if (
      byte < 0x80 ? byte > 0x20 && byte !== separator : byte > 0xc2 && byte !== 0xef && (byte < 0xe1 || byte > 0xe3)
    ) {
      return false;
    }
  }
  return true;
}
