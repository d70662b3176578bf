import { rmSync } from "node:fs";
import { WORKING_FILE_SUFFIX } from "../../engine/durable/store.js";
import type { Database } from "./driver.js";
import { checksum } from "./format.js";

/** Deletes the working files of one entry, or of all. Their rows are left to the caller, so a kill leaks nothing. */
export function removeWorkingFiles(db: Database, of: number | "all"): void {
  const query = db.prepare<{ owner: number; path: string; crc: number }>(
    `SELECT * FROM files ${of === "all" ? "" : "WHERE owner = ?"}`,
  );
  for (const { owner, path, crc } of of === "all" ? query.all() : query.all(of)) {
    if (crc !== checksum(owner, path) || !path.endsWith(WORKING_FILE_SUFFIX)) continue;
    try {
      rmSync(path, { force: true });
    } catch {
      // Litter that cannot be removed is no reason to stop a run.
    }
  }
}
