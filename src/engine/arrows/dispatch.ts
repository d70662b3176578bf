/** `dispatch` and `mapDispatch`, from the side of the flow that goes on. */
import { copy } from "../../codec/copy.js";
import type { Site } from "../../flow/program.js";
import { advance, failWith, retire } from "../advance.js";
import { StepContext, type ContextHost, type ContextOwner } from "../context.js";
import type { Fiber } from "../fiber.js";
import type { Frame } from "../frame.js";

export function enterDispatch(fiber: Fiber, site: Site, value: unknown): void {
  if (fiber.entry?.hasDispatched(site)) return advance(fiber, site.next, value);
  const { pressure } = fiber.frame.scope!.laneOf(site.children[0]);
  if (!site.recursive && pressure.pausesCreators) {
    return pressure.creators.push(fiber.pause("backlog", () => enterDispatch(fiber, site, value)));
  }
  let next;
  try {
    next = handOver(fiber, site, value);
  } catch (thrown) {
    return failWith(fiber, site, thrown, value, 0, "SOURCE_FAILED");
  }
  fiber.entry?.noteDispatched(site);
  if (fiber.cancelled) retire(fiber);
  else advance(fiber, site.next, next);
}

/** Gives the scope its new flows, and returns the value that the creator goes on with. */
function handOver(fiber: Fiber, site: Site, value: unknown): unknown {
  const scope = fiber.frame.scope!;
  const { select, options } = site.arrow;
  const items = select
    ? select(value, new StepContext(new ItemsOwner(fiber.contextOwner, scope), site, fiber.index, 1))
    : [value];
  if (Array.isArray(items) || items instanceof Set) {
    scope.addInputs(site, Array.isArray(items) ? items : [...items]);
    return value;
  }
  const entry = scope.supplyEntry(site, value);
  try {
    scope.addSupply(site, value, () => items, entry);
  } catch (thrown) {
    entry?.drop();
    throw thrown;
  }
  // Lazy items may read the value later, so it is the creator that takes a copy.
  return options.share ? value : copy(value);
}

/** Lazy items outlive the flow that made them, so their signal is the scope's. */
class ItemsOwner implements ContextOwner {
  constructor(
    private readonly creator: ContextOwner,
    private readonly scope: Frame,
  ) {}

  get family(): string {
    return this.creator.family;
  }

  get host(): ContextHost {
    return this.scope.host;
  }

  signalFor(): AbortSignal {
    return this.scope.signalFor();
  }
}
