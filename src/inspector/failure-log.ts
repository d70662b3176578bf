import type { FailureText } from "../engine/watch/failure-text.js";
import { patternOf } from "../errors/message.js";
import { locationText, userFrames } from "../support/source-location.js";
import { withoutSecrets } from "../support/secrets.js";
import type { Failure } from "./protocol.js";

/** Of each kind, this many of the first failures are kept, and as many of the latest. */
const EACH_END = 50;
/** Past this no kind's list grows, though each still gets its first. */
const MAX_KEPT = 2000;
/** Past this, all of a node's failures that are of no known kind are one kind. */
const MAX_KINDS = 200;

interface Kind {
  readonly number: number;
  count: number;
  readonly kept: Failure[];
}

let lastId = 0;

/** Counts failures by kind, and keeps some of each, so that a flood of one kind crowds out no other. */
export class FailureLog {
  private readonly kinds = new Map<string, Kind>();
  private size = 0;

  /** `describe` is called only if it is kept. With `isOptional` it is not, if it would only replace another. */
  add(
    { node = "", message }: { readonly node?: string; readonly message: string },
    handled: boolean,
    describe: () => FailureText,
    isOptional: () => boolean = () => false,
  ): void {
    const kind = this.kindOf(`${handled} ${node}`, message);
    const { kept } = kind;
    kind.count++;
    const isFull = kept.length >= 2 * EACH_END || (this.size >= MAX_KEPT && kept.length > 0);
    if (isFull && (kept.length === 1 || isOptional())) return;
    if (isFull) kept.splice(Math.ceil(kept.length / 2), 1);
    else this.size++;
    kept.push(this.failureOf(describe(), kind.number));
  }

  get kindCounts(): number[] {
    return Array.from(this.kinds.values(), ({ count }) => count);
  }

  /** Oldest first. */
  all(): Failure[] {
    return [...this.kinds.values()].flatMap(({ kept }) => kept).sort((a, b) => a.id - b.id);
  }

  private kindOf(where: string, message: string): Kind {
    const { kinds } = this;
    let key = `${where} ${patternOf(message)}`;
    if (kinds.size >= MAX_KINDS && !kinds.has(key)) key = where;
    return kinds.get(key) ?? kinds.set(key, { number: kinds.size, count: 0, kept: [] }).get(key)!;
  }

  /** An older release stored its failures with their secrets. */
  private failureOf(text: FailureText, kind: number): Failure {
    const [message, input, stack] = [text.message, text.input, text.stack].map(withoutSecrets);
    const found = userFrames(stack).at(0);
    return { ...text, id: ++lastId, kind, message, input, stack, place: found ? locationText(found) : undefined };
  }
}
