import { rmSync } from "node:fs";
import { WORKING_FILE_SUFFIX } from "../engine/durable/store.js";
import type { Database } from "./driver.js";
import { checksum } from "./format.js";

/** The working files of collectors whose joins are over. */
export const ORPHANED = "owner NOT IN (SELECT id FROM entries)";

/** Deletes files that the journal answers for. Their rows stay, so that a kill in between leaks nothing. */
export function removeWorkingFiles(db: Database, which: "all" | "orphaned"): void {
  const query = `SELECT owner, path, crc FROM files ${which === "all" ? "" : `WHERE ${ORPHANED}`}`;
  for (const { owner, path, crc } of db.prepare<[], { owner: number; path: string; crc: number }>(query).all()) {
    if (crc !== checksum(owner, path) || !path.endsWith(WORKING_FILE_SUFFIX)) continue;
    try {
      rmSync(path, { force: true });
    } catch {
      // Litter that cannot be removed is no reason to stop a run.
    }
  }
}
