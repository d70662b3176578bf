import type { Awaitable } from "../support/thenable.js";

/** Stands in a batch for an item that could not be read. It goes to the join's `onError`, or else fails the join. */
export class BadItem {
  constructor(
    /** What was there instead, such as the text of a malformed row. */
    readonly input: unknown,
    readonly error: unknown,
  ) {}
}

/** The items that one read gave. Sources hand over many at once, because a promise for each would be the main cost. */
export interface SourceBatch<Item, Cursor = unknown> {
  readonly items: readonly (Item | BadItem)[];
  /** Where to open the source to get the items after `items[index]`. Plain data; it stays valid after later reads. */
  cursorAfter(index: number): Cursor;
  /** Set if no items follow. `flatMap` then resumes after them without this source, which may be gone by then. */
  readonly last?: boolean;
}

/** How far a reader has come, in any unit that suits it, such as bytes. */
export interface SourceProgress {
  readonly done: number;
  readonly total: number | undefined;
}

/** One pass over a {@link Source}. */
export interface SourceReader<Item, Cursor = unknown> {
  /** The next items, or `undefined` at the end. Never called while an earlier read is pending. */
  read(): Awaitable<SourceBatch<Item, Cursor> | undefined>;
  progress?(): SourceProgress;
  /** Called exactly once: after the end, an error or a cancellation. A read may still be pending. */
  close(): Awaitable<void>;
}

/** What a source is told when a run opens it. `remember` and `reads` are there only under a journal. */
export interface SourceContext {
  /**
   * Gives what `make` gave when this pass first began, such as a list of files. The journal stores that plain data
   * once, under `name`, so `make` is not called again on resume.
   */
  remember?<Value>(name: string, make: () => Awaitable<Value>): Promise<Value>;
  /** Says that the pass reads this file. Once the run has finished, its journal is refused if the file has changed. */
  reads?(path: string): void;
  /** Tells the user what the pass skips or changes, such as a title above a table. */
  log?(message: string): void;
}

/** Names a function that needs nothing but its arguments, so that a worker can import it. */
export interface ExportedFunction {
  /** A file URL, or a subpath of this package. */
  readonly module: string;
  readonly name: string;
}

/** How a {@link Source} divides into parts, which are plain data that any worker can turn into items. */
export interface SourceParts<Item, Cursor = unknown, Part = unknown> {
  /**
   * Starts a pass whose items are parts. Its cursors are the source's own, and where it cuts depends only on the
   * content and on the cursor that it starts from.
   */
  open(cursor?: Cursor, context?: SourceContext): Awaitable<SourceReader<Part, Cursor>>;
  /** The items of one part, as a plain pass would give them. It may run on another machine. */
  read(part: Part): Awaitable<readonly (Item | BadItem)[]>;
  /** How many items `read` gives. A larger number will do, but leaves gaps in the indexes in `context.id`. */
  size(part: Part): number;
  /** Where `read` is exported, if it uses none of the caller's code. It can then move without its join's `offload`. */
  readonly exported?: ExportedFunction;
}
