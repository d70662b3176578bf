import type { Program, Site } from "./program.js";

/** Every site once: each flow's in the order written, with the sites of a child straight after its arrow. */
export function sitesInReadingOrder(program: Program): Site[] {
  const order: Site[] = [];
  const pending = program.root.sites.toReversed();
  for (let site = pending.pop(); site; site = pending.pop()) {
    order.push(site);
    for (const child of site.children.toReversed()) {
      if (child.caller === site) for (const inner of child.sites.toReversed()) pending.push(inner);
    }
  }
  return order;
}
