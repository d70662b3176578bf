import type { Site } from "../flow/program.js";
import { stepId, type ContextOwner } from "./context.js";
import type { FlowEntry } from "./durable/flow-entry.js";
import type { Fiber } from "./fiber.js";
import { familyOf, type Lineage } from "./lineage.js";
import type { Span } from "./watch/observer.js";

/**
 * The child of a `call`, `branch`, `loop` or `recover`. Its parent has nothing to do meanwhile, so the child borrows the
 * parent's fiber, as a function borrows its caller's thread. This keeps what the parent needs back.
 */
export class Subflow implements ContextOwner, Lineage {
  /** The subflow that the parent itself is, if any. */
  readonly outer: Subflow | undefined;
  readonly outerSpan: Span | undefined;
  controller: AbortController | undefined = undefined;
  familyName: string | undefined = undefined;
  private readonly outerInput: unknown;
  private readonly outerEntry: FlowEntry | undefined;
  private readonly outerCareful: boolean;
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
    this.outerSpan = fiber.span;
    this.outerInput = fiber.input;
    this.outerEntry = fiber.entry;
    this.outerCareful = fiber.careful;
    this.index = fiber.index;
  }

  /** The child has ended, in whatever way. Gives the fiber back to the parent. */
  leave(): void {
    const { fiber } = this;
    fiber.subflow = this.outer;
    fiber.site = this.site;
    fiber.span = this.outerSpan;
    fiber.input = this.outerInput;
    fiber.entry = this.outerEntry;
    fiber.careful = this.outerCareful;
    this.outerEntry?.followsChildren();
  }

  get above(): Lineage {
    return this.outer ?? this.fiber.frame;
  }

  /** Only in a loop or a recursion can a flow come to one site twice. Elsewhere the site tells its steps apart. */
  path(): string | undefined {
    const { site } = this;
    if (site.kind !== "loop" && !site.recursive) return undefined;
    return `${stepId(familyOf(this.above), this.index, site)}-${this.turn}`;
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
