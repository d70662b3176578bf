import type { Site } from "../../flow/program.js";
import { stepId, type ContextOwner } from "./context.js";
import type { FlowRecord } from "./recorder.js";
import type { Fiber } from "./fiber.js";
import { familyOf, type Lineage } from "./lineage.js";

/**
 * The child of a `call`, `branch`, `loop` or `recover`. Its parent has nothing to do meanwhile, so the child borrows the
 * parent's fiber, as a function borrows its caller's thread. This keeps what the parent needs back.
 */
export class Subflow implements ContextOwner, Lineage {
  /** The subflow that the parent itself is, if any. */
  readonly outer: Subflow | undefined;
  readonly outerTrace: object | undefined;
  controller: AbortController | undefined = undefined;
  familyName: string | undefined = undefined;
  private readonly outerInput: unknown;
  private readonly outerRecord: FlowRecord | undefined;
  private readonly outerInstrumented: boolean;
  /** Copied, because a context can outlive the flow, by which time the fiber may serve another. */
  private readonly index: number;

  constructor(
    private readonly fiber: Fiber,
    /** Where the parent stands, and with what value. */
    readonly site: Site,
    readonly value: unknown,
    /** Which branch, or which turn of a loop. */
    readonly turn: number,
  ) {
    this.outer = fiber.subflow;
    this.outerTrace = fiber.trace;
    this.outerInput = fiber.input;
    this.outerRecord = fiber.record;
    this.outerInstrumented = fiber.instrumented;
    this.index = fiber.index;
  }

  /** The child has ended, in whatever way. Gives the fiber back to the parent. */
  leave(): void {
    const { fiber } = this;
    fiber.subflow = this.outer;
    fiber.site = this.site;
    fiber.trace = this.outerTrace;
    fiber.input = this.outerInput;
    fiber.record = this.outerRecord;
    fiber.instrumented = this.outerInstrumented;
    this.outerRecord?.followChildren();
  }

  get above(): Lineage {
    return this.outer ?? this.fiber.frame;
  }

  /** Only in a loop or a recursion can a flow come to one site twice. Elsewhere the site tells its steps apart. */
  path(): string | undefined {
    const { site } = this;
    if (site.kind !== "loop" && !site.recursive) return undefined;
    return `${stepId(familyOf(this.above), this.index, site, this.fiber.instance)}-${this.turn}`;
  }

  get family(): string {
    return familyOf(this);
  }

  get host(): Fiber {
    return this.fiber;
  }

  /** Each turn of a long loop has its own signal, so that listeners do not pile up on one. */
  signalFor(): AbortSignal {
    return this.fiber.signalOf(this);
  }
}
