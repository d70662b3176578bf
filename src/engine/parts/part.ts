import { Source, type SourceContext, type SourceParts } from "../../flow/source.js";
import type { Awaitable } from "../../support/thenable.js";
import type { ChildRecord, PartRecord } from "../core/recorder.js";
import type { SliceOutcome } from "./protocol.js";

/** Items that a join has read together: one of its source's parts, or some neighbours. */
export class Part {
  /** Until then it is `data`, which only `read` understands. */
  items: unknown[] | undefined = undefined;
  data: unknown = undefined;
  isReading = false;
  /** How many items it really has, once that is known. */
  count: number | undefined = undefined;
  /** Outcomes that wait until all can be collected as one, with the records of the children that gave them. */
  group:
    | {
        readonly offset: number;
        readonly outcome: SliceOutcome;
        readonly records: Map<number, ChildRecord>;
        singles: number;
      }
    | undefined = undefined;

  constructor(
    /** The index and the turn of its first item. It has `size` of each to itself. */
    readonly index: number,
    readonly turn: number,
    readonly size: number,
    readonly isOfSource: boolean,
    readonly record: PartRecord | undefined,
  ) {}
}

/** The items of a part from one offset up to another, that have not started. */
export interface Range {
  readonly part: Part;
  from: number;
  to: number;
  /** Set where a slice of them was lost or refused, so that the item that is to blame fails alone. */
  readonly singly: boolean;
}

/** A source whose items are the parts of another, with the same cursors. */
export class PartsOfSource extends Source<unknown> {
  constructor(
    private readonly source: Source<unknown>,
    private readonly division: SourceParts<unknown>,
  ) {
    super();
  }

  open(cursor?: unknown, context?: SourceContext): ReturnType<Source<unknown>["open"]> {
    return this.division.open(cursor, context);
  }

  fingerprint(): Awaitable<string | undefined> {
    return this.source.fingerprint();
  }
}
