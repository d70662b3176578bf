import type { FlowError } from "../errors/flow-error.js";
import { FlowValue, type Arrow, type Definition } from "./arrow.js";
import type { Context } from "./context.js";
import { node, NodeValue } from "./node.js";

/** A child as the compiler needs it. */
export interface ResolvedChild {
  readonly definition: Definition;
  /** Set if the child is a single node, whose address then needs no second part. */
  readonly nodeName: string | undefined;
}

/** The input of the step that a `recover` function becomes. */
export interface Recovery {
  readonly error: FlowError;
  readonly input: unknown;
}

// Remembered so that a callback runs once, and so that a node used as a child twice is one flow to a `gather`.
const childrenOfArrow = new WeakMap<Arrow, (ResolvedChild | undefined)[]>();
const flowOfNode = new WeakMap<object, ResolvedChild>();

/** The arrow's children, with `undefined` for anything that is not a flow, a node, or a callback that returns one. */
export function childrenOf(arrow: Arrow): (ResolvedChild | undefined)[] {
  let children = childrenOfArrow.get(arrow);
  if (!children) {
    children = arrow.children.map((child) => resolve(isCallback(child) ? unwrap(arrow, child) : child));
    childrenOfArrow.set(arrow, children);
  }
  return children;
}

/** A ready-made node, such as `fetchPage`, is a function too. */
export function isCallback(child: unknown): child is object {
  return typeof child === "function" && !(child instanceof NodeValue);
}

function unwrap(arrow: Arrow, callback: object): unknown {
  if (arrow.kind !== "recover") return (callback as (flow: FlowValue) => unknown)(arrow.emptyFlow!());
  const handle = callback as (error: FlowError, input: unknown, context: Context) => unknown;
  return node(arrow.options.name ?? "", ({ error, input }: Recovery, context) => {
    const result = handle(error, input, context);
    if (resolve(result)) throw new TypeError("recover takes a flow or node itself, not a callback that returns one");
    return result;
  });
}

export function resolve(child: unknown): ResolvedChild | undefined {
  if (child instanceof FlowValue) return { definition: child.definition, nodeName: undefined };
  if (!(child instanceof NodeValue)) return undefined;
  let resolved = flowOfNode.get(child);
  if (!resolved) {
    const last: Arrow = { kind: "step", options: {}, children: [], behaviour: child.behaviour };
    resolved = {
      definition: { name: undefined, schema: undefined, options: {}, last, before: undefined },
      nodeName: child.name,
    };
    flowOfNode.set(child, resolved);
  }
  return resolved;
}
