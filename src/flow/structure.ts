import { Graph } from "../graph/graph.js";
import { isDispatch, type Program, type Site } from "./program.js";

/** The properties of a vertex of `flow.toGraph()`. Its `type` is the builder's method, or `input` or `end`. */
export interface NodeProperties {
  readonly address: string;
  /** The last part of the address. */
  readonly name: string;
  /** The id of the first vertex of the flow that it is in, and that flow's name, if it has one. */
  readonly flow: number;
  readonly flowName: string | undefined;
  /** The id of the arrow that leads to that flow; missing in the root. */
  readonly caller: number | undefined;
  /** For a step: `plain`, `filter`, `distinct`, `stateful` or `batched`. For an `input` that is checked: `schema`. */
  readonly nodeKind: string | undefined;
  readonly offload: boolean;
  /** Whether the same node also stands at another address. */
  readonly shared: boolean;
}

/** The properties of an edge of `flow.toGraph()`. */
export interface ArrowProperties {
  /** `next` within a flow; `dependent` or `dispatched` to the first vertex of a child; `failure` to a `recover`. */
  readonly arrow: "next" | "dependent" | "dispatched" | "failure";
  /** Whether it starts zero or more flows, decided at run time. */
  readonly crossed: boolean;
  /** The child's name in a `branch` or `forkJoin`. */
  readonly label: string | undefined;
}

/** A flow's structure. Vertex ids are the `id`s of `handle.stats().nodes`. */
export type FlowGraph = Graph<NodeProperties, ArrowProperties, { name: string }>;

const CROSSED = new Set(["mapJoin", "collect", "graphJoin", "mapDispatch", "gather"]);

export function structureOfProgram({ root, plans }: Program): FlowGraph {
  const builder = Graph.builder<NodeProperties, ArrowProperties, { name: string }>({
    properties: { name: root.address },
  });
  const sites = plans.flatMap((plan) => plan.sites);
  const uses = new Map<unknown, number>();
  for (const { behaviour } of sites) if (behaviour) uses.set(behaviour, (uses.get(behaviour) ?? 0) + 1);
  for (const site of sites) {
    builder.addVertex(site.id, propertiesOf(site, (uses.get(site.behaviour) ?? 0) > 1), { type: site.kind });
  }
  for (const site of sites) {
    const link = (to: Site, arrow: ArrowProperties["arrow"], crossed = false, label?: string): void =>
      void builder.addEdge(site.id, to.id, { arrow, crossed, label });
    if (site.kind !== "end") link(site.next, "next");
    if (site.recovery?.id === site.id + 1) link(site.recovery, "failure");
    const arrow = isDispatch(site) || site.kind === "gather" ? "dispatched" : "dependent";
    site.children.forEach((child, n) => link(child.first, arrow, CROSSED.has(site.kind), site.arrow.labels?.[n]));
  }
  return builder.build();
}

function propertiesOf({ kind, address, plan, behaviour, offloaded }: Site, shared: boolean): NodeProperties {
  return {
    address,
    name: behaviour?.name ?? address.slice(address.lastIndexOf("/") + 1),
    flow: plan.first.id,
    flowName: plan.definition.name,
    caller: plan.caller?.id,
    nodeKind: kind === "input" && plan.definition.schema ? "schema" : behaviour?.kind,
    offload: offloaded,
    shared,
  };
}
