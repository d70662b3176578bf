import type { FlowError } from "../../errors/flow-error.js";
import { preview } from "../../errors/message.js";
import type { Plan, Site } from "../../flow/program.js";
import { isFatal } from "../failures.js";
import type { Fiber } from "../fiber.js";
import { checkedKey } from "../../flow/key.js";
import { MemoryKeys, type SeenKeys } from "./backlog.js";
import type { Supply } from "./lane.js";
import { Scope } from "./scope.js";

/** `gather`. */
export class Gather extends Scope {
  private readonly seen: SeenKeys | undefined;

  constructor(owner: Fiber, site: Site) {
    super(owner.run, site, owner);
    this.entry = owner.entry?.joinAt(site);
    this.seen = site.arrow.options.distinctBy && (this.entry?.seenKeys() ?? new MemoryKeys());
  }

  begin(value: unknown): void {
    this.openCollectors(value);
    if (this.stop) return;
    try {
      this.addSupply(this.site, value, () => this.select(value), this.entry);
      if (this.entry) this.restore(this.entry);
    } catch (thrown) {
      this.failWith(thrown, "SOURCE_FAILED");
    }
  }

  protected accepts(plan: Plan, input: unknown): boolean {
    if (this.seen === undefined || plan !== this.site.children[0]) return true;
    const key = checkedKey(this.site.arrow.options.distinctBy!(input), "distinctBy");
    // Most often a misspelt property, which would drop every item but the first.
    if (key === undefined) throw new TypeError(`distinctBy gave no key for ${preview(input)}`);
    return this.seen.add(key);
  }

  onResult(fiber: Fiber, result: unknown): void {
    const plan = fiber.site.plan;
    this.run.reportDispatched({ node: plan.address, result });
    if (this.stop) return this.childEnded(fiber, false);
    if (plan !== this.site.children[0]) return this.onNoResult(fiber);
    this.tally.collected++;
    this.childEnded(fiber, this.results!.add(result));
  }

  onNoResult(fiber: Fiber): void {
    this.tally.itemsFiltered++;
    this.childEnded(fiber);
  }

  override onFailure(fiber: Fiber, error: FlowError): void {
    this.run.reportDispatched({ node: fiber.site.plan.address, error });
    const failure = this.failureOf(fiber, error);
    if (!failure) return super.onFailure(fiber, error);
    this.tally.itemsFailed++;
    this.childEnded(fiber, this.failures!.add(failure));
  }

  /** The lazy items of one flow's `mapDispatch` fail as that flow would have, had they been worked out at once. */
  protected onSupplyFailure(error: FlowError, { site, value, entry }: Supply): void {
    const handled = this.catches && site !== this.site && !isFatal(error) && !this.stop;
    this.run.reportFailure(error, value, handled);
    if (!handled) return this.fail(error);
    this.tally.read++;
    this.tally.itemsFailed++;
    if (this.failures!.add({ input: value, error })) entry?.drop();
  }
}
