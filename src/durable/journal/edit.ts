import { planAt, type NodeOutline, type Outline } from "./outline.js";

/** One plan before and after. The lists hold its nodes, without its input and its end. */
export interface PlanPair {
  readonly old: PlanSites;
  readonly now: PlanSites;
}

export interface PlanSites {
  readonly first: number;
  readonly nodes: readonly number[];
  readonly end: number;
}

/**
 * Matches the nodes of two versions of a flow. A node's identity is its address, and its occurrence where an address
 * repeats. Nodes that share an address are matched only if all of them are as they were.
 */
export class Edit {
  /** From the id of a site that was, to its id now. */
  readonly sites = new Map<number, number>();
  /** By the first site that the plan had. */
  readonly plans = new Map<number, PlanPair>();

  constructor(
    readonly old: Outline,
    readonly now: Outline,
  ) {
    const nameOf = (outline: Outline): string => outline.nodes[planAt(outline, outline.root).at(-1)!].address;
    const pending = nameOf(old) === nameOf(now) ? [[old.root, now.root]] : [];
    for (const [was, is] of pending) {
      if (this.plans.has(was)) continue;
      const pair = { old: sitesOf(old, was), now: sitesOf(now, is) };
      this.plans.set(was, pair);
      this.match(pair);
      for (const site of pair.old.nodes) {
        const { children } = now.nodes[this.sites.get(site) ?? pair.now.end];
        for (const [name, first] of old.nodes[site].children) {
          const child = children.find(([other]) => other === name);
          if (child) pending.push([first, child[1]]);
        }
      }
    }
  }

  private match(pair: PlanPair): void {
    const { old, now } = this;
    this.sites.set(pair.old.end, pair.now.end);
    if (old.nodes[pair.old.first].kind === "input" && now.nodes[pair.now.first].kind === "input") {
      this.sites.set(pair.old.first, pair.now.first);
    }
    const candidates = byIdentity(now, pair.now.nodes);
    for (const [identity, were] of byIdentity(old, pair.old.nodes)) {
      const are = candidates.get(identity) ?? [];
      if (were.length !== are.length) continue;
      if (were.length > 1 && were.some((site, n) => deepText(old, site) !== deepText(now, are[n]))) continue;
      were.forEach((site, n) => this.sites.set(site, are[n]));
    }
  }

  /** Whether a node that was is still there, and what it stores means the same. */
  isUnchanged(site: number): boolean {
    return this.old.nodes[site].traits === this.now.nodes[this.sites.get(site) ?? -1]?.traits;
  }

  /**
   * For each plan that differs: what was added, removed, changed or moved, and the first site that was, on the main
   * path, that a flow could have reached only by passing one of those places.
   */
  differences(): { readonly pair: PlanPair; readonly from: number; readonly changes: string[] }[] {
    const { old, now, sites } = this;
    return [...this.plans.values()].flatMap((pair) => {
      const [were, are] = [mainPath(old, pair.old), mainPath(now, pair.now)];
      const from = were.find((site, n) => sites.get(site) !== are[n] || !this.isUnchanged(site));
      if (from === undefined) return [];
      const kept = were.filter((site) => sites.has(site));
      const matched = new Set(kept.map((site) => sites.get(site)));
      const inOrder = are.filter((site) => matched.has(site));
      const changes = [
        ...are.filter((site) => !matched.has(site)).map((site) => `${now.nodes[site].address} was added`),
        ...were.filter((site) => !sites.has(site)).map((site) => `${old.nodes[site].address} was removed`),
        ...kept
          .filter((site) => !this.isUnchanged(site))
          .map((site) => `${old.nodes[site].address || "the stream"} has other options`),
        ...kept
          .filter((site, n) => sites.get(site) !== inOrder[n])
          .map((site) => `${old.nodes[site].address} was moved`),
      ];
      return { pair, from, changes };
    });
  }
}

function sitesOf(outline: Outline, first: number): PlanSites {
  const sites = planAt(outline, first);
  const end = sites.pop()!;
  return { first, nodes: sites.filter((site) => outline.nodes[site].kind !== "input"), end };
}

/** The sites that a flow passes if nothing fails. */
export function mainPath(outline: Outline, { nodes, end }: PlanSites): number[] {
  return [...nodes.filter((site) => outline.nodes[site].kind !== "recover"), end];
}

export function identityOf({ kind, address }: NodeOutline): string {
  return `${kind} ${address}`;
}

function byIdentity(outline: Outline, sites: readonly number[]): Map<string, number[]> {
  const groups = new Map<string, number[]>();
  for (const site of sites) {
    const identity = identityOf(outline.nodes[site]);
    if (!groups.get(identity)?.push(site)) groups.set(identity, [site]);
  }
  return groups;
}

/** A node and all beneath it. Recursion, which leads to a lower site, is not followed. */
function deepText(outline: Outline, top: number): string {
  const sites = [top];
  for (const site of sites) {
    for (const [, first] of outline.nodes[site].children) if (first > site) sites.push(...planAt(outline, first));
  }
  const texts = sites.map((site) => outline.nodes[site]);
  return JSON.stringify(texts.map((node) => [identityOf(node), node.traits, node.children.map(([name]) => name)]));
}
