import { preview } from "../errors/message.js";
import type { GraphBuilder, GraphOptions } from "./builder.js";
import type { Properties } from "./columns.js";
import { GraphError } from "./errors.js";
import { Graph } from "./graph.js";
import type { Id } from "./ids.js";

/** What {@link buildGraph} takes unless told otherwise: an edge or a vertex. Its other fields become properties. */
export type GraphItem =
  | readonly [from: Id, to: Id, properties?: Properties]
  | { readonly from: Id; readonly to: Id }
  | { readonly source: Id; readonly target: Id }
  | { readonly id: Id; readonly type?: string };

/** Adds one result of a join to the graph being built. */
export type AddToGraph<Item, V, E, G> = (builder: GraphBuilder<V, E, G>, item: Item) => unknown;

/** A collector, to give to a join as `into`. */
export interface GraphCollector<Item, Result> {
  open(): { add(item: Item): void; finish(): Result };
}

/**
 * Collects the results of a join into a `Graph`. Each is an edge, as `[from, to]`, `{ from, to }` or
 * `{ source, target }`, or a vertex, as `{ id }`; other fields become its properties.
 */
export function buildGraph(options?: GraphOptions): GraphCollector<GraphItem | Properties, Graph>;
/**
 * Collects the results of a join into a `Graph`, calling `add` for each.
 *
 * @example buildGraph((graph, page: Page) => page.links.forEach((link) => graph.addEdge(page.url, link)))
 */
export function buildGraph<Item, V = Properties, E = Properties, G = Properties>(
  add: AddToGraph<Item, V, E, G>,
  options?: GraphOptions<G>,
): GraphCollector<Item, Graph<V, E, G>>;
export function buildGraph(
  first?: GraphOptions | AddToGraph<unknown, Properties, Properties, Properties>,
  second?: GraphOptions,
): GraphCollector<unknown, Graph> {
  const [add, options] = typeof first === "function" ? [first, second] : [addItem, first];
  return {
    open() {
      const builder = Graph.builder(options);
      // What `add` returns is passed on, so that the join waits for a promise and hears of its failure.
      return { add: (item) => add(builder, item) as void, finish: () => builder.build() };
    },
  };
}

function addItem(builder: GraphBuilder, item: unknown): unknown {
  if (Array.isArray(item) && item.length <= 3) return builder.addEdge(...(item as [Id, Id, Properties?]));
  const fields = Object(item) as Record<string, Id>;
  if ("from" in fields && "to" in fields) {
    const { from, to, ...properties } = fields;
    return builder.addEdge(from, to, properties);
  }
  if ("source" in fields && "target" in fields) {
    const { source, target, ...properties } = fields;
    return builder.addEdge(source, target, properties);
  }
  if ("id" in fields) {
    const { id, type, ...properties } = fields;
    if (typeof type === "string") return builder.addVertex(id, properties, { type });
    return builder.addVertex(id, { ...properties, type });
  }
  const shapes = "[from, to], { from, to }, { source, target } or { id }";
  const remedy = "For other shapes, use buildGraph((builder, item) => ...)";
  throw new GraphError("INVALID_GRAPH", `buildGraph takes ${shapes}, not ${preview(item)}. ${remedy}`);
}
