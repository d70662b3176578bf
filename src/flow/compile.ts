import { FlowError } from "../errors/flow-error.js";
import { messageOf, preview } from "../errors/message.js";
import { arrowsOf, type Arrow, type Definition } from "./arrow.js";
import { childrenOf, resolve, type ResolvedChild } from "./children.js";
import type { Behaviour } from "./node.js";
import { Plan, Program, Site } from "./program.js";

const MAX_NODES = 200_000;
const MAX_NESTING = 10_000;

const PLAIN_FUNCTION = 'To run a plain function, wrap it: node("name", fn)';

const INPUT: Arrow = { kind: "input", options: {}, children: [] };
export const END: Arrow = { kind: "end", options: {}, children: [] };

const programs = new WeakMap<Definition, Program>();

/** Gives each node of a flow its address and position, with recursion folded. Remembered for each flow. */
export function compile(flow: unknown): Program {
  const root = resolve(flow);
  if (!root) throw new FlowError("INVALID_FLOW", `expected a flow, made by flow(name), but got ${preview(flow)}`);
  let program = programs.get(root.definition);
  if (!program) {
    program = new Compiler().compile(root.definition);
    programs.set(root.definition, program);
  }
  return program;
}

/** Compiles a flow anew, with each step's node passed through `rewrite`. */
export function recompile({ root }: Program, rewrite: Rewrite): Program {
  return new Compiler(rewrite).compile(root.definition);
}

type Rewrite = (behaviour: Behaviour, address: string) => Behaviour;

class Compiler {
  private readonly sites: Site[] = [];
  private readonly plans: Plan[] = [];
  private readonly seen = new Set<Definition>();
  private nodes = 0;

  constructor(private readonly rewrite?: Rewrite) {}

  compile(definition: Definition): Program {
    const root = this.addPlan(definition, definition.name ?? "", undefined);
    // The list grows while it is walked, so nesting costs no stack.
    for (const plan of this.plans) this.layOut(plan);
    for (const plan of this.plans) if (plan.caller?.recursive) plan.cycleHead = plan.caller.plan.cycleHead;
    return new Program(root, this.plans, this.sites);
  }

  private addPlan(definition: Definition, address: string, caller: Site | undefined): Plan {
    const plan = new Plan(definition, address, caller);
    this.plans.push(plan);
    this.seen.add(definition);
    return plan;
  }

  private layOut(plan: Plan): void {
    const arrows = arrowsOf(plan.definition);
    // An empty flow takes room too.
    this.nodes += arrows.length || 1;
    if (plan.depth > MAX_NESTING || this.nodes > MAX_NODES) {
      const message =
        `a flow can have ${MAX_NODES} nodes, nested ${MAX_NESTING} deep. ` +
        "For recursion, have the callback return the same flow each time, as in () => page, and not build a new one";
      throw new FlowError("INVALID_FLOW", message, { node: this.plans[0].address });
    }
    if (plan.definition.schema || arrows.some(({ kind }) => kind === "recover"))
      this.addSite(plan, INPUT, plan.address);
    for (const arrow of arrows) {
      if (arrow.behaviour) this.addStep(plan, arrow, arrow.behaviour);
      else if (arrow.kind === "sleep" || arrow.kind === "waitFor")
        this.addSite(plan, arrow, join(plan.address, arrow.options.name));
      else this.addArrowToChildren(plan, arrow);
    }
    let next = this.addSite(plan, END, plan.address);
    let recovery: Site | undefined;
    for (const site of plan.sites.toReversed()) {
      site.next = next;
      if (site.kind !== "input") site.recovery = recovery;
      if (site.kind === "recover") recovery = site;
      else next = site;
    }
    plan.first = next;
  }

  private addStep(plan: Plan, arrow: Arrow, behaviour: Behaviour): void {
    const address = join(plan.address, behaviour.name);
    this.addSite(plan, this.rewrite ? { ...arrow, behaviour: this.rewrite(behaviour, address) } : arrow, address);
  }

  private addSite(plan: Plan, arrow: Arrow, address: string): Site {
    const site = new Site(this.sites.length, address, arrow, plan);
    this.sites.push(site);
    plan.sites.push(site);
    return site;
  }

  private addArrowToChildren(plan: Plan, arrow: Arrow): void {
    const { kind, labels, options } = arrow;
    const children = checkedChildren(arrow, join(plan.address, options.name ?? kind));
    const childName = labels ? undefined : (children[0].nodeName ?? children[0].definition.name);
    const site = this.addSite(plan, arrow, join(plan.address, options.name ?? childName ?? kind));
    site.children = children.map(({ definition, nodeName }, index) => {
      const above = this.foldInto(definition, site);
      if (above) return above;
      if (labels)
        return this.addPlan(definition, join(options.name ? site.address : plan.address, labels[index]), site);
      const namedAfterNode = nodeName !== undefined && (options.name ?? nodeName) === nodeName;
      return this.addPlan(definition, namedAfterNode ? plan.address : site.address, site);
    });
    for (const child of site.children) child.callers.push(site);
  }

  /** Finds the plan above `site` that runs this flow already, and marks the arrows between them as recursive. */
  private foldInto(definition: Definition, site: Site): Plan | undefined {
    if (!this.seen.has(definition)) return undefined;
    const path: Site[] = [];
    for (let at: Site | undefined = site; at; at = at.plan.caller) {
      path.push(at);
      if (at.plan.definition !== definition) continue;
      for (const between of path) between.recursive = true;
      return at.plan;
    }
    return undefined;
  }
}

function checkedChildren(arrow: Arrow, node: string): ResolvedChild[] {
  let children;
  try {
    children = childrenOf(arrow);
  } catch (cause) {
    throw new FlowError(
      "INVALID_FLOW",
      `the callback that builds the child threw: ${messageOf(cause)}. ${PLAIN_FUNCTION}`,
      {
        node,
        cause,
      },
    );
  }
  if (children.every((child) => child !== undefined)) return children;
  const message =
    `a child must be a flow, a node, or a callback that returns one, but ${arrow.kind} got ` +
    `${preview(arrow.children[children.indexOf(undefined)])}. ${PLAIN_FUNCTION}`;
  throw new FlowError("INVALID_FLOW", message, { node });
}

function join(address: string, name: unknown): string {
  const part = typeof name === "string" ? name : "?";
  return address === "" ? part : `${address}/${part}`;
}
