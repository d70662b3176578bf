/** What the text of a function says about it. */
import type { AnyNode } from "acorn";
import { digest } from "../../../support/digest.js";
import { isNode, propertyName, Tree, type Local } from "./tree.js";
import { isAssigned, usesOf, usesOfBinding, type Use } from "./uses.js";

/** One place where a function names something outside itself. */
export interface Reference {
  /** A variable, `this` or `import.meta`. */
  readonly name: string;
  readonly uses: readonly Use[];
}

/** A part of `params()` that is read, or handed to an outer function, whose own text then says what it reads. */
export interface ParamsUse {
  readonly path: readonly string[];
  readonly passedTo?: { readonly name: string; readonly path: readonly string[]; readonly position: number };
}

/** Fields of a node that hold layout, or repeat what another field says. */
const LAYOUT = new Set(["start", "end", "range", "raw", "shorthand", "directive"]);
const IMPORTER = /^(?:require|__vite_ssr_dynamic_import__)$/;
const IMPORT_META = /^__vi(?:te_ssr)?_import_meta__$/;

const known = new WeakMap<object, Code | undefined>();

/** `undefined` if the text cannot be parsed. */
export function codeOf(fn: object): Code | undefined {
  if (known.has(fn)) return known.get(fn);
  let code;
  try {
    code = new Code(new Tree(textOf(fn)));
  } catch (thrown) {
    if (!(thrown instanceof SyntaxError)) throw thrown;
  }
  known.set(fn, code);
  return code;
}

export function textOf(fn: object): string {
  return Function.prototype.toString.call(fn);
}

export class Code {
  /**
   * A hash of the syntax. It leaves out comments, layout and the names of variables: outer ones count by their values,
   * so that `MODEL` and a compiler's `import_config.MODEL` are the same.
   */
  readonly shape: string;
  readonly references: Reference[] = [];
  readonly params: ParamsUse[] = [];
  /** The modules that it loads when it runs; `undefined` for one whose name is computed. */
  readonly imports: (string | undefined)[] = [];
  /** The name of every property that it reads, from whatever object. */
  readonly properties = new Set<string>();
  /** Its string literals. */
  readonly strings: string[] = [];
  readonly isArrow: boolean;
  /** The expressions, such as `config.model`, that stand for something outside. */
  private readonly outer = new Map<AnyNode, { name: string; path: string[] }>();
  private readonly numbers = new Map<Local, number>();

  constructor(private readonly tree: Tree) {
    this.isArrow = tree.root.type === "ArrowFunctionExpression";
    for (const node of tree.parents.keys()) this.findOuter(node);
    for (const node of tree.parents.keys()) this.findProperty(node);
    this.shape = digest(this.describe(tree.root));
  }

  /** The parts of an argument that the function reads. */
  pathsOfArgument(position: number): (readonly string[])[] {
    const { root } = this.tree;
    const parameters = "params" in root ? root.params : [];
    const text = [...this.tree.parents.keys()];
    const isHidden =
      parameters.some(({ type }) => type === "RestElement") ||
      text.some((node) => node.type === "Identifier" && node.name === "arguments");
    if (isHidden || !("params" in root)) return [[]];
    return position < parameters.length ? usesOfBinding(this.tree, parameters[position]).map(({ path }) => path) : [];
  }

  private findOuter(node: AnyNode): void {
    const { tree } = this;
    if (node.type === "Literal" && typeof node.value === "string") this.strings.push(node.value);
    if (node.type === "ImportExpression") this.addImport(node.source);
    const name = this.outerName(node);
    if (name === undefined) return;
    let parent = tree.parents.get(node)!;
    if (IMPORTER.test(name) && parent.type === "CallExpression") return this.addImport(parent.arguments[0]);
    // `super` may be any method of the instance's classes, and so counts as the whole instance.
    if (node.type === "Super") return void this.references.push({ name, uses: [{ path: [], action: "read", node }] });
    this.references.push({ name, uses: usesOf(tree, node) });
    const path = [];
    while (parent.type === "MemberExpression" && parent.object === node && propertyName(parent) !== undefined) {
      path.push(propertyName(parent)!);
      [node, parent] = [parent, tree.parents.get(parent)!];
    }
    this.outer.set(node, { name, path });
  }

