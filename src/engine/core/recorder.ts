/**
 * All that the engine knows of a journal. Records form a tree that mirrors the frames and fibers of a run, and a resumed
 * run finds each by the same path. Changes made in one turn of the event loop are committed together.
 */
import type { FlowError } from "../../errors/flow-error.js";
import type { Collection, CollectorContext } from "../../flow/collector.js";
import type { Key } from "../../flow/options.js";
import type { Plan, Site } from "../../flow/program.js";
import type { Source, SourceContext } from "../../flow/source.js";
import type { Awaitable } from "../../support/thenable.js";
import type { Feed } from "./feed.js";
import type { SiteCounts } from "./tally.js";

export interface Recorder {
  /** See `Instance.labels`. */
  readonly labels: readonly number[] | undefined;
  /** Calls `wake` once everything so far is on disk, or the journal has failed. */
  afterCommit(wake: () => void): void;
  /** The table of a node, or one of the run's own. */
  table(owner: Site | "resources" | "limiters" | "failed flows" | "batches"): Table;
  /** Throws if the codec refuses the value. */
  checkStorable(value: unknown, name: string): void;
  noteFailure(error: FlowError, input: unknown, handled: boolean): void;
}

/** Plain data by key. */
export interface Table {
  get(key: Key): unknown;
  /** Throws if the value cannot be kept, and otherwise returns the function that keeps it. `undefined` deletes the key. */
  prepare(key: Key, value: unknown): () => void;
  values(): Iterable<unknown>;
}

/** The records of one instance. */
export interface InstanceRecord {
  readonly id: string;
  readonly root: FlowRecord;
  dispatched(): JoinRecord;
}

/** Where an earlier process left a flow. */
export type StoredFlow = { readonly input: unknown; readonly item: unknown } & (
  | { readonly state: "running"; readonly site: Site; readonly value: unknown }
  | { readonly state: "failing"; readonly site: Site; readonly error: FlowError }
  | { readonly state: "failed"; readonly error: FlowError }
  | { readonly state: "no result" }
);

/** What a flow is in the middle of at one site. Times are wall-clock, since they outlive the process. */
export interface SiteNotes {
  retry: { readonly attempts: number; readonly dueAt: number };
  /** Its place in a batch that may have been sent. */
  batch: { readonly family: string; readonly size: number; readonly position: number };
  wait: { readonly until: number };
}

/** One flow. Methods that take a value throw, and change nothing, if the codec refuses it. */
export interface FlowRecord {
  /** Whether the flow must wait for a commit before it may cause an effect. */
  readonly isUncommitted: boolean;
  /** Called as the flow starts. Gives `undefined` if it starts from the beginning, on what its parent gives it. */
  open(plan: Plan): StoredFlow | undefined;
  /** Moves the flow to `site`, and forgets its children. */
  save(site: Site, value: unknown): void;
  /** Keeps the flow's input, for `recover`. */
  keepInput(input: unknown): void;
  /** The flow has come to its end, was dropped or has failed at `site`. A failure is final only once it is saved. */
  end(site: Site, how: "done" | "filtered" | "failed"): void;
  saveRecovery(site: Site, error: FlowError): void;
  /** Returns false if an earlier process had saved it already. */
  saveFailure(error: FlowError, input: unknown): boolean;
  /** A call has changed a node's state and then failed, so it must not be made again while its failure is handled. */
  saveFailing(site: Site, error: FlowError): void;
  /** Nothing handled this flow's failure after all, so a resumed run makes the calls that failed beneath it again. */
  forgetFailing(): void;
  note<Name extends keyof SiteNotes>(name: Name, site: Site, note: SiteNotes[Name] | undefined): void;
  noteAt<Name extends keyof SiteNotes>(name: Name, site: Site): SiteNotes[Name] | undefined;

  /** The stored record of a child of an arrow, or else a new one. */
  childAt(site: Site, index: number): FlowRecord;
  /** The highest index among the children that an earlier process had started at an arrow. */
  lastChildAt(site: Site): number | undefined;
  /** Replaces a turn of a loop with the next, which begins with `value`. */
  saveTurn(site: Site, turn: number, value: unknown): void;
  /** The flow goes on from what its children gave, so it must wait for their commit as for its own. */
  followChildren(): void;
  joinAt(site: Site): JoinRecord;
  /** Whether the flow has dispatched at this site since it was last saved. */
  hasDispatched(site: Site): boolean;
  noteDispatched(site: Site): void;
}

/** A child of a fan-out. */
export interface ChildRecord extends FlowRecord {
  readonly index: number;
  /** How many dispatches lie between it and its gather's own items. */
  readonly depth: number;
  /** Whether it is running again, after `onError` had taken its failure. */
  readonly isRetried: boolean;
}

/** Where items come from: a fan-out's own, or those of one lazy `mapDispatch`. */
export interface FeedRecord extends ItemReturn {
  /** Opens the items afresh, or where an earlier process had got to. */
  openFeed(items: () => unknown, context: SourceContext, wake: () => void, inParts?: PartsOf): Feed;
}

export interface ItemReturn {
  /** Makes the item that was just taken count as unread, so that a resumed run meets it again. */
  putBackItem(): void;
}

/** Shown a join's items, gives the source whose items are their parts, if it may and they are to be read so. */
export type PartsOf = (items: unknown, mayDivide: boolean) => Source<unknown> | undefined;

