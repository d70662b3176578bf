import type { FlowError } from "../../errors/flow-error.js";
import type { Site } from "../../flow/program.js";
import type { Fiber } from "../core/fiber.js";
import { DROPPED } from "../core/outcome.js";
import type { ChildRecord, JoinRecord } from "../core/recorder.js";
import type { Instance } from "../core/run.js";
import type { LazyItems } from "./dispatch-queue.js";
import { Scope } from "./scope.js";

export interface ScopeListener {
  /** A dispatched flow has failed, which stops no other unless the failure is fatal. */
  onDispatchedFailure(error: FlowError): void;
  onFrameEnd(error: FlowError | undefined): void;
}

/** Owns the dispatched flows that no `gather` does. It collects nothing. */
export class InstanceScope extends Scope {
  private rootIsRunning = true;

  constructor(
    private readonly listener: Instance & ScopeListener,
    site: Site,
    record: JoinRecord | undefined,
  ) {
    super(listener, site, undefined, record);
  }

  begin(): void {
    if (this.record) this.restore(this.record);
    this.pumpSoon();
  }

  /** The root flow has ended, so only this scope's own flows can dispatch more. */
  seal(): void {
    this.rootIsRunning = false;
    this.pumpSoon();
  }

  override path(): string {
    return `${this.instance.id}-dispatched`;
  }

  protected accepts(): boolean {
    return true;
  }

  protected mayStart(): boolean {
    return true;
  }

  protected wantsMoreFrom(): boolean {
    return true;
  }

  protected override get isDone(): boolean {
    return !this.rootIsRunning && super.isDone;
  }

  override onResult(fiber: Fiber, result: unknown): void {
    if (result !== DROPPED) this.run.watcher.dispatchedFlowEnded(fiber.site.plan.address, result);
    this.record?.forget(fiber.record as ChildRecord);
    this.acknowledge(fiber);
    this.dismiss(fiber);
  }

  override onFailure(fiber: Fiber, error: FlowError): void {
    this.run.watcher.dispatchedFlowEnded(fiber.site.plan.address, undefined, error);
    this.record?.setAside(fiber.record as ChildRecord);
    fiber.receipt = undefined;
    this.listener.onDispatchedFailure(error);
    this.dismiss(fiber);
  }

  private dismiss(fiber: Fiber): void {
    this.release(fiber);
    if (this.cancellation) this.settle();
    else this.pump();
  }

  protected onItemsFailure(error: FlowError, { origin }: LazyItems): void {
    this.run.reportFailure(error, origin.value, false);
    this.listener.onDispatchedFailure(error);
  }

  protected override finish(): void {
    this.ended = true;
    this.listener.onFrameEnd(undefined);
  }

  protected override passOnFailure(error: FlowError): void {
    this.listener.onFrameEnd(error);
  }
}
