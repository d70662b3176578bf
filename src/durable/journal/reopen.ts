/** `retryFailed`: takes a run back to the joins whose `onError` has taken failures, and makes those due again. */
import { revive } from "../../codec/codec.js";
import type { Run } from "../../engine/core/run.js";
import { FlowError } from "../../errors/flow-error.js";
import type { Site } from "../../flow/program.js";
import { formatCount } from "../../support/text.js";
import type { EntryRow } from "../sqlite/entry-log.js";
import { unplaceable } from "./changes.js";
import type { CollectorLog } from "./collector-log.js";
import type { Entry } from "./entry.js";
import { FlowEntry } from "./flow-entry.js";
import { FAILED, flowNotesOf } from "./flow-notes.js";
import { JoinEntry } from "./join-entry.js";
import type { Journal } from "./journal.js";
import { unpack, type Packed } from "./packed.js";
import type { RetryList } from "./retry-list.js";

/** Returns whether anything is to be retried. If it throws, the caller must commit nothing. */
export function reopen(journal: Journal, run: Run, root: FlowEntry, acceptsChanges: boolean): boolean {
  try {
    return new Reopening(journal, run).reopen(root, acceptsChanges);
  } catch (thrown) {
    throw unplaceable(journal.store.path, thrown);
  }
}

/** Whether a finished run has failures that `reopen` would take up: it refuses if a collector cannot be reopened. */
export function canReopen({ notes }: FlowEntry): boolean {
  const collectors = notes?.beforeLeaving ? collectorsToReopen(notes.beforeLeaving) : [];
  return collectors.length > 0 && collectors.every((row) => notesIn<CollectorLog>(row)?.reopenable);
}

function collectorsToReopen(packed: Uint8Array): EntryRow[] {
  const { rows } = unpack(packed);
  const joins = rows.filter((row) => row.role === "join" && notesIn<JoinEntry>(row)?.retriable).map(({ id }) => id);
  return rows.flatMap((row) => {
    const inner = row.role === "flow" && row.notes ? flowNotesOf(row).beforeLeaving : undefined;
    return inner ? collectorsToReopen(inner) : row.role === "results" && joins.includes(row.parent) ? [row] : [];
  });
}

function notesIn<Kind extends Entry>({ notes }: EntryRow): Kind["notes"] | undefined {
  return notes ? (revive(notes) as Kind["notes"]) : undefined;
}

class Reopening {
  private readonly reopened = new Set<Site>();
  /** The sites that come after a join that had ended. */
  private readonly later = new Set<Site>();
  private changedState = 0;

  constructor(
    private readonly journal: Journal,
    private readonly run: Run,
  ) {}

  reopen(root: FlowEntry, acceptsChanges: boolean): boolean {
    const { journal, run, later, reopened } = this;
    const failing = run.program.sites.filter(({ id }) => run.tallies[id].itemsFailed > 0);
    this.visit(root, false);
    const closed = failing.find((site) => !reopened.has(site) && !later.has(site));
    if (closed) {
      const why = journal.store.getMeta("upgraded") ? "were stored by Millrace 0.1.0, or lie" : "lie";
      const problem = `its failures cannot be retried, since they ${why} in a join inside another join or a loop`;
      if (reopened.size === 0) throw this.refusal(closed, problem);
      run.log({ level: "warn", node: closed.address, message: problem });
    }
    const repeated = [...later].filter((site) => hasEffects(site) && journal.counts.settled[site.id].done > 0);
    if (repeated.length > 0 && !acceptsChanges) {
      const names = repeated.map(({ address }) => address).join(", ");
      const message = `retrying would run ${names} again, with new ids. Use --accept-changes if that does no harm, or mark steps that have no effects as pure`;
      throw new FlowError("JOURNAL_MISMATCH", message);
    }
    if (this.changedState > 0) {
      const message = `${formatCount(this.changedState)} failed calls had changed a stateful node's state, and are not made again. With retry, a failed call changes nothing`;
      run.log({ level: "warn", node: run.program.root.address, message });
    }
    if (later.size > 0) journal.versions.relabel(new Set(Array.from(later, ({ id }) => id)));
    for (const { id } of later) journal.counts.reset(id);
    return reopened.size > 0;
  }

  private refusal({ address }: Site, problem: string): FlowError {
    const advice = "Run it anew with --fresh; with cache on its steps, that pays only for what failed";
    return new FlowError("JOURNAL_MISMATCH", `${problem}. ${advice}`, { node: address });
  }

