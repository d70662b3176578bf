import { FlowError } from "../../errors/flow-error.js";
import type { Plan, Site } from "../../flow/program.js";
import type { Admission } from "../core/admission.js";
import { launch } from "../core/advance.js";
import type { Fiber } from "../core/fiber.js";
import { Frame } from "../core/frame.js";
import type { FlowRecord } from "../core/recorder.js";
import type { Instance } from "../core/run.js";

/** How the root flow ended. */
export type Outcome = { readonly value: unknown; readonly error?: undefined } | { readonly error: FlowError };

/** The frame of an instance's own flow. */
export class Root extends Frame {
  constructor(
    private readonly listener: Instance & { onRootEnd(outcome: Outcome): void },
    site: Site,
  ) {
    super(listener, site, undefined);
  }

  begin(plan: Plan, input: unknown, record: FlowRecord | undefined, admission: Admission | undefined): void {
    if (this.cancellation) return;
    const fiber = this.spawn(0);
    fiber.record = record;
    admission?.admit(fiber);
    launch(fiber, plan, input);
  }

  onResult(fiber: Fiber, value: unknown): void {
    try {
      fiber.record?.save(fiber.site, value);
    } catch (thrown) {
      this.release(fiber);
      return this.failWith(thrown);
    }
    this.release(fiber);
    this.ended = true;
    this.listener.onRootEnd({ value });
  }

  onNoResult(fiber: Fiber): void {
    const message = "the flow ended with no result, because a filter dropped its value";
    this.onFailure(fiber, new FlowError("NO_RESULT", message, { node: fiber.site.address }));
  }

  protected override passOnFailure(error: FlowError): void {
    this.listener.onRootEnd({ error });
  }
}
