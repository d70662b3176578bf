/** Lists and prunes a cache file. Runs may be using it meanwhile. */
import { deleteBlocks, Entries, type Label } from "./entries.js";
import { CacheFile, explain } from "./file.js";

/** One version of a step, or the keys that a `distinct` remembers. */
export interface StoredVersion extends Omit<Label, "parts"> {
  readonly id: number;
  readonly entries: number;
  readonly bytes: number;
  /** False once a later run has used another version at the same address. */
  readonly isCurrent: boolean;
}

/** Which results to delete: those that meet all the conditions. Remembered keys are never among them. */
export interface Pruning {
  readonly step?: string;
  readonly onlyOld?: boolean;
  readonly olderThanMs?: number;
}

/** By name, and newest first. */
export function listVersions(path: string): StoredVersion[] {
  return withFile(path, versionsIn);
}

/** Returns the number of results that it deleted. */
export function prune(path: string, { step, onlyOld, olderThanMs }: Pruning): number {
  return withFile(path, (file) => {
    const before = olderThanMs === undefined ? Infinity : Date.now() - olderThanMs;
    const isChosen = ({ kind, name, isCurrent }: StoredVersion): boolean =>
      kind === "step" && (step ?? name) === name && !(onlyOld && isCurrent);
    let count = 0;
    for (const version of versionsIn(file).filter(isChosen)) {
      count += file.transaction(() => pruneVersion(file, version, before));
    }
    if (count > 0) file.db.exec("VACUUM; PRAGMA wal_checkpoint(TRUNCATE)");
    return count;
  });
}

function pruneVersion(file: CacheFile, version: StoredVersion, before: number): number {
  const { db } = file;
  const count = deleteBlocks(file, version.id, "time < ?", before);
  if (count === 0) return 0;
  db.prepare("DELETE FROM pages WHERE version = ?").run(version.id);
  db.prepare("DELETE FROM versions WHERE id = ? AND entries = 0").run(version.id);
  db.prepare("UPDATE versions SET indexed = 0 WHERE id = ?").run(version.id);
  new Entries(file, { ...version, parts: "" }).saveIndex();
  return count;
}

function versionsIn({ db }: CacheFile): StoredVersion[] {
  const sql = `SELECT id, kind, name, version, params, address, used, entries, bytes,
      first_value(version) OVER (PARTITION BY kind, name, address ORDER BY used DESC) AS latest,
      max(used) OVER (PARTITION BY kind, name, address) AS lastUsed
    FROM versions WHERE entries > 0 ORDER BY name, used DESC`;
  const rows = db.prepare<Omit<StoredVersion, "isCurrent"> & { latest: string; lastUsed: number }>(sql).all();
  return rows.map(({ latest, lastUsed, ...row }) => ({
    ...row,
    isCurrent: row.version === latest || row.used === lastUsed,
  }));
}

function withFile<Result>(path: string, action: (file: CacheFile) => Result): Result {
  const file = new CacheFile(path);
  try {
    return action(file);
  } catch (thrown) {
    throw explain(path, thrown);
  } finally {
    file.db.close();
  }
}
