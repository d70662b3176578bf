import { existsSync, readdirSync, statSync, type Dirent } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { isGzip } from "../text/gzip.js";

/** What a rename leaves as it was, or `null` if there is no such file. */
export function identityOf(path: string): string | null {
  try {
    const { ino, size, mtimeNs } = statSync(path, { bigint: true });
    return `${ino} ${size} ${mtimeNs}`;
  } catch {
    return null;
  }
}

/**
 * Finds files that were moved after a run listed them. A step that moves its file to `done/` can be killed before its
 * row is committed, and the resumed run must then read that row again.
 */
export class MovedFiles {
  private readonly folders = new Map<string, Map<string | null, string>>();

  constructor(private readonly identities: ReadonlyMap<string, string | null>) {}

  /** Where the file is now, if that is near where it was. */
  locate(path: string): string {
    const identity = this.identities.get(path);
    if (!identity || existsSync(path)) return path;
    for (const folder of foldersNear(dirname(path))) {
      const found = this.filesIn(folder).get(identity);
      // The name says how a file is read.
      if (found && isGzip(found) === isGzip(path)) return found;
    }
    return path;
  }

  private filesIn(folder: string): Map<string | null, string> {
    if (!this.folders.has(folder)) {
      const paths = entriesOf(folder, (entry) => entry.isFile());
      this.folders.set(folder, new Map(paths.map((path) => [identityOf(path), path])));
    }
    return this.folders.get(folder)!;
  }
}

/** A folder and its parent, each with two levels below it. */
function* foldersNear(folder: string): Generator<string> {
  const below = (parent: string): string[] => entriesOf(parent, (entry) => entry.isDirectory());
  for (const top of [resolve(folder), resolve(folder, "..")]) {
    const children = below(top);
    yield* [top, ...children];
    for (const child of children) yield* below(child);
  }
}

function entriesOf(folder: string, isWanted: (entry: Dirent) => boolean): string[] {
  try {
    return readdirSync(folder, { withFileTypes: true })
      .filter(isWanted)
      .map(({ name }) => join(folder, name));
  } catch {
    return [];
  }
}
