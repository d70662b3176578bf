import { performance } from "node:perf_hooks";
import { clearInterval, setInterval } from "node:timers";
import { decode, encode } from "../../codec/codec.js";
import { BasicComponent } from "../../components/basic-component.js";
import { FlowError } from "../../errors/flow-error.js";
import { messageOf } from "../../errors/message.js";
import type { SavedState } from "../../flow/context.js";
import type { Site } from "../../flow/program.js";
import { claimedStreams, STDOUT } from "../../support/claimed-streams.js";
import type { Execution } from "../execution.js";
import { pace } from "../pace.js";
import { nextTurn } from "../schedulers.js";
import type { States } from "../steps/states.js";
import { describeFailure } from "../watch/failure-text.js";
import type { FailureReport } from "../watch/observer.js";
import type { RunStats } from "../watch/stats.js";
import { CollectorLog } from "./collector-log.js";
import { Entry, type Role } from "./entry.js";
import { FlowEntry } from "./flow-entry.js";
import { claimJournal } from "./header.js";
import { JoinEntry } from "./join-entry.js";
import type { JournalStore } from "./store.js";
import { StoredBacklog } from "./stored-backlog.js";
import { StoredStates } from "./stored-states.js";

const CLASS_OF_ROLE = {
  flow: FlowEntry,
  join: JoinEntry,
  supply: JoinEntry,
  results: CollectorLog,
  failures: CollectorLog,
  backlog: StoredBacklog,
  sent: Entry,
  graph: Entry,
};

/** Stands for a site where a state belongs to a resource. */
const NO_SITE = -1;

const STATS_EVERY_MS = 250;
const STATS_SHARE = 0.01;

/** For each fan-out that has read anything: its site, and its counts of items. */
type Totals = [site: number, read: number, collected: number, filtered: number, failed: number][];

/**
 * Makes a run durable. Changes gather during a turn of the event loop and are committed together, between turns, when
 * no flow is half-way through a move. So every commit is a consistent picture of the run. Its events are the flows
 * that wait for the next commit.
 */
export class Journal extends BasicComponent<() => void> {
  readonly runId: string;
  readonly root: FlowEntry;
  /** The entry of the flows that the run owns. */
  readonly dispatched: JoinEntry;
  /** The number of the commit that changes now go into. */
  openCommit = 1;
  nextId = 1;
  private changed: Entry[] = [];
  private writtenTotals: Uint8Array = new Uint8Array();
  private waiting: (() => void)[] = [];
  private state: "open" | "broken" | "closed" = "open";
  private statsDueAt = 0;
  private hasNotedStdout = false;
  private readonly heartbeat: NodeJS.Timeout;

  /** `input` is from `encodeInput`. Throws if the store holds another run. */
  constructor(
    private readonly execution: Execution,
    readonly store: JournalStore,
    input: Uint8Array,
  ) {
    super({ scheduler: nextTurn });
    this.runId = claimJournal(store, execution.program, input);
    const tops = this.loadEntries();
    this.loadCounts();
    store.forgetUnhandledFailures();
    this.root = (tops.get("flow") ?? this.create(undefined, "flow", 0, 0)) as FlowEntry;
    this.dispatched = (tops.get("join") ?? this.create(undefined, "join", 0, 0)) as JoinEntry;
    // The run's id must be on disk before any step or collector can see it.
    this.commit();
    this.heartbeat = setInterval(() => this.requestExecution(), 4 * STATS_EVERY_MS).unref();
  }

  private loadEntries(): Map<string, Entry> {
    const entries = new Map<number, Entry>();
    const tops = new Map<string, Entry>();
    for (const row of this.store.readEntries()) {
      const role = row.role as Role;
      const entry = new CLASS_OF_ROLE[role](this, row.id, entries.get(row.parent), role, row.site, row.index);
      entry.load(row);
      entries.set(row.id, entry);
      if (row.parent === 0) tops.set(role, entry);
      this.nextId = Math.max(this.nextId, row.id + 1, role === "supply" ? row.index + 1 : 0);
    }
    return tops;
  }

  private loadCounts(): void {
    const [totals, stats] = ["totals", "stats"].map((name) => this.store.getMeta(name));
    if (stats) this.continueFrom(decode(stats) as RunStats);
    for (const [site, read, collected, itemsFiltered, itemsFailed] of totals ? (decode(totals) as Totals) : []) {
      Object.assign(this.execution.tallies[site], { read, collected, itemsFiltered, itemsFailed });
    }
  }

  private continueFrom(stats: RunStats): void {
    const { monitor, audience, program } = this.execution;
    monitor?.continueFrom(stats);
    if (stats.state !== "done") return;
    const message = `${this.store.path} holds a finished run, so nothing runs. Use --fresh, or another journal, to run again`;
    audience.log({ level: "info", node: program.root.address, message });
  }

