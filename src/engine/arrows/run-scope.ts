import type { FlowError } from "../../errors/flow-error.js";
import type { Site } from "../../flow/program.js";
import type { Execution } from "../execution.js";
import { isFatal } from "../failures.js";
import type { Fiber } from "../fiber.js";
import type { Supply } from "./lane.js";
import { Scope } from "./scope.js";

/** Owns the dispatched flows that no `gather` does. One that fails stops no other. */
export class RunScope extends Scope {
  private rootIsRunning = true;

  constructor(run: Execution, site: Site) {
    super(run, site, undefined);
    this.entry = run.journal?.dispatched;
  }

  begin(): void {
    if (this.entry) this.restore(this.entry);
    this.pumpSoon();
  }

  /** The root flow has ended, so only this scope's own flows can dispatch more. */
  seal(): void {
    this.rootIsRunning = false;
    this.pumpSoon();
  }

  override path(): string {
    return `${this.run.id}-dispatched`;
  }

  protected accepts(): boolean {
    return true;
  }

  protected override get isDone(): boolean {
    return !this.rootIsRunning && super.isDone;
  }

  onResult(fiber: Fiber, result: unknown): void {
    this.run.reportDispatched({ node: fiber.site.plan.address, result });
    this.childEnded(fiber);
  }

  onNoResult(fiber: Fiber): void {
    this.childEnded(fiber);
  }

  override onFailure(fiber: Fiber, error: FlowError): void {
    this.run.reportDispatched({ node: fiber.site.plan.address, error });
    this.onError(error);
    // Its entry stays in a journal, so that a resumed run tries it again.
    this.childEnded(fiber, false);
  }

  protected onSupplyFailure(error: FlowError, { value }: Supply): void {
    this.run.reportFailure(error, value, false);
    this.onError(error);
  }

  private onError(error: FlowError): void {
    if (isFatal(error)) this.run.abort(error);
    else this.run.errors.add(error);
  }

  protected override finish(): void {
    this.ended = true;
    this.run.onScopeEnd(undefined);
  }

  protected override passOnFailure(error: FlowError): void {
    this.run.onScopeEnd(error);
  }
}
