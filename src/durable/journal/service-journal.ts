import { packPlain, portableError, snapshot, unpackPlain } from "../../codec/codec.js";
import type { InstanceRecord } from "../../engine/core/recorder.js";
import type { SentBatch } from "../../engine/steps/batch.js";
import type { RunStats } from "../../engine/watch/stats.js";
import type { FlowError } from "../../errors/flow-error.js";
import type { EntryRow } from "../sqlite/entry-log.js";
import { explain } from "../sqlite/errors.js";
import { ENDED_STATES, FlowTable, type FlowRow, type FlowState, type Wait } from "../sqlite/flow-table.js";
import { openStore } from "../sqlite/open.js";
import type { Store } from "../sqlite/store.js";
import type { Entry } from "./entry.js";
import { FeedEntry, type FeedNotes } from "./feed-entry.js";
import type { FlowEntry } from "./flow-entry.js";
import { UNSAVED } from "./flow-notes.js";
import { entriesByFlow, packedIn, type RowValue } from "./flow-status.js";
import { writeHeader } from "./header.js";
import type { JoinEntry } from "./join-entry.js";
import { Journal, type JournalHost } from "./journal.js";
import { outlineOf, planAt } from "./outline.js";
import { ownersIn, pack } from "./packed.js";
import { Unplaceable } from "./placement.js";
import type { FeedState } from "./resumable-feed.js";
import type { RetryList } from "./retry-list.js";
import { Versions } from "./versions.js";

/** A served flow that is in memory. Its entry's id is its row's serial. */
export class ServedRecord implements InstanceRecord {
  constructor(
    readonly id: string,
    public row: FlowRow,
    readonly entry: Entry,
  ) {}

  get root(): FlowEntry {
    return this.entry.child<FlowEntry>("flow");
  }

  /** The kinds of items that its joins read. */
  feedKinds(): (FeedState["kind"] | undefined)[] {
    const readers = this.entry.subtree().filter((entry) => entry instanceof FeedEntry);
    // Making its row brings an entry's notes up to date.
    return readers.map((reader: FeedEntry<FeedNotes>) => {
      reader.row();
      return reader.notes.feed?.kind;
    });
  }

  /** Dispatched flows that failed are tried again whenever their flow is taken up. */
  dispatched(): JoinEntry {
    const scope = this.entry.child<JoinEntry>("join");
    scope.find<RetryList>("retries")?.makeAllDue();
    return scope;
  }
}

/** A service's journal. A flow that is not running is one row, with its entries packed, and takes no memory. */
export class ServiceJournal {
  readonly journal: Journal;
  readonly flows: FlowTable;
  readonly earlierStats: RunStats | undefined;
  /** The flows that were running when the last process ended. */
  readonly interrupted: ServedRecord[] = [];
  private readonly id: string;

  static open(host: JournalHost, path: string): ServiceJournal {
    const store = openStore(path, undefined);
    try {
      return new ServiceJournal(host, store);
    } catch (thrown) {
      store.close();
      throw explain(path, thrown);
    }
  }

  private constructor(host: JournalHost, store: Store) {
    const { program } = host.run;
    this.id = writeHeader(store, program, undefined).id;
    this.earlierStats = store.getMeta<RunStats>("stats");
    this.flows = new FlowTable(store.path, store.db);
    const versions = new Versions(store, outlineOf(program, program.root));
    this.journal = new Journal(host, store, versions);
    const rows = store.entries.rows();
    if (versions.current === versions.stored) {
      for (const entry of this.journal.restore(rows, undefined, true))
        this.interrupted.push(this.recordOf(this.flows.bySerial(entry.id)!, entry));
      return;
    }
    // After a deploy they are placed as they are woken, like all the others.
    store.entries.clear();
    for (const own of entriesByFlow(rows).values()) {
      const packed = pack({ version: versions.stored, rows: own });
      this.enqueue(this.flows.bySerial(own[0].id)!, packPlain([null, packed]));
    }
  }

  /** The names that a `waitFor` has, or had in an earlier version. */
  hasWaitFor(name: string): boolean {
    for (const outline of this.journal.versions.all()) {
      const { nodes } = outline;
      // A name may hold slashes, so the address is compared whole. The end of a flow has the flow's own.
      const isNamed = (site: number): boolean =>
        nodes[site].address === `${nodes[planAt(outline, site).at(-1)!].address}/${name}`;
      if (nodes.some(({ kind }, site) => kind === "waitFor" && isNamed(site))) return true;
    }
    return false;
  }

  /** Gives `undefined` if the id is taken. A flow that is not to run at once has no record. */
  add(id: string, input: Uint8Array, runsNow: boolean): { readonly record: ServedRecord | undefined } | undefined {
    const { journal } = this;
    const { current: version } = journal.versions;
    const [state, due] = runsNow ? (["running", null] as const) : (["queued", 0] as const);
    const row = { serial: journal.nextId, id, state, since: Date.now(), due, version, waits: null, input, value: null };
    if (!this.flows.add(row)) return undefined;
    if (runsNow) return { record: this.recordOf(row, journal.create(undefined, "instance", 0, 0)) };
    journal.nextId++;
    return { record: undefined };
  }

