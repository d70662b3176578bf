import { encode, revive, snapshot } from "../../codec/codec.js";
import type * as Engine from "../../engine/core/recorder.js";
import { FlowError } from "../../errors/flow-error.js";
import type { Plan } from "../../flow/program.js";
import { crypto } from "../../support/digest.js";
import { Queue } from "../../support/queue.js";
import type { EntryRow } from "../sqlite/entry-log.js";
import type { CollectorLog } from "./collector-log.js";
import type { Entry } from "./entry.js";
import { FeedEntry, type FeedNotes, type LazyItemsEntry } from "./feed-entry.js";
import type { FlowEntry } from "./flow-entry.js";
import { FAILED } from "./flow-notes.js";
import { pack } from "./packed.js";
import type { PartEntry } from "./part-entry.js";
import type { RetryList } from "./retry-list.js";
import type { StoredBacklog } from "./stored-backlog.js";

interface JoinNotes extends FeedNotes, Engine.JoinCounters {
  /** How many of its failures could be retried, and how often it has been reopened to do so. */
  retriable: number;
  generation: number;
  /** Set when it is reopened after its end. */
  exhausted: boolean;
}

/** What a journal keeps of a fan-out. */
export class JoinEntry extends FeedEntry<JoinNotes> implements Engine.JoinRecord {
  override notes: Partial<JoinNotes> = { admitted: 0, judged: 0, failed: 0 };
  /** Children and parts that an earlier process left, and that have not been given to the engine. */
  private unresumed: Queue<FlowEntry | PartEntry> | undefined = undefined;
  private unresumedItems = 0;
  private reopenable: boolean | undefined = undefined;

  override load(row: EntryRow, inStore: boolean): void {
    super.load(row, inStore);
    this.notes = { admitted: 0, judged: 0, failed: 0, ...this.notes };
    if (this.retriable > 0) this.journal.hasRetriableJoins = true;
    if (this.notes.feed?.kind === "live") this.noteLive();
  }

  get counters(): Engine.JoinCounters {
    return this.notes as Engine.JoinCounters;
  }

  get retriable(): number {
    return this.notes.retriable ?? 0;
  }

  /** Whether its failures can be retried: it has `onError`, and lies in no other join, loop or recursion. */
  get keepsFailures(): boolean {
    const { sites } = this.journal.program;
    if (this.reopenable !== undefined) return this.reopenable;
    let at = this.parent;
    while (at?.parent?.role === "flow" && !sites[at.site].recursive && !/^(loop|graphJoin)$/.test(sites[at.site].kind))
      at = at.parent;
    const isOutermost = at?.role === "flow" && at.parent === undefined;
    return (this.reopenable =
      isOutermost && sites[this.site].arrow.options.onError !== undefined && !sites[this.site].recursive);
  }

  /** By now the output may have replaced the input. */
  protected override get isExhausted(): boolean {
    return this.notes.exhausted === true || this.find<CollectorLog>("results")?.finishing === true;
  }

  admit(plan: Plan, index: number, item: unknown, keepsItem: boolean, depth: number): FlowEntry {
    const stored = snapshot(item, "item");
    const child = this.childOf(plan, index);
    child.beginWith(plan.first, stored, keepsItem, depth);
    return child;
  }

  childOf(plan: Plan, index: number): FlowEntry {
    this.touch();
    return this.adopt(this.child<FlowEntry>("flow", plan.first.id, index));
  }

  storedChild(plan: Plan, index: number): FlowEntry | undefined {
    const child = this.restored ? this.find<FlowEntry>("flow", plan.first.id, index) : undefined;
    return child && this.adopt(child);
  }

  vertex(index: number): FlowEntry {
    const child = this.adopt(this.parent!.child<FlowEntry>("flow", this.site, index));
    // Its failures stay in their entries, and any one of those is reason to keep the join.
    if (child.isRetriable) child.onFailure = () => this.noteRetriable();
    return child;
  }

  private adopt(child: FlowEntry): FlowEntry {
    child.isRetriable = this.keepsFailures;
    return child;
  }

  addEnded(plan: Plan, index: number, item: unknown, outcome: Engine.EndedChild): FlowEntry {
    const { counts, program } = this.journal;
    const catches = program.sites[this.site].arrow.options.onError !== undefined;
    if ("error" in outcome && outcome.site === undefined) {
      const unread = this.childOf(plan, index);
      unread.saveFailure(outcome.error, item);
      return unread;
    }
    const child = catches ? this.admit(plan, index, item, true, 0) : this.childOf(plan, index);
    if ("result" in outcome) {
      child.save(plan.sites.at(-1)!, outcome.result);
    } else {
      child.open(plan);
      child.end(program.sites[outcome.site!], "failed");
      counts.takeBack(counts.capture(() => child.saveFailure(outcome.error, item)));
    }
    return child;
  }

  forget(record: Engine.ChildRecord): void {
    const child = record as FlowEntry;
    const isKept = child.position === FAILED && this.keepsFailures;
    if (isKept) {
      const place = child.notes?.place ?? this.find<CollectorLog>("results")!.count;
      this.child<RetryList>("retries").push(pack({ ...child.packed(), place }));
      this.noteRetriable();
    }
    child.drop(isKept);
    this.touch();
  }

