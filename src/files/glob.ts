import { readdir, type Dirent } from "node:fs";
import { opendir } from "node:fs/promises";
import { isAbsolute, join } from "node:path";
import { BOOLEAN, type Rule } from "../errors/option-rules.js";
import { ioError, systemCode, type FileError } from "../text/file-error.js";
import type { Source, SourceContext, SourceReader } from "../index.js";
import { hashOf, ListedPaths, listReader } from "./many-files.js";
import { checkOptions, invalidArgument, toPath } from "./options.js";

/** Options of {@link glob}. */
export interface GlobOptions {
  /** The folder that patterns start from. The paths found start with it too, so that they can be opened as they are. */
  readonly cwd?: string | URL;
  /** Patterns for files to leave out. */
  readonly ignore?: string | readonly string[];
  /** Lets wildcards match names that start with a dot. */
  readonly dot?: boolean;
}

const PATTERNS: Rule = [
  'text such as "data/*.csv", or an array of such',
  (value) => [value].flat().every((pattern) => typeof pattern === "string" && pattern !== ""),
];
const FOLDER: Rule = ["a path or a file URL", (value) => typeof value === "string" || value instanceof URL];

/** The paths of the files that match any of the patterns, sorted. They are listed once, when reading starts. */
export function glob(patterns: string | readonly string[], options: GlobOptions = {}): Source<string, string> {
  checkOptions("glob", options, { cwd: FOLDER, ignore: PATTERNS, dot: BOOLEAN });
  const [wanted, allows] = PATTERNS;
  if (!allows(patterns)) throw invalidArgument("glob", "its pattern", wanted, patterns);
  return new GlobSource(
    [patterns].flat().map((pattern) => toPath("glob", pattern)),
    options.cwd === undefined ? undefined : toPath("glob", options.cwd),
    options,
  );
}

const NO_FOLDER = new Set<unknown>(["ENOENT", "ENOTDIR"]);

type ListFolder = (
  folder: string,
  options: { withFileTypes: true },
  done: (error: Error | null, entries: Dirent[]) => void,
) => void;

/** The cursor is the last path given out. */
class GlobSource extends ListedPaths<string> {
  constructor(
    private readonly patterns: string[],
    private readonly cwd: string | undefined,
    private readonly options: GlobOptions,
  ) {
    super();
  }

  async open(cursor = "", context?: SourceContext): Promise<SourceReader<string, string>> {
    const paths = await this.list(context);
    return listReader(paths, paths.findLastIndex((path) => path <= cursor) + 1, (index) => paths[index]);
  }

  /** The journal keeps the list, so files may come and go meanwhile. */
  fingerprint(): string {
    return hashOf([JSON.stringify([this.patterns, this.cwd, this.options.ignore, this.options.dot])]);
  }

  /** 0.1.0 kept a hash of the list. */
  override async matches(stored: string): Promise<boolean> {
    return stored === hashOf(await this.find());
  }

  list(context?: SourceContext): Promise<string[]> {
    return context?.remember?.("paths", () => this.find()) ?? this.find();
  }

  private async find(): Promise<string[]> {
    const { cwd = "." } = this;
    const { ignore = [], dot = false } = this.options;
    const absolute = isAbsolute(cwd) || this.patterns.some(isAbsolute);
    const library = await import("tinyglobby");
    try {
      // A mistyped folder would otherwise look like one with no matches.
      await (await opendir(cwd)).close();
    } catch (error) {
      throw ioError("READ_FAILED", cwd, error);
    }
    // The library passes over a folder that it cannot list, and its files would be missing without a word.
    let failure: FileError | undefined;
    const listFolder: ListFolder = (folder, options, done) =>
      readdir(folder, options, (error, entries) => {
        if (error && !NO_FOLDER.has(systemCode(error))) failure ??= ioError("READ_FAILED", folder, error);
        done(error, entries);
      });
    const fs = { readdir: listFolder as typeof readdir };
    const paths = await library.glob(this.patterns, { cwd, ignore, dot, absolute, expandDirectories: false, fs });
    if (failure) throw failure;
    return (absolute || cwd === "." ? paths : paths.map((path) => join(cwd, path))).sort();
  }
}
