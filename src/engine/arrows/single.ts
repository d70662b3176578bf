/** The arrows that have one child at a time: `call`, `branch`, `loop` and `recover`. */
import { copy } from "../../codec/copy.js";
import type { FlowError } from "../../errors/flow-error.js";
import { preview } from "../../errors/message.js";
import { isCallback, type Recovery } from "../../flow/children.js";
import type { Site } from "../../flow/program.js";
import type { Fiber } from "../fiber.js";
import { Frame } from "../frame.js";
import { pace } from "../pace.js";

export class Single extends Frame {
  constructor(owner: Fiber, site: Site) {
    super(owner.run, site, owner);
  }

  begin(value: unknown): void {
    this.startPart(0, this.site.children[0], value);
  }

  onResult(fiber: Fiber, value: unknown): void {
    this.release(fiber);
    this.complete(value);
  }

  onNoResult(fiber: Fiber): void {
    this.release(fiber);
    this.completeEmpty();
  }

  /** The child that an earlier process had started here, which settles the branch or the turn. */
  protected storedIndex(): number | undefined {
    return this.owner!.entry?.storedFlows(this.site.id).at(-1)?.index;
  }
}

export class Branch extends Single {
  override begin(value: unknown): void {
    const stored = this.storedIndex();
    if (stored === undefined) this.ask(value);
    else this.startPart(stored, this.site.children[stored], value);
  }

  protected override onAnswer(choice: unknown, value: unknown): void {
    const labels = this.site.arrow.labels!;
    const index = typeof choice === "object" || typeof choice === "symbol" ? -1 : labels.indexOf(`${choice as string}`);
    if (index >= 0) return this.startPart(index, this.site.children[index], value);
    this.failWith(new RangeError(`there is no branch named ${preview(choice)}; there are ${labels.join(", ")}`));
  }
}

export class Loop extends Single {
  private finishedTurn = 0;

  override begin(value: unknown): void {
    this.startPart(this.storedIndex() ?? 0, this.site.children[0], value);
  }

  override hasMore(): boolean {
    return true;
  }

  override onResult(fiber: Fiber, value: unknown): void {
    this.finishedTurn = fiber.index;
    this.release(fiber);
    this.ask(value);
  }

  protected override onAnswer(done: unknown, value: unknown): void {
    if (done) return this.complete(value);
    if (!pace.enter()) return this.againLater(value);
    this.again(value);
    pace.leave();
  }

  private againLater(value: unknown): void {
    pace.defer(() => this.stop ?? this.again(value));
  }

  private again(value: unknown): void {
    const finished = this.finishedTurn;
    const { id, children } = this.site;
    const { entry } = this.owner!;
    try {
      entry?.admit(id, finished + 1, children[0].first, value, false);
    } catch (thrown) {
      return this.failWith(thrown);
    }
    entry?.forgetFlow(id, finished);
    this.startPart(finished + 1, children[0], value);
  }
}

export class Recover extends Single {
  override begin(error: unknown): void {
    const { arrow, recovery } = this.site;
    const kept = this.owner!.input;
    // It is a copy already, so copying it again cannot throw.
    const input = recovery && !arrow.options.share ? copy(kept) : kept;
    super.begin(isCallback(arrow.children[0]) ? ({ error: error as FlowError, input } satisfies Recovery) : input);
  }
}
