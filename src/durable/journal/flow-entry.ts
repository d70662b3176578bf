import { portableError, revive, snapshot, type Snapshot } from "../../codec/codec.js";
import type { ChildRecord, SiteNotes, StoredFlow } from "../../engine/core/recorder.js";
import type { FlowError } from "../../errors/flow-error.js";
import { preview } from "../../errors/message.js";
import type { Failure } from "../../flow/options.js";
import type { Plan, Site } from "../../flow/program.js";
import type { EntryRow } from "../sqlite/entry-log.js";
import type { Settled } from "./counts.js";
import { Entry } from "./entry.js";
import { FAILED, flowNotesOf, NO_RESULT, snapshotOfFlowNotes, UNSAVED, type FlowNotes } from "./flow-notes.js";
import type { JoinEntry } from "./join-entry.js";
import { ownersIn, pack, unpack, type Packed } from "./packed.js";

/**
 * A flow's last saved position and value. On resume the flow goes on from there. It runs any `pure` steps again, and
 * finds the entries of the children that it had started since, which stay until its next save.
 */
export class FlowEntry extends Entry<FlowNotes> implements ChildRecord {
  /** Whether its state is to be packed if it fails, so that it can be retried. */
  isRetriable = false;
  onFailure: (() => void) | undefined = undefined;
  /** Where its moves have been counted up to, and where and how it has ended since, if it has. */
  private counted: Site | undefined = undefined;
  private endedAt: Site | undefined = undefined;
  private ending: keyof Settled = "done";

  protected override notesOf(row: EntryRow): FlowNotes | undefined {
    return row.notes ? flowNotesOf(row) : undefined;
  }

  protected override snapshotOfNotes(notes: FlowNotes): Snapshot {
    return snapshotOfFlowNotes(notes);
  }

  get isUncommitted(): boolean {
    return this.neededCommit === this.journal.openCommit;
  }

  get depth(): number {
    return this.notes?.depth ?? 0;
  }

  get isRetried(): boolean {
    return this.notes?.place !== undefined;
  }

  followChildren(): void {
    this.neededCommit = this.journal.openCommit;
  }

  beginWith(site: Site, item: Snapshot, keepsItem: boolean, depth: number): void {
    this.moveTo(site.id, item);
    if (keepsItem) this.notes = { item };
    if (depth > 0) (this.notes ??= {}).depth = depth;
  }

  open(plan: Plan): StoredFlow | undefined {
    const { position, notes, journal } = this;
    const { sites } = journal.program;
    this.counted = position >= 0 ? sites[position] : position === UNSAVED ? plan.first : undefined;
    if (!this.restored || (position === UNSAVED && !notes?.failing)) return undefined;
    const stored = journal.guard((): StoredFlow => {
      const value = this.value && revive(this.value);
      const input = notes?.input && revive(notes.input);
      // A join that has gained `onError` since has not kept its children's items, and their values must stand in.
      const item = notes?.item
        ? revive(notes.item)
        : this.parent?.role === "join" && this.value
          ? revive(this.value)
          : undefined;
      if (notes?.failing)
        return {
          state: "failing",
          site: sites[notes.failing.site],
          error: revive(notes.failing.error) as FlowError,
          input,
          item,
        };
      if (position === NO_RESULT) return { state: "no result", input, item };
      if (position !== FAILED) return { state: "running", site: sites[position], value, input, item };
      const failure = value as Failure<unknown>;
      return { state: "failed", error: failure.error, input, item: failure.input };
    });
    // If the journal has failed, the flow has been cancelled.
    return stored ?? { state: "no result", input: undefined, item: undefined };
  }

  save(site: Site, value: unknown): void {
    const stored = snapshot(value);
    // The root saves its result at its end, and has not been forgotten.
    if (this.ending === "done") this.endedAt = undefined;
    this.moveTo(site.id, stored, site);
  }

  keepInput(input: unknown): void {
    (this.notes ??= {}).input = snapshot(input, "input");
  }

  end(site: Site, how: keyof Settled): void {
    if (this.position === NO_RESULT) return;
    this.endedAt = site;
    this.ending = how;
    if (how === "filtered") this.moveTo(NO_RESULT, null);
  }

  saveRecovery(site: Site, error: FlowError): void {
    this.save(site, portableError(error));
  }

  saveFailure(error: FlowError, input: unknown): boolean {
    if (this.position === FAILED) return false;
    const failure = snapshotOfFailure({ input, error });
    // One that never started, such as a row that could not be read, has nothing to try again.
    if (!this.isRetriable || !this.counted) this.moveTo(FAILED, failure);
    else this.keep("beforeFailure", this.packFailed(), () => this.moveTo(FAILED, failure, undefined, true), error);
    this.onFailure?.();
    return true;
  }

  /** An inner join with working files starts afresh, or those files would lie about for as long as the journal does. */
  private packFailed(): EntryRow[] {
    const { owned } = this.journal.store;
    if (this.hasChildren) for (const entry of this.subtree()) if (owned.hasWorkingFiles(entry.id)) entry.parent!.drop();
    return this.subtree().map((entry) => entry.row());
  }

