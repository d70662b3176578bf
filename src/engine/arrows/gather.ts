import type { FlowError } from "../../errors/flow-error.js";
import type { Plan, Site } from "../../flow/program.js";
import type { Fiber } from "../fiber.js";
import { checkedKey } from "../key.js";
import { MemoryKeys, type SeenKeys } from "./backlog.js";
import { Scope } from "./scope.js";

/** `gather`. */
export class Gather extends Scope {
  private readonly seen: SeenKeys | undefined;
  private unwanted = false;

  constructor(owner: Fiber, site: Site) {
    super(owner.run, site, owner);
    this.entry = owner.entry?.joinAt(site);
    this.seen = site.arrow.options.distinctBy && (this.entry?.seenKeys() ?? new MemoryKeys());
  }

  begin(value: unknown): void {
    this.openCollectors(value);
    if (this.stop) return;
    try {
      this.addSupply(this.site, () => this.select(value), this.entry);
      if (this.entry) this.restore(this.entry);
    } catch (thrown) {
      this.failWith(thrown, "SOURCE_FAILED");
    }
  }

  protected accepts(plan: Plan, input: unknown): boolean {
    if (this.unwanted) return false;
    if (this.seen === undefined || plan !== this.site.children[0]) return true;
    return this.seen.add(checkedKey(this.site.arrow.options.distinctBy!(input), "distinctBy"));
  }

  protected override cutShort(): void {
    this.unwanted = true;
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

  protected onSupplyFailure(error: FlowError): void {
    this.run.reportFailure(error, undefined, false);
    this.fail(error);
  }
}
