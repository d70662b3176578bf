/** A function's text as a syntax tree, with its variables resolved and the marks of compilers taken out. */
import { parseExpressionAt, type AnyNode, type ObjectExpression, type Options, type Property } from "acorn";
import { analyze } from "eslint-scope";

/** A variable that is declared inside the function. */
export interface Local {
  /** Where it is used, apart from its declaration. */
  readonly uses: readonly AnyNode[];
  readonly isReassigned: boolean;
}

/** The text has been cut out of its class or module, so what needs those must be allowed anywhere. */
const PARSING: Options = {
  ecmaVersion: "latest",
  ranges: true,
  allowSuperOutsideMethod: true,
  allowImportExportEverywhere: true,
  checkPrivateFields: false,
};

export class Tree {
  readonly root: AnyNode;
  /** Every node, in the order of the text. */
  readonly parents = new Map<AnyNode, AnyNode | undefined>();
  /** The identifiers that name something outside the function. */
  readonly free = new Set<AnyNode>();
  /** By each identifier that declares or uses it. */
  readonly locals = new Map<AnyNode, Local>();

  /** Throws a `SyntaxError` if the text is no function, method or class. */
  constructor(text: string) {
    this.root = this.simplify(parseFunction(text))!;
    // The base class is not among a class's variables. It is found as its prototype.
    if (this.root.type === "ClassExpression") this.root.superClass = null;
    this.link(this.root, undefined);
    const program = { type: "Program", body: [{ type: "ExpressionStatement", expression: this.root }] };
    const { scopes } = analyze(program as never, { ecmaVersion: 2022, ignoreEval: true, fallback: "iteration" });
    for (const { identifier } of scopes[0].through) this.free.add(identifier as AnyNode);
    for (const { identifiers, references } of scopes.flatMap((scope) => scope.variables)) {
      const writes = references.filter((reference) => reference.isWrite());
      const uses = references.filter(({ init }) => !init).map(({ identifier }) => identifier as AnyNode);
      const local = { uses, isReassigned: identifiers.length > 1 || writes.some(({ init }) => !init) };
      for (const identifier of [...(identifiers as AnyNode[]), ...uses]) this.locals.set(identifier, local);
    }
  }

  /** Undoes what esbuild, Vite and TypeScript add, so that a function has one version however it was loaded. */
  private simplify(node: AnyNode): AnyNode | undefined {
    if (node.type === "EmptyStatement") return undefined;
    if (node.type === "ExpressionStatement" && isNaming(node.expression)) return undefined;
    if (node.type === "CallExpression" && isNaming(node)) return this.simplify(node.arguments[0]);
    if (node.type === "SequenceExpression" && node.expressions.length === 2) {
      const [first, second] = node.expressions;
      if (first.type === "Literal") return this.simplify(second);
    }
    if (node.type === "UnaryExpression" && node.operator === "void" && node.argument.type === "Literal") {
      return { type: "Identifier", name: "undefined", start: node.start, end: node.end, range: node.range };
    }
    // A copy of each node, since the parser gives `{ a }` one node for both its key and its value.
    const copy = { ...node } as Record<string, unknown>;
    for (const [field, child] of Object.entries(node)) {
      if (isNode(child)) copy[field] = this.simplify(child) ?? null;
      else if (Array.isArray(child) && field !== "range") {
        copy[field] = child.map((item) => (isNode(item) ? this.simplify(item) : null)).filter((it) => it !== undefined);
      }
    }
    const simple = copy as unknown as AnyNode;
    return simple.type === "StaticBlock" && simple.body.length === 0 ? undefined : simple;
  }

  private link(node: AnyNode, parent: AnyNode | undefined): void {
    this.parents.set(node, parent);
    for (const child of Object.values(node).flat()) if (isNode(child)) this.link(child, node);
  }
}

export function isNode(value: unknown): value is AnyNode {
  return typeof (value as Partial<AnyNode> | null | undefined)?.type === "string";
}

/** The name of the property that a member expression or a pattern takes, if the text alone tells. */
export function propertyName(node: AnyNode): string | undefined {
  if (node.type !== "MemberExpression" && node.type !== "Property") return undefined;
  const key = node.type === "Property" ? node.key : node.property;
  if (key.type === "Literal") return String(key.value).startsWith("#") ? undefined : String(key.value);
  if (key.type === "PrivateIdentifier") return `#${key.name}`;
  return key.type === "Identifier" && !node.computed ? key.name : undefined;
}

function parseFunction(text: string): AnyNode {
  try {
    return parseExpressionAt(`(${text})`, 0, PARSING);
  } catch {
    const isPrivate = /^(?:async|get|set|[\s*])*#/.test(text);
    const holder = parseExpressionAt(isPrivate ? `(class {${text}})` : `({${text}})`, 0, PARSING);
    const [method] = holder.type === "ClassExpression" ? holder.body.body : (holder as ObjectExpression).properties;
    return (method as Property).value;
  }
}

/** esbuild keeps the names of functions by wrapping them in `__name(fn, "name")`. */
function isNaming(node: AnyNode): boolean {
  return node.type === "CallExpression" && node.callee.type === "Identifier" && node.callee.name === "__name";
}
