import { performance } from "node:perf_hooks";
import { clearInterval, setInterval } from "node:timers";
import { decode, encode } from "../../codec/codec.js";
import { BasicComponent } from "../../components/basic-component.js";
import type { Recorder, Table } from "../../engine/core/recorder.js";
import type { Run } from "../../engine/core/run.js";
import { nextTurn } from "../../engine/core/schedulers.js";
import { outermostProgress } from "../../engine/watch/census.js";
import { describeFailure } from "../../engine/watch/failure-text.js";
import type { RunStats } from "../../engine/watch/stats.js";
import { leavesOf } from "../../errors/combine.js";
import { FlowError } from "../../errors/flow-error.js";
import { keyText } from "../../flow/key.js";
import type { Program, Site } from "../../flow/program.js";
import type { SourceProgress } from "../../flow/source.js";
import type { EntryRow } from "../sqlite/entry-log.js";
import { explain } from "../sqlite/errors.js";
import type { Store } from "../sqlite/store.js";
import { CollectorLog } from "./collector-log.js";
import { Counts, type CountRow } from "./counts.js";
import { Entry, type Role } from "./entry.js";
import { LazyItemsEntry } from "./feed-entry.js";
import { FlowEntry } from "./flow-entry.js";
import { GrowthWatch } from "./growth-watch.js";
import { JoinEntry } from "./join-entry.js";
import type { Packed } from "./packed.js";
import { PartEntry } from "./part-entry.js";
import { place } from "./placement.js";
import { RetryList } from "./retry-list.js";
import { RunFiles } from "./run-files.js";
import { StoredBacklog } from "./stored-backlog.js";
import type { Versions } from "./versions.js";

const CLASS_OF_ROLE = {
  flow: FlowEntry,
  join: JoinEntry,
  supply: LazyItemsEntry,
  results: CollectorLog,
  failures: CollectorLog,
  backlog: StoredBacklog,
  part: PartEntry,
  retries: RetryList,
  sent: Entry,
  graph: Entry,
  memo: Entry,
  instance: Entry,
};

/** A node's table goes by the node's label. */
export const TABLES = { resources: -1, limiters: -2, "failed flows": -3, files: -4, service: -5, batches: -6 };

const STATS_EVERY_MS = 250;
const STATS_SHARE = 0.01;

/** The meta value `progress`, which every commit brings up to date. */
export interface Progress {
  readonly nextId: number;
  readonly counts: readonly CountRow[];
  /** Whether it holds messages of a live source that have been acknowledged, and whose flows have not ended. */
  readonly holdsMessages: boolean;
  /** How far the outermost join had come when it last ran. */
  readonly reached?: { readonly label: number; readonly progress: SourceProgress };
}

export interface JournalHost {
  readonly run: Run;
  stats(): RunStats;
  /** Called before each commit, for what must reach its own file first. */
  beforeCommit(): void;
  /** The journal has failed, and nothing more will be committed. */
  onBreak(error: FlowError): void;
}

/**
 * Makes a run durable. Changes gather during a turn of the event loop and are committed together, between turns, when
 * no flow is half-way through a move. So every commit is a consistent picture of the run. Its events are the flows
 * that wait for the next commit.
 */
export class Journal extends BasicComponent<() => void> implements Recorder {
  readonly program: Program;
  readonly counts: Counts;
  readonly files: RunFiles;
  readonly liveJoins = new Set<Entry>();
  /** The number of the commit that changes now go into. */
  openCommit = 1;
  nextId: number;
  hasRetriableJoins = false;
  countsDrops = true;
  labels: readonly number[] | undefined = undefined;
  private changed: Entry[] = [];
  private writtenProgress: Uint8Array = new Uint8Array();
  private waiting: (() => void)[] = [];
  private state: "opening" | "open" | "broken" | "closed" = "opening";
  private reached: Progress["reached"];
  private statsDueAt = 0;
  private heartbeat: NodeJS.Timeout | undefined = undefined;
  private readonly failureIds = new WeakMap<FlowError, number>();
  private readonly growth: GrowthWatch;

