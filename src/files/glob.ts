import { createHash } from "node:crypto";
import { opendir } from "node:fs/promises";
import { isAbsolute, join } from "node:path";
import { ioError } from "../formats/file-error.js";
import { Source, type SourceReader } from "../index.js";
import { checkNames, invalidOption, toPath } from "./options.js";

/** Options of {@link glob}. */
export interface GlobOptions {
  /** The folder that patterns start from. The paths found start with it too, so that they can be opened as they are. */
  readonly cwd?: string | URL;
  /** Patterns for files to leave out. */
  readonly ignore?: string | readonly string[];
  /** Lets wildcards match names that start with a dot. */
  readonly dot?: boolean;
  /** Gives absolute paths, which is the default if a pattern is absolute. */
  readonly absolute?: boolean;
}

/** The paths of the files that match any of the patterns, sorted. They are listed once, when reading starts. */
export function glob(patterns: string | readonly string[], options: GlobOptions = {}): Source<string, string> {
  checkNames("glob", options, ["cwd", "ignore", "dot", "absolute"]);
  const list = [patterns].flat();
  if (!list.every((pattern) => typeof pattern === "string" && pattern !== "")) {
    throw invalidOption("glob", "its pattern", 'text such as "data/*.csv", or an array of such', patterns);
  }
  return new GlobSource(list, options.cwd === undefined ? undefined : toPath("glob", options.cwd), options);
}

const BATCH_SIZE = 1024;

/** The cursor is the last path given out. */
class GlobSource extends Source<string, string> {
  constructor(
    private readonly patterns: string[],
    private readonly cwd: string | undefined,
    private readonly options: GlobOptions,
  ) {
    super();
  }

  async open(cursor = ""): Promise<SourceReader<string, string>> {
    const paths = await this.list();
    let done = paths.findLastIndex((path) => path <= cursor) + 1;
    return {
      read() {
        const items = paths.slice(done, done + BATCH_SIZE);
        done += items.length;
        return items.length > 0 ? { items, cursorAfter: (index) => items[index] } : undefined;
      },
      progress: () => ({ done, total: paths.length }),
      close() {},
    };
  }

  async fingerprint(): Promise<string> {
    return createHash("sha256")
      .update((await this.list()).join("\0"))
      .digest("base64url");
  }

  private async list(): Promise<string[]> {
    const { cwd = "." } = this;
    const { ignore = [], dot = false, absolute = this.patterns.some(isAbsolute) } = this.options;
    const { glob: find } = await import("tinyglobby");
    try {
      // A mistyped folder would otherwise look like one with no matches.
      await (await opendir(cwd)).close();
    } catch (error) {
      throw ioError("READ_FAILED", cwd, error);
    }
    const paths = await find(this.patterns, { cwd, ignore, dot, absolute, expandDirectories: false });
    return paths.map((path) => (isAbsolute(path) ? path : join(cwd, path))).sort();
  }
}
