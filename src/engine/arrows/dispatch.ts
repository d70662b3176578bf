/** `dispatch` and `mapDispatch`, from the side of the flow that goes on. */
import { copy } from "../../codec/copy.js";
import type { Site } from "../../flow/program.js";
import { advance, failWith, retire } from "../core/advance.js";
import type { Fiber } from "../core/fiber.js";
import type { Scope } from "./scope.js";

export function enterDispatch(fiber: Fiber, site: Site, value: unknown): void {
  if (fiber.record?.hasDispatched(site)) return advance(fiber, site.next, value);
  const scope = fiber.frame.scope as Scope;
  const { pressure } = scope.queueOf(site.children[0]);
  if (!site.recursive && pressure.pausesCreators) {
    return pressure.creators.push(fiber.pause("backlog", () => enterDispatch(fiber, site, value)));
  }
  let next;
  try {
    next = handOver(fiber, scope, site, value);
  } catch (thrown) {
    return failWith(fiber, site, thrown, value, 0, "SOURCE_FAILED");
  }
  fiber.record?.noteDispatched(site);
  if (fiber.cancelled) retire(fiber);
  else advance(fiber, site.next, next);
}

/** Gives the scope its new flows, and returns the value that the creator goes on with. */
function handOver({ contextOwner, index, depth, record }: Fiber, scope: Scope, site: Site, value: unknown): unknown {
  const { select, options } = site.arrow;
  const items = select ? select(value, scope.itemsContext(site, contextOwner, index)) : [value];
  if (Array.isArray(items) || items instanceof Set) {
    scope.addInputs(site, Array.isArray(items) ? items : [...items], depth + 1);
    return value;
  }
  scope.addLazyItems({ site, value, family: record && contextOwner.family, index, depth: depth + 1 }, () => items);
  // Lazy items may read the value later, so it is the creator that takes a copy.
  return options.share ? value : copy(value);
}
