/** A package may read any file whose name it is given, so for a step that uses one, such a file counts with its name. */
import { readFileSync, statSync } from "node:fs";
import { crypto } from "../../support/digest.js";

const EXTENSION = /\.[a-z]\w{0,11}$/i;
/** A URL, or a share on Windows, where a look at a name from an input would log in to that host. */
const REMOTE = /:\/\/|^[\\/]{2}/;
const LONGEST_PATH = 1024;
/** Reading a larger file would hold up every other flow. */
const MOST_BYTES_READ = 64 * 1024 * 1024;
/** To open and close a database would drop the locks that this process has on it. */
const DATABASE = /\.(?:\w*db|db3|sqlite3?)$/i;

/** A file's times may not show a change that comes this soon after the last one. */
const CLOCK_GRAIN_MS = 2000;
const MAX_KEPT_HASHES = 256;

/** By what `stat` says of each file, since every input may name the same large one. */
const hashes = new Map<string, string>();

export function mayNameFile(text: string): boolean {
  return text.length <= LONGEST_PATH && EXTENSION.test(text) && !REMOTE.test(text);
}

/** Changes when the file does. It is `undefined` if there is no such file. */
export function fingerprintOf(path: string): string | undefined {
  try {
    const stats = statSync(path, { throwIfNoEntry: false });
    if (!stats?.isFile()) return undefined;
    if (stats.size > MOST_BYTES_READ || DATABASE.test(path)) return `${stats.size} ${stats.mtimeMs}`;
    const stamp = `${stats.ino} ${stats.size} ${stats.mtimeMs} ${stats.ctimeMs} ${path}`;
    const isSettled = Date.now() - stats.ctimeMs > CLOCK_GRAIN_MS;
    const hash = hashes.get(stamp) ?? crypto().hash("sha256", readFileSync(path));
    if (hashes.size === MAX_KEPT_HASHES) hashes.clear();
    if (isSettled) hashes.set(stamp, hash);
    return hash;
  } catch {
    // It is no path, or one that the package cannot read either.
    return undefined;
  }
}
