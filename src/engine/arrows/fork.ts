import { copy } from "../../codec/copy.js";
import type { Site } from "../../flow/program.js";
import { setField } from "../../support/fields.js";
import { launch } from "../core/advance.js";
import type { Fiber } from "../core/fiber.js";
import { Frame } from "../core/frame.js";
import { DROPPED } from "../core/outcome.js";
import { countBranches } from "../core/admission.js";

/** `forkJoin`. */
export class Fork extends Frame {
  private readonly results: unknown[];
  private unfinished: number;

  constructor(owner: Fiber, site: Site) {
    super(owner.instance, site, owner);
    this.unfinished = site.children.length;
    this.results = new Array<unknown>(this.unfinished);
  }

  begin(value: unknown): void {
    const owner = this.owner!;
    const { children, arrow } = this.site;
    if (children.length === 0) return this.complete({});
    countBranches(owner, children.length - 1);
    // The last child gets the value itself, so each copy is made while that is still untouched.
    for (let index = 0; index < children.length && !this.cancellation; index++) {
      let given;
      try {
        given = arrow.options.share || index === children.length - 1 ? value : copy(value);
      } catch (thrown) {
        return this.failWith(thrown);
      }
      const fiber = this.spawn(index);
      fiber.admission = owner.admission;
      fiber.holder = owner.holder;
      fiber.record = owner.record?.childAt(this.site, index);
      launch(fiber, children[index], given);
    }
  }

  onResult(fiber: Fiber, value: unknown): void {
    this.results[fiber.index] = value;
    this.release(fiber);
    if (--this.unfinished > 0) return countBranches(this.owner!, -1);
    const labels = this.site.arrow.labels!;
    const joined = {};
    for (let index = 0; index < labels.length; index++) {
      if (this.results[index] === DROPPED) return this.completeEmpty();
      setField(joined, labels[index], this.results[index]);
    }
    this.complete(joined);
  }

  onNoResult(fiber: Fiber): void {
    this.onResult(fiber, DROPPED);
  }

  override onStop(): void {
    if (this.unfinished > 1) countBranches(this.owner!, 1 - this.unfinished);
  }
}
