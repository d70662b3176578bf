/** Follows a value through a function's text: along properties, into destructuring, and under other names. */
import type { AnyNode } from "acorn";
import { propertyName, type Tree } from "./tree.js";

/** One thing that a function does with a value. */
export interface Use {
  /** The properties that lead from the value to the part that is used. */
  readonly path: readonly string[];
  /** `assign` replaces that part. `mutate` changes something inside it, which the text does not name. */
  readonly action: "read" | "call" | "assign" | "mutate";
  /** True if it is a statement of its own, so that nothing is learnt from it: `count++;` or `log.info(row);`. */
  readonly isStatement?: boolean;
  /** The expression that stands for that part. */
  readonly node: AnyNode;
}

const ARRAY_MUTATOR = /^(?:push|pop|shift|unshift|splice)$/;

/** All that is done with the value of `node`. What cannot be followed counts as reading the whole of it. */
export function usesOf(tree: Tree, node: AnyNode, path: readonly string[] = []): Use[] {
  const parent = tree.parents.get(node)!;
  const isStatement = (): boolean => {
    const outer = tree.parents.get(parent);
    return (outer?.type === "ChainExpression" ? tree.parents.get(outer) : outer)?.type === "ExpressionStatement";
  };
  if (parent.type === "ChainExpression") return usesOf(tree, parent, path);
  if (parent.type === "VariableDeclarator" && parent.init === node) return usesOfBinding(tree, parent.id, path);
  if (parent.type === "MemberExpression" && parent.object === node) {
    const name = propertyName(parent);
    if (name !== undefined) return usesOf(tree, parent, [...path, name]);
    return [{ path, node, action: usesOf(tree, parent).some(changes) ? "mutate" : "read" }];
  }
  if (isAssigned(tree, node)) {
    const isConditional = parent.type === "AssignmentExpression" && /^(?:\?\?|\|\||&&)=$/.test(parent.operator);
    return [{ path, node, action: "assign", isStatement: !isConditional && isStatement() }];
  }
  if (parent.type !== "CallExpression") return [{ path, node, action: "read" }];
  if (parent.callee === node) return [{ path, node, action: "call", isStatement: isStatement() }];
  return [{ path, node, action: parent.arguments[0] === node && isObjectAssign(parent.callee) ? "mutate" : "read" }];
}

/** All that is done with a value that is given to a parameter, a variable or a pattern. */
export function usesOfBinding(tree: Tree, pattern: AnyNode, path: readonly string[] = []): Use[] {
  const local = tree.locals.get(pattern);
  if (local && !local.isReassigned) return local.uses.flatMap((use) => usesOf(tree, use, path));
  const whole: Use[] = [{ path, node: pattern, action: "read" }];
  if (pattern.type !== "ObjectPattern") return whole;
  return pattern.properties.flatMap((property) => {
    const name = propertyName(property);
    if (property.type !== "Property" || name === undefined) return whole;
    return usesOfBinding(tree, property.value, [...path, name]);
  });
}

export function isAssigned(tree: Tree, node: AnyNode): boolean {
  const parent = tree.parents.get(node);
  switch (parent?.type) {
    case "AssignmentExpression":
    case "AssignmentPattern":
    case "ForInStatement":
    case "ForOfStatement":
      return parent.left === node;
    case "UnaryExpression":
      return parent.operator === "delete";
    case "Property":
      return parent.value === node && tree.parents.get(parent)?.type === "ObjectPattern";
    default:
      return parent?.type === "UpdateExpression" || parent?.type === "ArrayPattern" || parent?.type === "RestElement";
  }
}

function changes({ action, path }: Use): boolean {
  return action === "call" ? ARRAY_MUTATOR.test(path.at(-1) ?? "") : action !== "read";
}

function isObjectAssign(callee: AnyNode): boolean {
  if (callee.type !== "MemberExpression" || callee.object.type !== "Identifier") return false;
  return callee.object.name === "Object" && propertyName(callee) === "assign";
}