  /** Has a flow on disk woken as soon as there is room. */
  enqueue(row: FlowRow, value = row.value): void {
    this.update(row, "queued", { due: 0, value });
  }

  /** Unpacks a flow, or else strands it. */
  wake(row: FlowRow): ServedRecord | undefined {
    const rows = this.place(row);
    if (!rows) return undefined;
    const running = this.update(row, "running", { version: this.journal.versions.current });
    return this.recordOf(running, this.journal.restore(rows, undefined)[0]);
  }

  /**
   * Looks at some of the flows that were packed before a deploy, to list those that it has stranded, and to free those
   * whose node is back. Returns where to go on, or `undefined` at the end.
   */
  review(after: number, count: number): number | undefined {
    const { store, versions } = this.journal;
    if (versions.current === (store.getMeta<number>("reviewed") ?? 0)) return undefined;
    const { rows, last } = this.flows.unplaced(versions.current, after, count);
    for (const row of rows) this.reviewRow(row);
    if (last === undefined) store.setMeta("reviewed", versions.current);
    return last;
  }

  /** The flow's row, after checking that it still has a place in the current version. */
  reviewOne(id: string): FlowRow | undefined {
    const row = this.flows.byId(id);
    const isAtRest = row && row.state !== "running" && !ENDED_STATES.includes(row.state);
    if (!isAtRest || row.version === this.journal.versions.current) return row;
    this.reviewRow(row);
    return this.flows.byId(id);
  }

  private reviewRow(row: FlowRow): void {
    if (this.place(row) && row.state === "stranded") this.enqueue(row);
  }

  private place(row: FlowRow): readonly EntryRow[] | undefined {
    try {
      const packed = packedIn(row);
      if (packed) return this.journal.placed(packed, "instance");
      // It was queued as it started, and has not run.
      return [
        { id: row.serial, parent: 0, role: "instance", site: 0, index: 0, position: UNSAVED, value: null, notes: null },
      ];
    } catch (thrown) {
      if (!(thrown instanceof Unplaceable)) throw thrown;
      const waits = JSON.stringify([{ problem: `it ${thrown.message}` }] satisfies Wait[]);
      this.update(row, "stranded", { waits, version: this.journal.versions.current, value: row.value });
      return undefined;
    }
  }

  /** Puts a flow on disk, until a signal or its earliest deadline. */
  suspend(record: ServedRecord, waits: readonly Wait[]): number {
    const due = Math.min(...waits.map(({ until = Infinity }) => until));
    const state = waits.some(({ signal }) => signal !== undefined) ? "waiting" : "sleeping";
    this.update(record.row, state, {
      due: due === Infinity ? null : due,
      waits: JSON.stringify(waits),
      value: packPlain([null, this.packAway(record)]),
    });
    return due;
  }

  succeed({ row, entry, root }: ServedRecord): void {
    this.update(row, "done", { value: packPlain([root.value, null]) });
    entry.drop();
  }

  /** It keeps its entries, for `retry`. */
  fail(record: ServedRecord, error: FlowError): void {
    this.update(record.row, "failed", { value: packPlain([snapshot(portableError(error)), this.packAway(record)]) });
  }

  retry(row: FlowRow): void {
    this.enqueue(row, packPlain([null, (unpackPlain(row.value!) as RowValue)[1]]));
  }

  cancel(row: FlowRow, record: ServedRecord | undefined): void {
    this.release(row);
    this.update(row, "cancelled", {});
    record?.entry.drop();
  }

  /** Deletes some of the flows that ended by that time, and returns how many. */
  expire(time: number, limit: number): number {
    const ended = this.flows.endedBy(time, limit);
    for (const { serial, state } of ended) {
      if (state === "failed") this.release(this.flows.bySerial(serial)!);
      this.flows.delete(serial);
    }
    return ended.length;
  }

  /** Deletes the values of batches that were last sent by that time. */
  expireBatches(time: number): void {
    const table = this.journal.table("batches");
    for (const { family, sentAt } of table.values() as Iterable<SentBatch>)
      if (sentAt <= time) table.prepare(family, undefined)();
  }

  private release(row: FlowRow): void {
    this.journal.discard(ownersIn(packedIn(row)?.rows ?? []));
  }

  private packAway({ entry }: ServedRecord): Uint8Array {
    const { journal } = this;
    const packed = pack({ version: journal.versions.current, rows: entry.subtree().map((each) => each.row()) });
    journal.withoutCounting(() => entry.drop(true));
    return packed;
  }

  private update(row: FlowRow, state: FlowState, changes: Partial<FlowRow>): FlowRow {
    const updated = { ...row, state, since: Date.now(), due: null, waits: null, value: null, ...changes };
    this.flows.update(updated);
    this.journal.requestExecution();
    return updated;
  }

  private recordOf(row: FlowRow, entry: Entry): ServedRecord {
    return new ServedRecord(`${this.id}-${row.serial}`, row, entry);
  }
}
