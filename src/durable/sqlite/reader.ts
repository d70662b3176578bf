import { existsSync, realpathSync } from "node:fs";
import type { Header } from "../journal/header.js";
import {
  entriesByFlow,
  packedIn,
  statusOf,
  summaryOf,
  type FlowStatus,
  type FlowSummary,
} from "../journal/flow-status.js";
import type { Progress } from "../journal/journal.js";
import type { Outline } from "../journal/outline.js";
import { statsAtLastCommit } from "../journal/stored-stats.js";
import type { FailureText } from "../../engine/watch/failure-text.js";
import type { RunStats } from "../../engine/watch/stats.js";
import { FlowError } from "../../errors/flow-error.js";
// Teaches the codec to read a stored graph.
import "../../graph/graph.js";
import type { Database } from "./driver.js";
import { EntryLog } from "./entry-log.js";
import { damaged, explain, lockDropped } from "./errors.js";
import { FlowTable, type FlowPage, type FlowState } from "./flow-table.js";
import { checkPath, connectToRead, holdsRun, readMeta } from "./format.js";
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

export interface StoredFailure extends FailureText {
  readonly id: number;
}

export interface StoredFlow extends FlowStatus {
  /** The addresses of the nodes that it stands at, outermost first. One that is done or cancelled has none. */
  readonly at: readonly string[];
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
      const header = readMeta<Header>(this.path, db, "run");
      if (!header) throw damaged(this.path, "it has no header");
      const count = (sql: string): number => db.column<number>(sql)[0];
      const stored = count("SELECT count(*) FROM failures");
      const failures = { stored, omitted: count("SELECT sum(count) FROM failure_counts") - stored };
      const live = wasLive || WriterLock.stateOf(file) === "held";
      const stats = this.statsOf(db, header, live);
      const last = stats?.state ?? "running";
      const state = last === "running" && !live ? "interrupted" : last;
      const error = state === "failed" ? readMeta<string>(this.path, db, "error") : undefined;
      return { ...header, stats, live, state, error, failures };
    });
  }

  private statsOf(db: Database, { graph }: Header, isLive: boolean): RunStats | undefined {
    const meta = <Value>(name: string): Value | undefined => readMeta<Value>(this.path, db, name);
    const stats = meta<RunStats>("stats");
    const progress = meta<Progress>("progress");
    if (!stats || stats.state === "done" || !progress) return stats;
    const { labels } = meta<Outline>(`outline ${meta<number>("version")}`)!;
    return statsAtLastCommit(stats, progress, labels, graph, isLive);
  }

  /** Oldest first. */
  failures({ after = 0, limit = 100, node }: FailurePage = {}): StoredFailure[] {
    const sql = "SELECT * FROM failures WHERE id > ? AND node = coalesce(?, node) ORDER BY id LIMIT ?";
    const rows = this.read((db) => db.prepare<StoredFailure>(sql).all(after, node ?? null, limit));
    return rows.map((row) => ({ ...row, handled: Boolean(row.handled) }));
  }

  /** Only for the journal of a service, as are `flows` and `flow`. It reads an index of all the flows. */
  flowCounts(): Partial<Record<FlowState, number>> {
    return this.read((db) => new FlowTable(this.path, db).countByState());
  }

  /** In the order in which they were started. */
  flows({ limit = 100, ...page }: FlowPage): FlowSummary[] {
    return this.read((db) => new FlowTable(this.path, db).list({ ...page, limit })).map(summaryOf);
  }

  flow(id: string): StoredFlow | undefined {
    return this.read((db) => {
      const row = new FlowTable(this.path, db).byId(id);
      if (!row) return undefined;
      const { version, rows = [] } =
        row.state === "running"
          ? { ...row, rows: entriesByFlow(new EntryLog(db).rows()).get(row.serial) }
          : (packedIn(row) ?? { ...row, rows: [] });
      const { nodes, root } = readMeta<Outline>(this.path, db, `outline ${version}`)!;
      const sites = rows.flatMap(({ role, position }) => (role === "flow" && position >= 0 ? position : []));
      // A flow has no position until it has finished a step.
      if (sites.length === 0 && row.state !== "done" && row.state !== "cancelled") sites.push(root);
      return { ...statusOf(row), at: [...new Set(sites.map((site) => nodes[site].address))] };
    });
  }

  private read<Result>(use: (db: Database, file: string) => Result): Result {
    const { path } = this;
    let db;
    try {
      if (!existsSync(path)) throw new FlowError("JOURNAL_INVALID", `there is no journal at ${path}`);
      checkPath(path);
      const file = realpathSync(path);
      // SQLite would take itself for the first to open the log, and cut off the index that the writer has mapped.
      if (WriterLock.stateOf(file) === "dropped") throw lockDropped(path);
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
