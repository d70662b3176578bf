import { crypto } from "../support/digest.js";
import { Source, type SourceContext, type SourceParts, type SourceReader } from "../index.js";
import { identityOf, MovedFiles } from "./moved-files.js";
import { toPath } from "./options.js";

/** A path or a file URL, an array of them, or a source of them such as a `glob`. */
export type Paths = string | URL | readonly (string | URL)[] | Source<string | URL>;

const BATCH_SIZE = 1024;

/** The items of one file, or of several, one after another. `read` must open nothing until its source is read. */
export function manyFiles<Item>(caller: string, paths: Paths, read: (path: string) => Source<Item>): Source<Item> {
  const readOne = (path: string | URL): Source<Item> => read(toPath(caller, path));
  if (paths instanceof Source) return new ManyFiles(paths, readOne);
  if (!Array.isArray(paths)) return readOne(paths as string | URL);
  return new ManyFiles(new PathList(paths.map((path: string | URL) => toPath(caller, path))), readOne);
}

/** A pass over a list. `cursorAt` gives the cursor after the path at an index. */
export function listReader<Cursor>(
  paths: readonly string[],
  done: number,
  cursorAt: (index: number) => Cursor,
): SourceReader<string, Cursor> {
  return {
    read() {
      const start = done;
      const items = paths.slice(start, start + BATCH_SIZE);
      done += items.length;
      return items.length > 0 ? { items, cursorAfter: (index) => cursorAt(start + index) } : undefined;
    },
    progress: () => ({ done, total: paths.length }),
    close() {},
  };
}

export function hashOf(texts: readonly string[]): string {
  return crypto().createHash("sha256").update(texts.join("\0")).digest("base64url");
}

/** Paths that are all known before the first is read. */
export abstract class ListedPaths<Cursor> extends Source<string, Cursor> {
  abstract list(context?: SourceContext): Promise<readonly string[]> | readonly string[];
}

class PathList extends ListedPaths<number> {
  constructor(private readonly paths: readonly string[]) {
    super();
  }

  list(): readonly string[] {
    return this.paths;
  }

  open(done = 0): SourceReader<string, number> {
    return listReader(this.paths, done, (index) => index + 1);
  }

  fingerprint(): string | undefined {
    return this.paths.includes("-") ? undefined : hashOf(this.paths);
  }
}

/** `flatMap`, except that a part of any file is read in the same way, so that a worker needs none of the user's code. */
class ManyFiles<Item> extends Source<Item> {
  constructor(
    private readonly paths: Source<string | URL>,
    private readonly read: (path: string | URL) => Source<Item>,
  ) {
    super();
  }

  async open(cursor?: unknown, context?: SourceContext): Promise<SourceReader<Item>> {
    return this.openAll(this.read, cursor, context);
  }

  async fingerprint(): Promise<string | undefined> {
    return this.paths.flatMap(this.read).fingerprint();
  }

  override parts(): SourceParts<Item> | undefined {
    const ofAnyFile = this.read("any").parts();
    return (
      ofAnyFile && {
        open: (cursor, context) => this.openAll((path) => new PartsOf(this.read(path)), cursor, context),
        size: (part) => ofAnyFile.size(part),
        read: (part) => ofAnyFile.read(part),
        exported: ofAnyFile.exported,
      }
    );
  }

  private async openAll<Out>(
    read: (path: string | URL) => Source<Out>,
    cursor: unknown,
    context: SourceContext | undefined,
  ): Promise<SourceReader<Out>> {
    const { paths } = this;
    if (!context?.remember || !(paths instanceof ListedPaths)) return paths.flatMap(read).open(cursor, context);
    const list = await paths.list(context);
    const identities = await context.remember("identities", () => list.map(identityOf));
    const moved = new MovedFiles(new Map(list.map((path, index) => [path, identities[index]])));
    return paths.flatMap((path) => read(moved.locate(path))).open(cursor, context);
  }
}

class PartsOf extends Source<unknown> {
  constructor(private readonly source: Source<unknown>) {
    super();
  }

  async open(cursor?: unknown, context?: SourceContext): Promise<SourceReader<unknown>> {
    return this.source.parts()!.open(cursor, context);
  }

  async fingerprint(): Promise<string | undefined> {
    return this.source.fingerprint();
  }
}