  constructor(
    private readonly host: JournalHost,
    readonly store: Store,
    readonly versions: Versions,
  ) {
    super({ scheduler: nextTurn });
    const { program, tallies, isService } = host.run;
    const progress = store.getMeta<Progress>("progress");
    this.program = program;
    this.nextId = progress?.nextId ?? 1;
    this.reached = progress?.reached;
    this.counts = new Counts(program, tallies, () => versions.outline.labels, progress?.counts ?? []);
    this.files = new RunFiles(this, isService ? undefined : this.tableOf(TABLES.files));
    this.growth = new GrowthWatch(host.run);
    store.failures.forgetUnhandled();
  }

  /** Until now, a throw has left the file as it was. The run's id must be on disk before any step or collector sees it. */
  start(): void {
    const { labels } = this.versions.outline;
    this.labels = labels.some((label, site) => label !== site) ? labels : undefined;
    this.commit();
    this.state = "open";
    this.heartbeat = setInterval(() => this.requestExecution(), 4 * STATS_EVERY_MS).unref();
  }

  get isService(): boolean {
    return this.host.run.isService;
  }

  get isIntact(): boolean {
    return this.state !== "broken";
  }

  create(parent: Entry | undefined, role: Role, site: number, index: number): Entry {
    const entry = new CLASS_OF_ROLE[role](this, this.nextId++, parent, role, site, index);
    entry.touch();
    return entry;
  }

  /**
   * Makes entries of rows, and gives those at the top, which become children of `parent`. Unless they are `inStore` as
   * they stand, they are written in the next commit.
   */
  restore(rows: readonly EntryRow[], parent: Entry | undefined, inStore = false): Entry[] {
    const entries = new Map<number, Entry>();
    const tops = [];
    for (const row of rows) {
      const role = row.role as Role;
      const entry = new CLASS_OF_ROLE[role](this, row.id, entries.get(row.parent) ?? parent, role, row.site, row.index);
      entry.load(row, inStore);
      if (!inStore) entry.touch();
      if (!entries.has(row.parent)) tops.push(entry);
      entries.set(row.id, entry);
      this.nextId = Math.max(this.nextId, row.id + 1, role === "supply" ? row.index + 1 : 0);
    }
    return tops;
  }

  /** The rows of what was packed, with the sites that they have now. Throws `Unplaceable`. */
  placed({ version, rows, plan }: Packed, top: "instance" | "join" | "own"): readonly EntryRow[] {
    const edit = this.versions.editFrom(version);
    return edit ? place(rows, edit, top, undefined, plan) : rows;
  }

  /** Deletes the data of entries that were packed, and will never be unpacked. */
  discard(owners: readonly number[]): void {
    for (const owner of owners) this.guard(() => this.store.owned.deleteAll(owner));
  }

  /** For dropping entries whose flows will run again from where they were saved. */
  withoutCounting(drop: () => void): void {
    this.countsDrops = false;
    drop();
    this.countsDrops = true;
  }

  markChanged(entry: Entry): void {
    if (entry.changedIn === this.openCommit) return;
    entry.changedIn = this.openCommit;
    if (this.changed.push(entry) === 1) this.requestExecution();
  }

  afterCommit(wake: () => void): void {
    this.enqueueEvent(wake);
  }

  committed(): Promise<void> {
    return new Promise((wake) => this.afterCommit(wake));
  }

  override processEvent(wake: () => void): void {
    this.waiting.push(wake);
  }

  /** The flows that a commit wakes make changes while this component is still running. */
  override requiresExecution(): boolean {
    return (this.changed.length > 0 && this.state !== "opening") || super.requiresExecution();
  }

  override run(): void {
    if (this.state === "opening") return;
    this.host.run.queue.runNow(() => {
      this.commit();
      // Writing an entry may have asked for a call after this very commit.
      this.processAllEvents();
      for (const wake of this.waiting.splice(0)) wake();
    });
  }

  private commit(isLast = false): void {
    this.guard(() => {
      this.host.beforeCommit();
      // An entry that was packed and unpacked in one turn stands twice under one id, and is erased first.
      for (const entry of this.changed) {
        if (entry.dropped) entry.erase();
        else entry.write();
      }
      this.writeProgress();
      if (isLast) this.store.compact();
      // Writing an entry may have broken the journal without throwing.
      if (this.isIntact) this.store.commit();
    });
    this.changed = [];
    this.openCommit++;
  }

