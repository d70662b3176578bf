/** Gets a sheet's cells from read-excel-file, and undoes what that library changes. It has no hooks for either. */
import { preview } from "../errors/message.js";
import type { SourceContext } from "../index.js";
import { DAY_MS } from "../support/time.js";
import { FileError } from "../text/file-error.js";
import type { BinaryFile } from "./binary-source.js";
import { optionalPeer } from "./optional-peer.js";

/** The value of a cell in a sheet. */
export type SheetValue = string | number | boolean | Date | null;

interface Sheet {
  readonly sheet: string | number;
  readonly data: unknown[][];
}

/** A cell's start tag, up to its type if that is "error"; and up to its style. */
const ERROR_TYPE = /(<(?:\w+:)?c\s(?:[^<>]*\s)?)t\s*=\s*["']e["']/g;
const STYLE = /(<(?:\w+:)?c\s(?:[^<>]*\s)?)s\s*=\s*["']\d+["']/g;

/** The rows of the sheet with that name or number, or else of the main one. */
export async function readCells(
  file: BinaryFile,
  wanted: string | number | undefined,
  log: SourceContext["log"],
): Promise<SheetValue[][]> {
  const library = await optionalPeer("readXlsx()", "read-excel-file", import("read-excel-file/node"));
  // It reads a cell such as `#N/A` as empty, but keeps a formula's text.
  const workbook = await replaceInXml(Buffer.from(await file.slice(0)), ERROR_TYPE, '$1t="str"');
  const { sheet, data } =
    wanted === undefined
      ? mainSheet(file.name, await library.default(workbook, { trim: false }), log)
      : { sheet: wanted, data: await library.readSheet(workbook, wanted, { trim: false }) };
  const rows = data as SheetValue[][];
  if (!rows.some((row) => row.some((value) => value instanceof Date && value.getTime() % DAY_MS !== 0))) return rows;
  // It also rounds times down, so that 10:30 can become 10:29:59.999. With no style, a time is read as it is stored.
  const stored = await library.readSheet(await replaceInXml(workbook, STYLE, "$1"), sheet, { trim: false });
  return rows.map((row, y) => row.map((value, x) => withExactTime(value, stored[y][x])));
}

/** The time that `days` stands for is that of `value` or one millisecond more, so its parity tells which, whatever the epoch. */
function withExactTime(value: SheetValue, days: unknown): SheetValue {
  if (!(value instanceof Date) || typeof days !== "number") return value;
  const time = value.getTime();
  return (Math.round(days * DAY_MS) - time) % 2 === 0 ? value : new Date(time + 1);
}

async function replaceInXml(workbook: Buffer, pattern: RegExp, replacement: string): Promise<Buffer> {
  // The library says what a file is if it is no ZIP archive.
  if (workbook.toString("latin1", 0, 2) !== "PK") return workbook;
  const { unzipSync, zipSync } = await import("fflate");
  const parts = unzipSync(workbook, { filter: ({ name }) => /\.(xml|rels)$/.test(name) });
  let hasChanged = false;
  for (const [name, { buffer, byteOffset, length }] of Object.entries(parts)) {
    const xml = Buffer.from(buffer, byteOffset, length).toString("latin1");
    if (xml.search(pattern) < 0) continue;
    parts[name] = Buffer.from(xml.replace(pattern, replacement), "latin1");
    hasChanged = true;
  }
  return hasChanged ? Buffer.from(zipSync(parts, { level: 0 }).buffer) : workbook;
}

/** The first sheet with values. If a later one has more rows, the first may be only a cover page. */
function mainSheet(file: string, sheets: Sheet[], log: SourceContext["log"]): Sheet {
  const [first, ...others] = sheets.filter(({ data }) => data.length > 0);
  if (others.length === 0) return first ?? { sheet: 1, data: [] };
  const names = others.map(({ sheet }) => preview(sheet)).join(", ");
  if (others.some(({ data }) => data.length > first.data.length)) {
    const problem = `the first sheet is not the longest. Set \`sheet\` to one of ${preview(first.sheet)}, ${names}`;
    throw new FileError("BAD_FORMAT", file, undefined, problem);
  }
  log?.(`${file}: read the sheet ${preview(first.sheet)}, and not ${names}`);
  return first;
}
