import { encode, portableError, revive, snapshot, type Snapshot } from "../../codec/codec.js";
import { FlowError } from "../../errors/flow-error.js";
import type { Failure } from "../../flow/options.js";
import type { Plan, Site } from "../../flow/program.js";
import type { AnyGraph } from "../../graph/graph.js";
import { crypto } from "../../support/digest.js";
import { endEmpty, fail, proceed } from "../advance.js";
import type { Fiber } from "../fiber.js";
import { UNSAVED } from "./entry.js";
import type { JoinEntry } from "./join-entry.js";
import { ParentEntry } from "./parent-entry.js";

/** Positions of flows that have ended, and wait for their parent to take note. */
const NO_RESULT = -2;
const FAILED = -3;

interface FlowNotes {
  /** The flow's input, for `recover`. */
  input: Snapshot;
  /** The flow's input, for `onError`. */
  item: Snapshot;
  /** `dueAt` is wall-clock time, since it has to outlive the process. */
  retry: { site: number; attempts: number; dueAt: number } | undefined;
  /** An error that is on its way to a `recover` or an `onError`. */
  failing: { site: number; error: Snapshot } | undefined;
}

/**
 * A flow's last saved position and value. On resume the flow goes on from there. It runs any `pure` steps again, and
 * finds the entries of the children that it had started since, which stay until its next save.
 */
export class FlowEntry extends ParentEntry<FlowNotes> {
  get isUncommitted(): boolean {
    return this.neededCommit === this.journal.openCommit;
  }

  /** The flow goes on from what its children gave, so it must wait for their commit as for its own. */
  followsChildren(): void {
    this.neededCommit = this.journal.openCommit;
  }

  /** Throws, and changes nothing, if the codec refuses the value. So does `keepInput`. */
  save(site: Site, value: unknown): void {
    this.moveTo(site.id, snapshot(value));
  }

  beginWith(site: Site, item: Snapshot, keep: boolean): void {
    this.moveTo(site.id, item);
    if (keep) this.notes = { item };
  }

  keepInput(input: unknown): void {
    (this.notes ??= {}).input = snapshot(input, "input");
  }

  saveNoResult(): void {
    this.moveTo(NO_RESULT, null);
  }

  saveRecovery(site: Site, error: FlowError): void {
    this.save(site, portableError(error));
  }

  saveFailure(error: FlowError, input: unknown): void {
    if (this.position !== FAILED) this.moveTo(FAILED, snapshotOfFailure({ input, error }));
  }

  /** What a failed call did to a node's state is kept if the failure is handled, so that call must not be made again. */
  noteFailing(site: Site, error: FlowError): void {
    (this.notes ??= {}).failing = { site: site.id, error: snapshot(portableError(error)) };
    this.touch();
  }

  /** Nothing handled this flow's failure after all, so a resumed run makes the calls that failed beneath it again. */
  forgetFailures(): void {
    for (const entry of this.subtree()) {
      if (!(entry instanceof FlowEntry) || !entry.notes?.failing) continue;
      entry.notes.failing = undefined;
      entry.touch();
    }
  }

  private moveTo(position: number, value: Snapshot | null): void {
    this.position = position;
    this.value = value;
    if (this.notes?.retry) this.notes.retry = undefined;
    if (this.notes?.failing) this.notes.failing = undefined;
    this.dropChildren();
    this.touch();
  }

  /** They hold only numbers and snapshots, so they are a wire tree as they stand, and no input is copied again. */
  protected override snapshotOfNotes(notes: Partial<FlowNotes>): Snapshot {
    const { input, item, failing } = notes;
    return [(input?.[0] ?? 0) + (item?.[0] ?? 0) + (failing?.error[0] ?? 0), { ...notes }];
  }

  /** Carries on a flow that an earlier process had saved. Returns false if it has to start from the beginning. */
  resume(fiber: Fiber, plan: Plan): boolean {
    const { position, notes } = this;
    if (!this.restored || (position === UNSAVED && !notes?.failing)) return false;
    fiber.site = plan.first;
    let value;
    try {
      value = this.value && revive(this.value);
      fiber.input = notes?.input && revive(notes.input);
      if (notes?.item) fiber.item = revive(notes.item);
    } catch (thrown) {
      this.journal.break(thrown);
    }
    if (fiber.cancelled) {
      proceed(fiber, plan.first, undefined);
    } else if (notes?.failing) {
      const site = fiber.run.program.sites[notes.failing.site];
      fiber.run.welcome(fiber, site);
      fail(fiber, site, revive(notes.failing.error) as FlowError);
    } else if (position === NO_RESULT) {
      endEmpty(fiber);
    } else if (position === FAILED) {
      const { input, error } = value as Failure<unknown>;
      fiber.item = input;
      // Failures that nothing handles were forgotten when the journal was opened.
      if (!fiber.frame.catches) fiber.run.reportFailure(error, input, false);
      fiber.frame.onFailure(fiber, error);
    } else {
      const site = fiber.run.program.sites[position];
      fiber.run.welcome(fiber, site);
      proceed(fiber, site, value);
    }
    return true;
  }

  noteRetry(site: Site, attempts: number, delayMs: number): void {
    (this.notes ??= {}).retry = { site: site.id, attempts, dueAt: Date.now() + delayMs };
    this.touch();
  }

  /** The step has failed for good, so a resumed run gives it all its attempts again. */
  forgetRetry(): void {
    if (!this.notes?.retry) return;
    this.notes.retry = undefined;
    this.touch();
  }

  storedRetry(site: Site): { attempts: number; delayMs: number } | undefined {
    const retry = this.notes?.retry;
    return retry?.site === site.id ? { attempts: retry.attempts, delayMs: retry.dueAt - Date.now() } : undefined;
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

  /** A `graphJoin`'s children are stored by vertex index, which means nothing in another graph. */
  checkGraph(site: Site, { structure }: AnyGraph): void {
    const shape = crypto().hash("sha256", encode([structure.ids, structure.sources, structure.targets]), "hex");
    const entry = this.child("graph", site.id);
    entry.value ??= snapshot(shape);
    if (revive(entry.value) === shape) return;
    throw new FlowError(
      "SOURCE_CHANGED",
      "the graph is not the one that this run began with. Restore it, or start afresh",
    );
  }
}

/** Never throws: a failure has to be kept even if parts of its error or input cannot be. */
export function snapshotOfFailure({ input, error }: Failure<unknown>): Snapshot {
  return snapshot({ input: portableError(input), error: portableError(error) });
}
