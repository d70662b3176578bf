import type { Vertex } from "../../graph/vertex.js";
import type { ArrowProperties, FlowGraph, NodeProperties } from "../structure.js";
import type { Box, Drawing, Link, Mark, Shape } from "./drawing.js";
import { labelOf } from "./label.js";

type Place = Vertex<NodeProperties, ArrowProperties>;

/** Puts a flow's structure into the model's notation. This alone decides what is drawn; the formats decide how. */
export function drawingOf(graph: FlowGraph): Drawing {
  const flows = new Map<number, Place[]>();
  for (const place of graph.vertices()) {
    const id = place.get("flow");
    (flows.get(id) ?? flows.set(id, []).get(id)!).push(place);
  }
  const draft = new Draft(graph, flows);
  for (const [id, places] of flows) draft.addFlow(id, places);
  return {
    name: labelOf(graph.get("name")),
    shapes: draft.shapes,
    boxes: [...draft.boxes.values()],
    links: draft.links,
  };
}

class Draft {
  readonly shapes: Shape[] = [];
  readonly boxes = new Map<number, Box>();
  readonly links: Link[] = [];
  /** For each flow, the box that holds what it dispatches: that of the nearest `gather`. */
  private readonly owners = new Map<number, number | undefined>();

  constructor(
    private readonly graph: FlowGraph,
    private readonly flows: ReadonlyMap<number, readonly Place[]>,
  ) {}

  addFlow(id: number, places: readonly Place[]): void {
    const callerId = places[0].get("caller");
    const caller = callerId === undefined ? undefined : this.graph.vertex(callerId);
    if (caller && this.hidesChild(caller)) return;
    this.addBox(id, places[0], caller);
    const exit = this.exitOf(id);
    for (const place of places) {
      if (isSilentInput(place) || (place.type === "end" && place.id !== exit)) continue;
      this.shapes.push(shapeOf(this.drawnAs(place), id));
      if (place.type !== "end") this.addLinks(place, exit);
    }
  }

  private addBox(id: number, first: Place, caller: Place | undefined): void {
    const home = caller?.get("flow");
    const owner = caller?.type === "gather" ? home : this.owners.get(home ?? -1);
    this.owners.set(id, owner);
    const role = !caller ? "root" : dispatches(caller) ? "dispatched" : "joined";
    const parent = role === "joined" ? home : owner;
    const depth = (this.boxes.get(parent ?? -1)?.depth ?? 0) + (role === "joined" ? 1 : 0);
    this.boxes.set(id, { id, parent, role, depth, title: labelOf(first.get("flowName") ?? "") });
  }

  private addLinks(place: Place, exit: number): void {
    const from = this.drawnAs(place).id as number;
    const edges = place.outEdges();
    const next = edges.find((edge) => edge.get("arrow") === "next")!.to.id as number;
    // Where the flow goes on from: the ends of the children that it waits for, or else from here.
    const returns = new Set<number>();
    for (const { to, properties } of this.hidesChild(place) ? edges.filter(staysInFlow) : edges) {
      const { arrow, crossed, label } = properties;
      if (arrow === "next") continue;
      const entry = this.drawnAs(to).id as number;
      if (arrow === "failure") {
        this.link(from, entry, { line: "failure", label: "on failure" });
        continue;
      }
      const child = to.get("flow");
      const back = to.get("caller") !== from;
      const use = label === undefined ? place.type! : `${place.type}: ${labelOf(label)}`;
      this.link(from, entry, { line: arrow, crossed, label: use, back, enters: back ? undefined : child });
      returns.add(back || dispatches(place) ? from : this.exitOf(child));
      if (place.type === "loop" && !back) this.link(this.exitOf(child), entry, { label: "repeat", back: true });
    }
    if (from !== exit) for (const last of returns.size > 0 ? returns : [from]) this.link(last, next, {});
  }

  private link(from: number, to: number, traits: Partial<Link>): void {
    this.links.push({
      from,
      to,
      line: "dependent",
      crossed: false,
      label: "",
      enters: undefined,
      back: false,
      ...traits,
    });
  }

  /** The child of a `collect` is empty, and that of a `recover` may be only its function. */
  private hidesChild(place: Place): boolean {
    return place.type === "collect" || this.handlerOf(place) !== undefined;
  }

  private handlerOf(place: Place): Place | undefined {
    if (place.type !== "recover") return undefined;
    const first = place.successors().find((to) => to.get("caller") === place.id);
    return first?.type === "step" && first.get("address") === place.get("address") ? first : undefined;
  }

  private drawnAs(place: Place): Place {
    return isSilentInput(place) ? place.successors()[0] : (this.handlerOf(place) ?? place);
  }

  /** The last shape of a flow. Its end is drawn only where it has no single last node to stand for it. */
  private exitOf(flow: number): number {
    const places = this.flows.get(flow)!;
    const last = places.at(-2);
    const standsAlone = last && (isStep(last.type) || last.type === "collect" || dispatches(last));
    return (standsAlone ? last : places.at(-1)!).id as number;
  }
}

function isStep(type: string | undefined): boolean {
  return type === "step" || type === "sleep" || type === "waitFor";
}

function dispatches({ type }: Place): boolean {
  return type === "dispatch" || type === "mapDispatch";
}

function staysInFlow({ from, to }: { from: Place; to: Place }): boolean {
  return from.get("flow") === to.get("flow");
}

/** An input with no schema only keeps the value for a `recover`. */
function isSilentInput(place: Place): boolean {
  return place.type === "input" && place.get("nodeKind") === undefined;
}

function shapeOf({ id, type, properties }: Place, box: number): Shape {
  const { address, name, nodeKind, offload, shared } = properties;
  const marks: Mark[] = [];
  if (type === "sleep" || type === "waitFor") marks.push(type);
  if (nodeKind === "filter" || nodeKind === "distinct" || nodeKind === "stateful" || nodeKind === "batched")
    marks.push(nodeKind);
  if (offload) marks.push("offloaded");
  if (shared) marks.push("shared");
  const form = isStep(type) ? "step" : type === "end" ? type : "junction";
  const text = type === "end" ? "" : type === "input" ? "input" : labelOf(name);
  return { id: id as number, box, form, name: text, address, kind: type!, marks };
}