  private noteRetriable(): void {
    this.notes.retriable = this.retriable + 1;
    this.journal.hasRetriableJoins = true;
    this.touch();
  }

  setAside(record: Engine.ChildRecord): void {
    const child = record as FlowEntry;
    this.child<RetryList>("retries").push(pack(child.packed()));
    this.journal.withoutCounting(() => child.drop(true));
  }

  /** The items of a `mapDispatch` have failed. If that is retried, they are read on from where they were. */
  replaceWithFailure(items: LazyItemsEntry, index: number, error: FlowError): FlowEntry {
    const { journal, keepsFailures } = this;
    const { site, value } = items.origin();
    const rows = items.subtree().map((entry) => entry.row());
    const child = this.childOf(site.children[0], index);
    child.saveFailure(error, value);
    if (keepsFailures)
      (child.notes ??= {}).beforeFailure = pack({
        version: journal.versions.current,
        rows,
        failures: journal.failureIdsOf(error),
      });
    items.drop(keepsFailures);
    return child;
  }

  nextStored(): ReturnType<Engine.JoinRecord["nextStored"]> {
    if (!this.restored) return undefined;
    const unresumed = this.listUnresumed();
    // What is retried came before what was interrupted.
    const retried = this.find<RetryList>("retries")?.takeDue();
    const next = retried ?? unresumed.shift();
    if (!next) return undefined;
    if (!retried) this.unresumedItems -= itemsIn(next);
    if (next.role === "supply") return { items: next as LazyItemsEntry };
    if (next.role === "part") return { part: next as PartEntry };
    return { plan: this.journal.program.sites[next.site].plan, record: this.adopt(next as FlowEntry) };
  }

  get stored(): number {
    if (!this.restored) return 0;
    this.listUnresumed();
    return this.unresumedItems + (this.find<RetryList>("retries")?.due ?? 0);
  }

  /** A child that is one of a part's uncollected items is started with that part. */
  private listUnresumed(): Queue<FlowEntry | PartEntry> {
    if (this.unresumed) return this.unresumed;
    // The half puts a part before the child that has the index of its first uncollected item.
    const startOf = (entry: Entry): number =>
      entry.index + (entry.role === "part" ? (entry as PartEntry).collected - 0.5 : 0);
    let part: PartEntry | undefined;
    this.unresumed = new Queue();
    const entries = this.childrenIn<FlowEntry | PartEntry>("flow", "part");
    for (const entry of entries.sort((a, b) => startOf(a) - startOf(b))) {
      if (entry.role === "part") {
        part = entry as PartEntry;
      } else if (part && entry.index < part.index + part.size) {
        part.hasStartedItems = true;
        continue;
      }
      this.unresumed.push(entry);
      this.unresumedItems += itemsIn(entry);
    }
    return this.unresumed;
  }

  get hasUnfinished(): boolean {
    const hasBacklog = this.childrenIn<StoredBacklog>("backlog").some(({ size }) => size > 0);
    return (
      hasBacklog ||
      this.hasChildIn("flow") ||
      this.hasChildIn("part") ||
      (!this.keepsFailures && this.find("retries") !== undefined)
    );
  }

  get hasParts(): boolean {
    return this.restored && this.hasChildIn("part");
  }

  addPart(first: number, size: number, content: Engine.PartContent): PartEntry {
    const value = snapshot(content, "items");
    this.touch();
    return Object.assign(this.child<PartEntry>("part", 0, first), { value, notes: { size, collected: 0 } });
  }

  collector(role: "results" | "failures"): CollectorLog {
    return this.child<CollectorLog>(role);
  }

  keys(name: "seen" | "left out"): Engine.KeySet {
    const set = name === "seen" ? "" : `${name} `;
    return { has: (key) => this.hasKey(set, key), add: (key) => this.addKey(set, key) };
  }

  backlogOf(plan: Plan, byPriority: boolean): Engine.Backlog {
    return Object.assign(this.child<StoredBacklog>("backlog", plan.first.id), { byPriority });
  }

  storedBacklogs(): Plan[] {
    return this.childrenIn("backlog").map(({ site }) => this.journal.program.sites[site].plan);
  }

  addLazyItems({ site, value, family, index, depth }: Engine.LazyItemsOrigin): LazyItemsEntry {
    const stored = snapshot(value);
    const entry = this.child<LazyItemsEntry>("supply", site.id, this.journal.nextId);
    return Object.assign(entry, { value: stored, notes: { family, index, depth } });
  }

  storedLazyItems(): LazyItemsEntry[] {
    return this.childrenIn<LazyItemsEntry>("supply");
  }

  checkGraph(shape: unknown): void {
    const hash = crypto().hash("sha256", encode(shape), "hex");
    const entry = this.parent!.child("graph", this.site);
    entry.value ??= snapshot(hash);
    if (revive(entry.value) === hash) return;
    throw new FlowError(
      "SOURCE_CHANGED",
      "the graph is not the one that this run began with. Restore it, or start afresh",
    );
  }
}

function itemsIn(entry: Entry): number {
  return entry.role === "part" ? (entry as PartEntry).size - (entry as PartEntry).collected : 1;
}