  /** Calls `move`, and packs `rows` into a note, with the counts that a retry must take back. */
  private keep(note: "beforeFailure" | "beforeLeaving", rows: EntryRow[], move: () => void, error?: FlowError): void {
    const { journal } = this;
    const plan = this.counted?.plan.first.id;
    const counted = journal.counts.capture(move);
    const failures = error && journal.failureIdsOf(error);
    (this.notes ??= {})[note] = pack({ version: journal.versions.current, rows, counted, failures, plan });
  }

  /** What to keep of a flow that has failed. */
  packed(): Packed {
    const { notes, journal } = this;
    return notes?.beforeFailure
      ? unpack(notes.beforeFailure)
      : { version: journal.versions.current, rows: this.subtree().map((entry) => entry.row()) };
  }

  /** Goes back to a state that it had packed, whose rows have been placed. */
  goBackTo([own, ...rest]: readonly EntryRow[]): void {
    this.dropChildren(Infinity, false);
    this.notes = undefined;
    this.load(own, false);
    this.touch();
    this.journal.restore(rest, this);
  }

  saveFailing(site: Site, error: FlowError): void {
    (this.notes ??= {}).failing = { site: site.id, error: snapshot(portableError(error)) };
    this.touch();
  }

  forgetFailing(): void {
    for (const entry of this.subtree()) {
      if (!(entry instanceof FlowEntry) || !entry.notes?.failing) continue;
      entry.notes.failing = undefined;
      entry.touch();
    }
  }

  note<Name extends keyof SiteNotes>(name: Name, site: Site, note: SiteNotes[Name] | undefined): void {
    if (note === undefined && this.noteAt(name, site) === undefined) return;
    const others = this.notes?.at?.filter((each) => each[0] !== name || each[1] !== site.id) ?? [];
    (this.notes ??= {}).at = note ? [...others, [name, site.id, note]] : others;
    this.touch();
  }

  noteAt<Name extends keyof SiteNotes>(name: Name, site: Site): SiteNotes[Name] | undefined {
    return this.notes?.at?.find((each) => each[0] === name && each[1] === site.id)?.[2] as SiteNotes[Name] | undefined;
  }

  private moveTo(position: number, value: Snapshot | null, site?: Site, isPacked = false): void {
    const { notes } = this;
    if (
      !isPacked &&
      this.hasChildren &&
      this.journal.hasRetriableJoins &&
      !notes?.beforeLeaving &&
      this.leadsToFailures()
    ) {
      const rows = this.subtree().map((entry) => entry.row());
      return this.keep("beforeLeaving", rows, () => this.moveTo(position, value, site, true));
    }
    const goesOn = site !== undefined && site.kind !== "recover";
    this.count(site);
    this.position = position;
    this.value = value;
    if (notes?.failing) notes.failing = undefined;
    // An edit can put a step before a node that had begun, whose work or deadline must outlast that step.
    if (notes?.at) notes.at = goesOn ? notes.at.filter(([name, at]) => name !== "retry" && at >= position) : undefined;
    this.dropChildren(goesOn && this.restored ? position : Infinity, isPacked);
    this.touch();
  }

  /** Whether a join at or beneath one of its arrows has failures that could be retried. */
  private leadsToFailures(): boolean {
    const hasFailures = (entry: Entry): boolean =>
      entry instanceof FlowEntry
        ? entry.notes?.beforeLeaving !== undefined
        : entry.role === "join" && (entry as JoinEntry).retriable > 0;
    return this.subtree().some(hasFailures);
  }

  private count(next: Site | undefined): void {
    const { counted, endedAt } = this;
    if (counted && (endedAt ?? next)) this.journal.counts.move(counted, endedAt ?? next!, endedAt && this.ending);
    this.counted = next;
    this.endedAt = undefined;
    this.ending = "done";
  }

  protected override onDrop(isPacked: boolean): void {
    if (this.dropped) return;
    if (this.journal.countsDrops) this.count(undefined);
    if (!isPacked && (this.notes?.beforeLeaving ?? this.notes?.beforeFailure))
      this.journal.discard(ownersIn([this.row()]));
    super.onDrop(isPacked);
  }

  childAt(site: Site, index: number): FlowEntry {
    return this.child<FlowEntry>("flow", site.id, index);
  }

  lastChildAt({ id }: Site): number | undefined {
    return this.restored ? this.childrenIn("flow").findLast(({ site }) => site === id)?.index : undefined;
  }

  saveTurn(site: Site, turn: number, value: unknown): void {
    const stored = snapshot(value, "item");
    this.journal.noteSize(site, stored[0]);
    this.childAt(site, turn).beginWith(site.children[0].first, stored, false, 0);
    this.find("flow", site.id, turn - 1)?.drop();
  }

  joinAt(site: Site): JoinEntry {
    return this.child<JoinEntry>("join", site.id);
  }

  hasDispatched(site: Site): boolean {
    return this.find("sent", site.id) !== undefined;
  }

  noteDispatched(site: Site): void {
    this.child("sent", site.id);
  }
}

/** Never throws: a failure has to be kept even if parts of its error or input cannot be. */
export function snapshotOfFailure({ input, error }: Failure<unknown>): Snapshot {
  try {
    return snapshot({ input: portableError(input), error: portableError(error) });
  } catch {
    // The input is too large to store.
    return snapshot({ input: preview(input), error: portableError(error) });
  }
}
