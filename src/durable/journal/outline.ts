import { traitsOf, type Plan, type Program } from "../../flow/program.js";
import type { FlowGraph } from "../../flow/structure.js";

/** All that gives a stored position or value its meaning, for one site. Policies and code are left out. */
export interface NodeOutline {
  readonly kind: string;
  readonly address: string;
  readonly traits: string;
  /** The name, if it has one, and the first site of each child. */
  readonly children: readonly (readonly [name: string, first: number])[];
}

/** One version of a journal's flow. Entries name sites by their place in `nodes`. */
export interface Outline {
  /** The first site of the plan that an instance starts with. */
  readonly root: number;
  readonly nodes: readonly NodeOutline[];
  /** Each site's stable number: what it had in the version that it first stood in, or else one never used before. */
  readonly labels: readonly number[];
}

export function outlineOf({ sites }: Program, root: Plan): Outline {
  const nodes = sites.map((site) => ({
    kind: site.kind,
    address: site.address,
    traits: traitsOf(site).join(" "),
    children: site.children.map((plan, index) => [site.arrow.labels?.[index] ?? "", plan.first.id] as const),
  }));
  return { root: root.first.id, nodes, labels: sites.map(({ id }) => id) };
}

/** Format 1 has a line of text for each site. The graph in its header has the addresses, and lacks a stream's join. */
export function outlineOfFormat1(lines: readonly string[], graph: FlowGraph, name: string): Outline {
  const addresses = (graph.vertexColumns.get("address") ?? []) as ArrayLike<string>;
  const nodes = lines.map((line, id): NodeOutline => {
    const [kind] = line.split(" ", 1);
    const address = addresses[id] ?? name;
    const rest = line.slice(kind.length + address.length + 1);
    const isLabelled = kind === "branch" || kind === "forkJoin";
    const [, traits, children] = (isLabelled ? /^( as \S+)?(.*)$/s : /^(.*?)((?: >\d+)?)$/s).exec(rest)!;
    const named = Array.from(
      children.matchAll(/ (.*?)>(\d+)/gs),
      ([, label, first]) => [label, Number(first)] as const,
    );
    return { kind, address, traits: (traits ?? "").slice(1), children: named };
  });
  return { root: lines.length > addresses.length ? addresses.length : 0, nodes, labels: lines.map((_, id) => id) };
}

/** The sites of the plan that starts at `first`, with its end. */
export function planAt({ nodes }: Outline, first: number): number[] {
  const sites = [first];
  while (nodes[sites.at(-1)!].kind !== "end") sites.push(first + sites.length);
  return sites;
}