  create(parent: Entry | undefined, role: Role, site: number, index: number): Entry {
    const entry = new CLASS_OF_ROLE[role](this, this.nextId++, parent, role, site, index);
    entry.touch();
    return entry;
  }

  markChanged(entry: Entry): void {
    if (entry.changedIn === this.openCommit) return;
    entry.changedIn = this.openCommit;
    if (this.changed.push(entry) === 1) this.requestExecution();
  }

  /** Calls `wake` once everything so far is on disk, or the journal has failed. */
  afterCommit(wake: () => void): void {
    this.enqueueEvent(wake);
  }

  override processEvent(wake: () => void): void {
    this.waiting.push(wake);
  }

  /** The flows that a commit wakes make changes while this component is still running. */
  override requiresExecution(): boolean {
    return this.changed.length > 0 || super.requiresExecution();
  }

  override run(): void {
    this.commit();
    // Writing an entry may have asked for a call after this very commit.
    this.processAllEvents();
    const { waiting } = this;
    this.waiting = [];
    pace.hold(() => waiting.forEach((wake) => wake()));
  }

  private commit(isLast = false): void {
    this.guard(() => {
      for (const entry of this.changed) {
        if (entry.dropped) entry.erase();
        else entry.write();
      }
      this.writeCounts();
      this.noteStdout();
      if (isLast) this.store.compact();
      // Writing an entry may have broken the journal without throwing.
      if (this.state === "open") this.store.commit();
    });
    this.changed = [];
    this.openCommit++;
  }

  /** Rows for standard output are kept only until their join ends, so a later process has to know that it lacks them. */
  private noteStdout(): void {
    if (this.hasNotedStdout || !claimedStreams.has(STDOUT)) return;
    this.store.setMeta("stdout", encode((this.hasNotedStdout = true)));
  }

  private writeCounts(): void {
    const { tallies, monitor } = this.execution;
    const totals: Totals = [];
    tallies.forEach(({ read, collected, itemsFiltered, itemsFailed }, site) => {
      if (read > 0) totals.push([site, read, collected, itemsFiltered, itemsFailed]);
    });
    const bytes = encode(totals);
    if (Buffer.compare(bytes, this.writtenTotals) !== 0) this.store.setMeta("totals", (this.writtenTotals = bytes));
    const now = performance.now();
    if (!monitor || now < this.statsDueAt) return;
    this.store.setMeta("stats", encode(monitor.stats()));
    this.statsDueAt = now + Math.max(STATS_EVERY_MS, (performance.now() - now) / STATS_SHARE);
  }

  /** Uses the store. If that fails the run is stopped, nothing more is committed, and this returns `undefined`. */
  guard<Result>(use: () => Result): Result | undefined {
    try {
      return this.state === "open" ? use() : undefined;
    } catch (thrown) {
      this.break(thrown);
      return undefined;
    }
  }

  /** One value of an entry's list. If the store fails, what this throws cannot be taken for a flow's own failure. */
  readItem(owner: number, sequence: number): Uint8Array {
    const bytes = this.guard(() => this.store.read(owner, sequence, 1)[0]);
    if (!bytes) throw new FlowError("CANCELLED", "the journal has failed");
    return bytes;
  }

  break(thrown: unknown): void {
    this.state = "broken";
    const message = `${this.store.path} could not be used: ${messageOf(thrown)}`;
    const error = thrown instanceof FlowError ? thrown : new FlowError("JOURNAL_FAILED", message, { cause: thrown });
    this.execution.errors.add(error);
    this.execution.abort(error);
  }

  /** Throws if the codec refuses the value. */
  checkStorable(value: unknown, name: string): void {
    encode(value, name);
  }

  statesOf({ id, address }: Site): States {
    return new StoredStates(this, id, (message) =>
      this.execution.audience.log({ level: "warn", node: address, message }),
    );
  }

  savedState(name: string): SavedState {
    const states = new StoredStates(this, NO_SITE);
    return {
      get: (key) => states.get(`${name}\0${key}`, () => undefined),
      set: (key, value) => states.prepare(`${name}\0${key}`, value)(),
    };
  }

  noteFailure(report: FailureReport): void {
    this.guard(() => this.store.addFailure(describeFailure(report)));
    this.requestExecution();
  }

  /** Commits the last changes. A failure of that joins the run's errors. */
  close(): void {
    clearInterval(this.heartbeat);
    this.statsDueAt = 0;
    const [error] = this.execution.errors;
    this.guard(() => {
      this.store.setMeta("error", encode(error?.message));
      if (!error) this.store.clearStates();
    });
    this.commit(true);
    this.state = "closed";
    this.store.close();
  }
}
