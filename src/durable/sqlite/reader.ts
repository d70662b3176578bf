import { existsSync, realpathSync } from "node:fs";
import { decode } from "../../codec/codec.js";
import type { Header } from "../../engine/durable/header.js";
import type { FailureRow } from "../../engine/durable/store.js";
import type { RunStats } from "../../engine/watch/stats.js";
import { FlowError } from "../../errors/flow-error.js";
// Teaches the codec to read a stored graph.
import "../../graph/graph.js";
import type { Database } from "./driver.js";
import { damaged, explain, unguarded } from "./errors.js";
import { checkPath, checksum, connectToRead, holdsRun } from "./format.js";
import { WriterLock } from "./lock.js";

/** A journalled run, as of its last commit. */
export interface JournalSummary extends Header {
  readonly stats: RunStats | undefined;
  /** Whether a writer holds the journal now. */
  readonly live: boolean;
  /** `interrupted`: its process died. */
  readonly state: RunStats["state"] | "interrupted";
  /** The message of the first error that a failed run ended with. */
  readonly error: string | undefined;
  /** `omitted` counts those past the limit on stored failures. */
  readonly failures: { readonly stored: number; readonly omitted: number };
}

export interface StoredFailure extends FailureRow {
  readonly id: number;
}

export interface FailurePage {
  /** The `id` of the last failure on the page before. */
  readonly after?: number;
  readonly limit?: number;
  /** Only those at this address. */
  readonly node?: string;
}

/** Reads a journal, live or not, and changes nothing. It holds nothing open between calls. */
export class JournalReader {
  constructor(readonly path: string) {}

  summary(): JournalSummary {
    // Asked before the read too, so that a run that ends meanwhile is not taken for an interrupted one.
    const wasLive = existsSync(this.path) && WriterLock.stateOf(realpathSync(this.path)) === "held";
    return this.read((db, file) => {
      const header = this.meta(db, "run") as Header | undefined;
      if (!header) throw damaged(this.path, "it has no header");
      const stats = this.meta(db, "stats") as RunStats | undefined;
      const count = (sql: string): number => db.column<number>(sql)[0];
      const stored = count("SELECT count(*) FROM failures");
      const failures = { stored, omitted: count("SELECT sum(count) FROM failure_counts") - stored };
      const live = wasLive || WriterLock.stateOf(file) === "held";
      const last = stats?.state ?? "running";
      const state = last === "running" && !live ? "interrupted" : last;
      const error = state === "failed" ? (this.meta(db, "error") as string | undefined) : undefined;
      return { ...header, stats, live, state, error, failures };
    });
  }

  /** Whether a process of this run has sent a file to standard output. */
  usedStdout(): boolean {
    return this.read((db) => this.meta(db, "stdout") === true);
  }

  /** Oldest first. */
  failures({ after = 0, limit = 100, node }: FailurePage = {}): StoredFailure[] {
    const sql = "SELECT * FROM failures WHERE id > ? AND node = coalesce(?, node) ORDER BY id LIMIT ?";
    const rows = this.read((db) => db.prepare<StoredFailure>(sql).all(after, node ?? null, limit));
    return rows.map((row) => ({ ...row, handled: Boolean(row.handled) }));
  }

  private meta(db: Database, name: string): unknown {
    const row = db.prepare<{ value: Uint8Array; crc: number }>("SELECT * FROM meta WHERE name = ?").get(name);
    if (row && row.crc !== checksum(name, row.value)) throw damaged(this.path, "its header fails its checksum");
    return row && decode(row.value);
  }

  private read<Result>(use: (db: Database, file: string) => Result): Result {
    const { path } = this;
    let db;
    try {
      if (!existsSync(path)) throw new FlowError("JOURNAL_INVALID", `there is no journal at ${path}`);
      checkPath(path);
      const file = realpathSync(path);
      // SQLite would take itself for the first to open the log, and cut off the index that the writer has mapped.
      if (WriterLock.stateOf(file) === "dropped") throw unguarded(path);
      db = connectToRead(file);
      db.exec("PRAGMA query_only = ON; BEGIN");
      if (!holdsRun(path, db)) throw new FlowError("JOURNAL_INVALID", `${path} holds no run yet`);
      return use(db, file);
    } catch (thrown) {
      throw explain(path, thrown);
    } finally {
      db?.close();
    }
  }
}

/** Rejects if the file is not a journal that this release can read. */
export function readJournal(path: string): Promise<JournalReader> {
  return new Promise((resolve) => {
    const reader = new JournalReader(path);
    reader.summary();
    resolve(reader);
  });
}
