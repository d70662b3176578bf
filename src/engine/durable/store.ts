import type { Snapshot } from "../../codec/codec.js";

/** A journal deletes no file whose name ends otherwise, whatever its rows say. */
export const WORKING_FILE_SUFFIX = ".partial";

/** One entry of the tree that mirrors a run's unfinished flows. */
export interface EntryRow {
  readonly id: number;
  /** 0 at the top. A parent's id is lower than its children's. */
  readonly parent: number;
  readonly role: string;
  readonly site: number;
  readonly index: number;
  readonly position: number;
  readonly value: Snapshot | null;
  readonly notes: Snapshot | null;
}

/** A failure as text, for people to read. Resuming does not use it. */
export interface FailureRow {
  readonly node: string;
  readonly code: string;
  readonly message: string;
  readonly attempts: number;
  readonly input: string;
  readonly stack: string;
  /** One that was not handled is tried again on resume, so it is forgotten then. */
  readonly handled: boolean;
}

/**
 * Where a journal is kept. Reads see all writes so far; `commit` makes them durable, all or none.
 * Any method may throw if the storage fails.
 */
export interface JournalStore {
  /** For messages. */
  readonly path: string;

  getMeta(name: string): Uint8Array | undefined;
  setMeta(name: string, value: Uint8Array): void;

  /** In order of id. */
  readEntries(): Iterable<EntryRow>;
  writeEntry(row: EntryRow): void;
  deleteEntry(id: number): void;

  /** An entry may own one list and one set of keys, under its id. */
  append(owner: number, sequence: number, value: Uint8Array): void;
  /** Up to `count` values in order, starting at `sequence`. A list has no gaps. */
  read(owner: number, sequence: number, count: number): Uint8Array[];
  /** Deletes the values before `sequence`. */
  trim(owner: number, sequence: number): void;
  /** Returns whether the key is new. */
  addKey(owner: number, key: string): boolean;
  /** A file to delete once the owner's deletion is committed, or the journal is discarded. */
  addWorkingFile(owner: number, path: string): void;
  deleteOwned(owner: number): void;

  getState(site: number, key: string): Uint8Array | undefined;
  setState(site: number, key: string, value: Uint8Array): void;
  clearStates(): void;

  addFailure(failure: FailureRow): void;
  forgetUnhandledFailures(): void;

  /** Gives back all the space that it can, at the next commit. */
  compact(): void;
  commit(): void;
  /** Discards what has not been committed, and gives up the lock. */
  close(): void;
}