  private visit(flow: FlowEntry, hadLeft: boolean): void {
    const packed = flow.notes?.beforeLeaving && unpack(flow.notes.beforeLeaving);
    if (packed) this.goBack(flow, packed);
    const hasLeft = hadLeft || packed !== undefined;
    for (const child of flow.childrenIn("flow", "join")) {
      const before = this.reopened.size;
      if (child instanceof FlowEntry) this.visit(child, hasLeft);
      else if (child instanceof JoinEntry && child.retriable > 0) this.reopenJoin(child, hasLeft);
      // Its only failures, if it has any, still wait for their turn to be collected.
      else this.retryUncollected(child, undefined);
      if (this.reopened.size === before) continue;
      const site = this.run.program.sites[child.site];
      for (const after of site.plan.sites) if (after.id > site.id && after.kind !== "end") this.addLater(after);
      // What had begun after it starts again too.
      for (const other of flow.childrenIn("flow", "join", "sent", "graph")) if (other.site > site.id) other.drop();
    }
  }

  private addLater(top: Site): void {
    const pending = [top];
    for (const site of pending) {
      this.later.add(site);
      for (const child of site.children) if (child.caller === site) pending.push(...child.sites);
    }
  }

  private goBack(flow: FlowEntry, packed: Packed): void {
    const rows = this.journal.placed(packed, "own");
    this.takeBack(packed);
    this.journal.withoutCounting(() => flow.goBackTo(rows));
  }

  private takeBack({ counted = [], failures = [], rows }: Packed): void {
    this.journal.counts.takeBack(counted);
    for (const id of failures) this.journal.store.failures.forget(id);
    if (rows.some((row) => row.role === "flow" && flowNotesOf(row).failing)) this.changedState++;
  }

  private reopenJoin(join: JoinEntry, hadEnded: boolean): void {
    const site = this.run.program.sites[join.site];
    const results = join.find<CollectorLog>("results");
    if (!hadEnded && (results?.finishing || join.find<CollectorLog>("failures")?.finishing)) {
      throw new FlowError("JOURNAL_MISMATCH", "it was interrupted as it finished. Resume it first, and then retry", {
        node: site.address,
      });
    }
    if (results && hadEnded) {
      if (!results.notes.reopenable)
        throw this.refusal(site, "its failures cannot be retried, since its collector is not reopenable");
      Object.assign(results.notes, { finishing: false, reopened: true });
      results.touch();
    }
    if (site.kind === "graphJoin") this.retryUncollected(join.parent!, site);
    else this.retryChildren(join, site);
    join.find("failures")?.drop();
    Object.assign(join.notes, { retriable: 0, judged: 0, failed: 0, generation: (join.notes.generation ?? 0) + 1 });
    join.notes.exhausted ||= hadEnded;
    join.touch();
    this.reopened.add(site);
  }

  private retryChildren(join: JoinEntry, site: Site): void {
    const list = join.find<RetryList>("retries")!;
    if (join.find<CollectorLog>("failures")!.count > join.retriable) {
      throw this.refusal(
        site,
        "some of its failures were stored by Millrace 0.1.0, which kept too little to retry them",
      );
    }
    for (const packed of list.read("waiting")) {
      this.journal.placed(packed, "join");
      this.takeBack(packed);
      this.run.tallies[site.id].itemsFailed--;
      // Lazy items that failed were counted as one item.
      if (packed.rows[0].role === "supply") this.run.tallies[site.id].read--;
    }
    list.makeAllDue();
    // Failures that wait for their turn to be collected are retried too.
    this.retryUncollected(join, undefined);
  }

  private retryUncollected(parent: Entry, site: Site | undefined): void {
    for (const child of parent.childrenIn<FlowEntry>("flow")) {
      const bytes = child.position === FAILED && (site?.id ?? child.site) === child.site && child.notes?.beforeFailure;
      const packed = bytes && unpack(bytes);
      if (packed && packed.rows[0].role === "flow") this.goBack(child, packed);
    }
  }
}

/** A join is judged by its collectors, and anything else by the steps in it. */
function hasEffects({ behaviour, arrow: { options } }: Site): boolean {
  if (behaviour?.kind === "distinct") return behaviour.options.remember === true;
  if (behaviour) return !behaviour.options.pure && !behaviour.options.cache;
  return !options.pure && (options.into ?? options.onError) !== undefined;
}