  private addImport(source: AnyNode | undefined): void {
    this.imports.push(source?.type === "Literal" ? String(source.value) : undefined);
  }

  private outerName(node: AnyNode): string | undefined {
    const { tree } = this;
    if (node.type === "Identifier" && tree.free.has(node)) return node.name.replace(IMPORT_META, "import.meta");
    if (node.type === "MetaProperty" && node.meta.name === "import") return "import.meta";
    if (node.type !== "ThisExpression" && node.type !== "Super") return undefined;
    let owner = tree.parents.get(node)!;
    while (owner !== tree.root && !/^(?:Function|ClassBody)/.test(owner.type)) owner = tree.parents.get(owner)!;
    return owner === tree.root ? "this" : undefined;
  }

  private findProperty(node: AnyNode): void {
    const { tree } = this;
    const name = propertyName(node);
    if (name === undefined || tree.parents.get(node)!.type === "ObjectExpression" || isAssigned(tree, node)) return;
    this.properties.add(name);
    if (name !== "params") return;
    for (const use of node.type === "Property" ? usesOfBinding(tree, node.value) : usesOf(tree, node)) {
      if (use.action === "call" && use.path.length === 0) this.addParams(tree.parents.get(use.node)!);
      else if (this.isContext(node.type === "MemberExpression" ? node.object : tree.parents.get(node)!)) {
        this.params.push({ path: [] });
      }
    }
  }

  /** Tells a context whose `params` is handed on uncalled from a row that has a field of that name. */
  private isContext(node: AnyNode): boolean {
    const parent = this.tree.parents.get(node)!;
    if (node.type === "ObjectPattern" && parent.type === "VariableDeclarator" && parent.init) {
      return this.isContext(parent.init);
    }
    if (node.type === "Identifier" && /^(?:context|ctx)$/.test(node.name)) return true;
    const second = "params" in this.tree.root ? this.tree.root.params[1] : undefined;
    const local = this.tree.locals.get(node);
    return second !== undefined && (node === second || (local !== undefined && local === this.tree.locals.get(second)));
  }

  private addParams(call: AnyNode): void {
    for (const { path, node } of usesOf(this.tree, call)) {
      const parent = this.tree.parents.get(node)!;
      const args: readonly AnyNode[] = parent.type === "CallExpression" ? parent.arguments : [];
      const position = args.some(({ type }) => type === "SpreadElement") ? -1 : args.indexOf(node);
      const callee = parent.type === "CallExpression" && position >= 0 ? this.outer.get(parent.callee) : undefined;
      this.params.push({ path, passedTo: callee && { ...callee, position } });
    }
  }

  private describe(value: unknown): string {
    if (Array.isArray(value)) return `[${value.map((item) => this.describe(item)).join()}]`;
    if (!isNode(value)) return typeof value === "bigint" ? `${value}n` : JSON.stringify(value ?? null);
    if (this.outer.has(value)) return "outer";
    if (value.type === "TemplateElement")
      return JSON.stringify(this.isTagged(value) ? value.value.raw : value.value.cooked);
    const local = this.tree.locals.get(value);
    if (local && !this.numbers.has(local)) this.numbers.set(local, this.numbers.size);
    if (local) return `local${this.numbers.get(local)}`;
    // A compiler may name a function that had no name.
    const isUnusedName =
      /^(?:Function|Class)Expression$/.test(value.type) &&
      !this.tree.locals.get((value as { id?: AnyNode }).id!)?.uses.length;
    // Fields that are not set are left out, so that those which a later parser adds change no version.
    const fields = Object.entries(value).filter(
      ([key, field]) => !LAYOUT.has(key) && !(key === "id" && isUnusedName) && field !== null && field !== false,
    );
    const described = fields.map(([key, field]) => `${key}:${this.describe(field)}`).sort();
    return `{${described.join()}${value.type === "Literal" && value.value === false ? "false" : ""}}`;
  }

  private isTagged(element: AnyNode): boolean {
    return this.tree.parents.get(this.tree.parents.get(element)!)?.type === "TaggedTemplateExpression";
  }
}