  private writeProgress(): void {
    for (const join of this.liveJoins) if (join.dropped) this.liveJoins.delete(join);
    const holdsMessages = [...this.liveJoins].some((join) => (join as JoinEntry).hasUnfinished);
    const outermost = this.host.run.isService ? undefined : outermostProgress(this.host.run);
    if (outermost)
      this.reached = { label: this.versions.outline.labels[outermost.site.id], progress: outermost.progress };
    const { nextId, reached } = this;
    const bytes = encode({ nextId, counts: this.counts.rows(), holdsMessages, reached } satisfies Progress);
    if (Buffer.compare(bytes, this.writtenProgress) !== 0)
      this.store.setMetaBytes("progress", (this.writtenProgress = bytes));
    const now = performance.now();
    if (now < this.statsDueAt) return;
    this.store.setMeta("stats", this.host.stats());
    this.statsDueAt = now + Math.max(STATS_EVERY_MS, (performance.now() - now) / STATS_SHARE);
  }

  /** Uses the store. If that fails the run is stopped, nothing more is committed, and this returns `undefined`. */
  guard<Result>(use: () => Result): Result | undefined {
    if (this.state === "opening") return use();
    try {
      return this.state === "open" ? use() : undefined;
    } catch (thrown) {
      this.state = "broken";
      this.host.onBreak(explain(this.store.path, thrown));
      return undefined;
    }
  }

  /** As `guard`, for a caller that cannot go on. What this throws cannot be taken for a flow's own failure. */
  need<Result>(use: () => Result): Result {
    const found = this.guard(() => ({ result: use() }));
    if (!found) throw new FlowError("CANCELLED", "the journal has failed");
    return found.result;
  }

  /** One value of an entry's list. */
  readItem(owner: number, sequence: number): Uint8Array {
    return this.need(() => this.store.owned.read(owner, sequence, 1)[0]);
  }

  checkStorable(value: unknown, name: string): void {
    encode(value, name);
  }

  noteSize(site: Site, bytes: number): void {
    this.growth.note(site, bytes);
  }

  /** A node that stands at several addresses has one table, which an edit that adds another address does not change. */
  table(owner: Site | keyof typeof TABLES): Table {
    if (typeof owner === "string") return this.tableOf(TABLES[owner]);
    const { labels } = this.versions.outline;
    const sites = this.program.sites.filter(({ behaviour }) => behaviour === owner.behaviour);
    return this.tableOf(Math.min(...sites.map(({ id }) => labels[id])), owner);
  }

  /** Values are read and written at each use, so memory does not grow with the keys. */
  private tableOf(table: number, site?: Site): Table {
    const { states } = this.store;
    return {
      get: (key) =>
        this.need(() => {
          const bytes = states.get(table, keyText(key));
          return bytes && decode(bytes);
        }),
      prepare: (key, value) => {
        const bytes = value === undefined ? null : encode(value, "state");
        if (site && bytes) this.noteSize(site, bytes.length);
        return () => {
          this.guard(() => states.set(table, keyText(key), bytes));
          this.requestExecution();
        };
      },
      *values() {
        for (const bytes of states.values(table)) yield decode(bytes);
      },
    };
  }

  noteFailure(error: FlowError, input: unknown, handled: boolean): void {
    const id = this.guard(() => this.store.failures.add(handled, () => describeFailure({ error, input, handled })));
    if (handled && id !== undefined) this.failureIds.set(error, id);
    this.requestExecution();
  }

  failureIdsOf(error: FlowError): number[] {
    return leavesOf(error).flatMap((leaf) => this.failureIds.get(leaf) ?? []);
  }

  /** Commits the last changes, with whatever `last` writes. */
  close(last: () => void): void {
    clearInterval(this.heartbeat);
    this.statsDueAt = 0;
    if (this.state === "open") {
      this.guard(last);
      this.commit(true);
    }
    // Those who wait for a commit must still be able to tell that it failed.
    if (this.isIntact) this.state = "closed";
    this.store.close();
    this.processAllEvents();
    for (const wake of this.waiting.splice(0)) wake();
  }
}
