import { performance } from "node:perf_hooks";
import type { Fiber } from "../fiber.js";
import type { Audience } from "./audience.js";
import type { Span } from "./observer.js";

type OpenSpan = { -readonly [Field in keyof Span]: Span[Field] };

/** Makes spans, in a run that has an observer for them. */
export class Tracer {
  constructor(private readonly audience: Audience) {}

  start(kind: Span["kind"], node: string, parent: Span | undefined, attempt = 0, offloaded = false): Span {
    const startMs = performance.now();
    const span = {
      kind,
      node,
      parent,
      attempt,
      offloaded,
      startMs,
      endMs: undefined,
      outcome: undefined,
      error: undefined,
    };
    this.audience.tell("onSpanStart", span);
    return span;
  }

  end(span: OpenSpan, outcome: Span["outcome"], error?: unknown): void {
    span.endMs = performance.now();
    span.outcome = outcome;
    span.error = error;
    this.audience.tell("onSpanEnd", span);
  }

  endFlow(fiber: Fiber, outcome: Span["outcome"], error?: unknown): void {
    const span = fiber.span!;
    fiber.span = undefined;
    this.end(span, outcome, error);
  }
}
