/** Explains why a step that has been cached before finds no results. */
import { plural } from "../../support/text.js";
import type { Label } from "./entries.js";
import type { CacheFile } from "./file.js";

const SHOWN_NAMES = 6;

type Earlier = Pick<Label, "version" | "params" | "parts"> & { readonly entries: number };

/** For a version without entries. `undefined` if no other version of the step has any. */
export function noticeOfChange({ db }: CacheFile, label: Label): string | undefined {
  const sql = `SELECT version, params, parts, entries FROM versions WHERE kind = 'step' AND name = ? AND entries > 0
    ORDER BY address = ? DESC, params = ? DESC, used DESC LIMIT 1`;
  const earlier = db.prepare<Earlier>(sql).get(label.name, label.address, label.params);
  if (!earlier) return undefined;
  const names = changedNames(earlier.parts, label.parts);
  const more = names.length > SHOWN_NAMES ? ` and ${names.length - SHOWN_NAMES} more` : "";
  const changed = names.length > 0 ? names.slice(0, SHOWN_NAMES).join(", ") + more : "what it depends on";
  const notice = `not using ${plural(earlier.entries, "cached result")} of "${label.name}", because ${changed} changed`;
  // What it reads of params() counts whatever its version, so naming that would not bring them back.
  if (earlier.params !== label.params) return notice;
  return `${notice}. To keep using them, write cache: { version: ${JSON.stringify(earlier.version)} }`;
}

/** Names that came or went follow from an edit to some code, and are given only if there is nothing else to say. */
function changedNames(earlierParts: string, laterParts: string): string[] {
  const [earlier, later] = [earlierParts, laterParts].map(
    (text) => new Map(Object.entries(JSON.parse(text) as object)),
  );
  const names = [...new Set([...later.keys(), ...earlier.keys()])].filter(
    (name) => earlier.get(name) !== later.get(name),
  );
  if (names.includes("its version")) return ["its version", ...names.filter((name) => name.startsWith("params()"))];
  const edited = names.filter((name) => earlier.has(name) && later.has(name));
  const chosen = edited.length > 0 ? edited : names;
  // `client.baseURL` says more than `client`.
  return chosen.filter((name) => !names.some((other) => other.startsWith(`${name}.`) && chosen.includes(other)));
}