/** What the items of a lazy `mapDispatch` come from. */
export interface LazyItemsOrigin {
  readonly site: Site;
  readonly value: unknown;
  /** Those of the flow that dispatched them. Journals of format 1 have no `family`. */
  readonly family: string | undefined;
  readonly index: number;
  readonly depth: number;
}

export interface LazyItemsRecord extends FeedRecord {
  origin(): LazyItemsOrigin;
  forget(): void;
  /** Replaces it with a failed child of that index, for `onError`. */
  fail(index: number, error: FlowError): ChildRecord;
}

/** A fan-out. */
export interface JoinRecord extends FeedRecord {
  /** Numbers that the fan-out keeps up to date. They are stored when a child is added or forgotten, and after `touch`. */
  readonly counters: JoinCounters;
  touch(): void;
  /** Stores a new child with its input, which is kept to the end if `keepsItem`. */
  admit(plan: Plan, index: number, item: unknown, keepsItem: boolean, depth: number): ChildRecord;
  /** The stored record of that child, or else a new one with no input. */
  childOf(plan: Plan, index: number): ChildRecord;
  storedChild(plan: Plan, index: number): ChildRecord | undefined;
  /** Stores a child that has run as part of a slice, where it was counted, until its outcome is collected. */
  addEnded(plan: Plan, index: number, item: unknown, outcome: EndedChild): ChildRecord;
  /** What an earlier process had left unfinished, or what is to be retried, oldest first. */
  nextStored():
    | { readonly plan: Plan; readonly record: ChildRecord }
    | { readonly part: PartRecord }
    | { readonly items: LazyItemsRecord }
    | undefined;
  /** How many items `nextStored` has yet to give. */
  readonly stored: number;
  readonly hasParts: boolean;
  /** The child's outcome has been collected. One that failed is kept on disk if it could be retried. */
  forget(child: ChildRecord): void;
  /** Keeps a failed child on disk, for a resumed run to try again. */
  setAside(child: ChildRecord): void;
  collector(role: "results" | "failures"): CollectorRecord;

  backlogOf(plan: Plan, byPriority: boolean): Backlog;
  storedBacklogs(): Plan[];
  keys(name: "seen" | "left out"): KeySet;
  addLazyItems(origin: LazyItemsOrigin): LazyItemsRecord;
  storedLazyItems(): LazyItemsRecord[];
  addPart(first: number, size: number, content: PartContent): PartRecord;
  /** A child of a `graphJoin`, which stays stored until the join has ended. */
  vertex(index: number): FlowRecord;
  /** Throws if an earlier process had another graph here, whose vertex indexes would mean something else. */
  checkGraph(shape: unknown): void;
}

export type EndedChild =
  { readonly result: unknown } | { readonly error: FlowError; readonly site: number | undefined };

export interface JoinCounters {
  /** The index of the next child. */
  admitted: number;
  /** What `maxFailures` judges by. */
  judged: number;
  failed: number;
  /** What a `graphJoin` has added to its site's tally. */
  counted?: Partial<Record<"read" | "collected" | "itemsFiltered" | "itemsFailed", number>>;
}

/** One of a source's own parts, or some neighbouring items. */
export type PartContent = { readonly part: unknown } | { readonly items: readonly unknown[] };

/** Items of a join that were read together, and have not all been collected. */
export interface PartRecord {
  /** The index of its first item. */
  readonly index: number;
  readonly size: number;
  readonly collected: number;
  /** Whether an earlier process had started some of the rest one by one. */
  readonly hasStartedItems: boolean;
  content(): PartContent;
  /** Says how many of its items have been collected. `counts` are those of items that ran without a record. */
  advance(collected: number, counts?: readonly SiteCounts[]): void;
}

/** The inputs of dispatched flows that have not started: first in, first out, or highest priority first. */
export interface Backlog {
  readonly size: number;
  push(input: unknown, priority: number): void;
  shift(): unknown;
}

export interface KeySet {
  has(key: Key): boolean;
  /** Returns whether the key is new. */
  add(key: Key): boolean;
}

/** An open collector, as its record sees it. */
export interface CollectorCalls {
  readonly collection: Collection<unknown, unknown> | undefined;
  /** Runs `task` once no other call on the collection is under way. */
  call(task: () => Awaitable<unknown>): void;
}

/** A collector's last checkpoint and what it has taken since. */
export interface CollectorRecord {
  context(): Omit<CollectorContext, "id">;
  /** Tells apart the collections of a join that was reopened. */
  readonly idSuffix: string;
  /** How many items it has taken, in any process. */
  readonly count: number;
  /** Whether what it takes is only logged for now, to be given to the collection in order by `seal`. */
  readonly defers: boolean;
  /** Whether a retried result would go into its place among the others, which must therefore not be merged. */
  readonly keepsPlaces: boolean;
  /** Gives the reopened collection what came after its checkpoint. */
  attach(calls: CollectorCalls, reopenable: boolean): void;
  /** Copies an item, or a part of `merged` items, that is about to be added. Throws if the codec refuses it. */
  stage(item: unknown, merged?: number): void;
  /** The collection has taken what was staged. Call it in the turn in which the child that gave it is forgotten. */
  confirm(child?: ChildRecord): void;
  /** Called before `finish`. If that has effects, such as a rename, it commits the fact that it may have run. */
  seal(): Awaitable<void>;
}
