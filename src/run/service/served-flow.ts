import { decode } from "../../codec/codec.js";
import type { ServedRecord, ServiceJournal } from "../../durable/journal/service-journal.js";
import type { Wait } from "../../durable/sqlite/flow-table.js";
import { Collecting } from "../../engine/arrows/collecting.js";
import type { Outcome } from "../../engine/arrows/root.js";
import type { Admission } from "../../engine/core/admission.js";
import type { Fiber } from "../../engine/core/fiber.js";
import type { Inbox, Run } from "../../engine/core/run.js";
import { FlowInstance, type InstanceListener } from "../../engine/instance.js";
import { Batch } from "../../engine/steps/batch.js";
import { combine } from "../../errors/combine.js";
import type { FlowError } from "../../errors/flow-error.js";

const SHORT_WAIT_MS = 60_000;

export interface ServedFlowOwner {
  readonly run: Run;
  readonly store: ServiceJournal;
  /** Some part of the flow has begun to wait. */
  onWait(flow: ServedFlow): void;
  onFlowEnd(flow: ServedFlow): void;
}

interface Listener {
  readonly name: string | undefined;
  readonly deadline: number;
  readonly wake: () => void;
}

/** A served flow while it is in memory. */
export class ServedFlow implements Inbox, InstanceListener {
  readonly instance: FlowInstance;
  /** Set once it has been suspended or cancelled, or the service has stopped. How its frames end is then not stored. */
  isDetached = false;
  hasBegun = false;
  outcome: Outcome | undefined = undefined;
  private params: { readonly value: unknown } | undefined = undefined;
  private listeners: Map<Fiber, Listener> | undefined = undefined;

  constructor(
    private readonly owner: ServedFlowOwner,
    readonly record: ServedRecord,
  ) {
    this.instance = new FlowInstance(
      owner.run,
      () => (this.params ??= { value: decode(record.row.input) }).value,
      this,
    );
    this.instance.record = record;
    this.instance.inbox = this;
  }

  begin(admission: Admission): void {
    this.hasBegun = true;
    this.instance.begin(this.owner.run.program.root, decode(this.record.row.input), admission);
  }

  get error(): FlowError | undefined {
    const { errors, omittedErrors } = this.instance;
    return errors.size > 0 ? combine([...errors], omittedErrors) : undefined;
  }

  peek(name: string, deadline: number): ReturnType<Inbox["peek"]> {
    const { journal, flows } = this.owner.store;
    const { serial } = this.record.row;
    return journal.guard(() => {
      const signal = flows.firstSignal(serial, name, deadline);
      return (
        signal && {
          value: decode(signal.value),
          take: () => journal.guard(() => flows.deleteSignal(serial, signal.sequence)),
        }
      );
    });
  }

  listen(fiber: Fiber, name: string | undefined, deadline: number, wake: () => void): void {
    (this.listeners ??= new Map()).set(fiber, { name, deadline, wake });
    this.owner.onWait(this);
  }

  /** A signal of this name has been stored. */
  hear(name: string): void {
    for (const listener of [...(this.listeners?.values() ?? [])]) if (listener.name === name) listener.wake();
  }

  /** What it waits for, if it does nothing else and would lose nothing by leaving memory. */
  onlyWaitsFor(): Wait[] | undefined {
    const waits: Wait[] = [];
    if (this.instance.errors.size > 0) return undefined;
    for (const frame of this.instance.frames()) {
      if (frame.hasEnded) continue;
      const isBusy =
        frame instanceof Collecting && (frame.busy > 0 || frame.isPumping || (frame.hasMore() && frame.couldAdmit()));
      if (frame.cancellation || isBusy || (frame.owner && frame.live === 0)) return undefined;
      for (const fiber of frame.fibers) {
        const { status, site } = fiber;
        if (status === "idle" || status === "ended" || status === "children") continue;
        if (status !== "sleep" && status !== "signal") return undefined;
        const { name, deadline } = this.listeners!.get(fiber)!;
        waits.push({ node: site.address, signal: name, until: deadline === Infinity ? undefined : deadline });
      }
    }
    if (waits.length === 0) return undefined;
    // A queue that has been closed cannot be opened again, and an iterable has to be read again from its start.
    const isSoon = waits.some(({ until = Infinity }) => until < Date.now() + SHORT_WAIT_MS);
    return this.record.feedKinds().some((kind) => kind === "live" || (kind === "iterable" && isSoon))
      ? undefined
      : waits;
  }

  get isWaiting(): boolean {
    return [...(this.listeners?.keys() ?? [])].some(({ status }) => status === "sleep" || status === "signal");
  }

  /** Whether one of the user's functions is under way for it. */
  get isInCall(): boolean {
    for (const frame of this.instance.frames()) {
      if (frame instanceof Collecting && frame.busy > 0) return true;
      const statuses = frame.fibers.map(({ status, activity }) =>
        activity instanceof Batch ? activity.status : status,
      );
      if (statuses.some((status) => status === "running" || status === "worker")) return true;
    }
    return false;
  }

  onResult(outcome: Outcome): void {
    this.outcome = outcome;
  }

  onEnd(): void {
    this.owner.onFlowEnd(this);
  }
}
