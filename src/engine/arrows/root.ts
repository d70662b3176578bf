import { FlowError } from "../../errors/flow-error.js";
import type { Plan, Site } from "../../flow/program.js";
import { launch } from "../advance.js";
import type { Execution } from "../execution.js";
import type { Fiber } from "../fiber.js";
import { Frame } from "../frame.js";

/** The frame of a run's own flow. */
export class Root extends Frame {
  constructor(run: Execution, site: Site) {
    super(run, site, undefined);
  }

  begin(plan: Plan, input: unknown): void {
    if (this.stop) return;
    const fiber = this.spawn(0);
    fiber.entry = this.run.journal?.root;
    launch(fiber, plan, input);
  }

  onResult(fiber: Fiber, value: unknown): void {
    try {
      fiber.entry?.save(fiber.site, value);
    } catch (thrown) {
      this.release(fiber);
      return this.failWith(thrown);
    }
    this.release(fiber);
    this.ended = true;
    this.run.onRootEnd({ value });
  }

  onNoResult(fiber: Fiber): void {
    const message = "the flow ended with no result, because a filter dropped its value";
    this.onFailure(fiber, new FlowError("NO_RESULT", message, { node: fiber.site.address }));
  }

  protected override passOnFailure(error: FlowError): void {
    this.run.onRootEnd({ error });
  }
}
