import type { StandardSchemaV1 } from "@standard-schema/spec";
import { noteDefinition } from "../support/definitions.js";
import { FlowValue, type Arrow, type ArrowKind, type ArrowSettings } from "./arrow.js";
import { compile } from "./compile.js";
import type { Context } from "./context.js";
import type { Flow } from "./flow-types.js";
import { behaviourOf, distinct, NodeValue, type Behaviour, type DistinctOptions } from "./node.js";
import type { Key } from "./options.js";
import { structureOfProgram, type FlowGraph } from "./structure.js";

type Select = Arrow["select"];
type Labelled = Record<string, unknown>;

/** Records arrows. The types and the documentation of these methods are those of {@link Flow}. */
export class FlowBuilder extends FlowValue {
  get name(): string {
    return this.definition.name ?? "";
  }

  step(first: unknown, second?: unknown, options?: ArrowSettings): FlowBuilder {
    if (first instanceof NodeValue) return this.addStep(first.behaviour, second as ArrowSettings);
    if (first instanceof FlowBuilder) return this.call(first, second as ArrowSettings);
    return this.addStep(behaviourOf("plain", first as string, functionOf(second), options), { as: options?.as });
  }

  filter(name: string, test: Behaviour["fn"], options?: object): FlowBuilder {
    return this.addStep(behaviourOf("filter", name, test, options));
  }

  distinct(name: string, key: (value: unknown) => Key, options?: DistinctOptions): FlowBuilder {
    return this.step(distinct(name, key, options));
  }

  sleep(name: string, duration: unknown): FlowBuilder {
    const isFixed = typeof duration === "number" || duration instanceof Date;
    return this.add({
      kind: "sleep",
      options: { name },
      children: [],
      select: isFixed ? () => duration : (duration as Select),
    });
  }

  waitFor(name: string, options?: ArrowSettings): FlowBuilder {
    return this.add({ kind: "waitFor", options: { ...options, name }, children: [] });
  }

  call(child: unknown, options?: ArrowSettings): FlowBuilder {
    return this.addArrow("call", child, options);
  }

  branch(select: Select | string, children: Labelled, options?: ArrowSettings): FlowBuilder {
    const choose = typeof select === "string" ? (value: unknown) => (value as Labelled)[select] : select;
    return this.addLabelled("branch", children, options, choose);
  }

  loop(child: unknown, options?: ArrowSettings): FlowBuilder {
    return this.addArrow("loop", child, options);
  }

  recover(name: string, handler: unknown, options?: ArrowSettings): FlowBuilder {
    return this.addArrow("recover", handler, { ...options, name });
  }

  forkJoin(children: Labelled, options?: ArrowSettings): FlowBuilder {
    return this.addLabelled("forkJoin", children, options);
  }

  mapJoin(items: Select, child: unknown, options?: ArrowSettings): FlowBuilder {
    return this.addArrow("mapJoin", child, options, items);
  }

  collect(items: Select, into?: ArrowSettings["into"], options?: ArrowSettings): FlowBuilder {
    return this.addArrow("collect", emptyFlow(), { ...options, into }, items);
  }

  graphJoin(graph: Select, child: unknown, options?: ArrowSettings): FlowBuilder {
    return this.addArrow("graphJoin", child, options, graph);
  }

  dispatch(child: unknown, options?: ArrowSettings): FlowBuilder {
    return this.addArrow("dispatch", child, options);
  }

  mapDispatch(items: Select, child: unknown, options?: ArrowSettings): FlowBuilder {
    return this.addArrow("mapDispatch", child, options, items);
  }

  gather(items: Select, child: unknown, options?: ArrowSettings): FlowBuilder {
    return this.addArrow("gather", child, options, items);
  }

  toGraph(): FlowGraph {
    return structureOfProgram(compile(this));
  }

  private addStep(behaviour: Behaviour, options: ArrowSettings = {}): FlowBuilder {
    return this.add({ kind: "step", options, children: [], behaviour });
  }

  private addArrow(kind: ArrowKind, child: unknown, options: ArrowSettings = {}, select?: Select): FlowBuilder {
    return this.add({ kind, options, children: [child], emptyFlow, select });
  }

  private addLabelled(
    kind: ArrowKind,
    named: Labelled = {},
    options: ArrowSettings = {},
    select?: Select,
  ): FlowBuilder {
    return this.add({ kind, options, children: Object.values(named), emptyFlow, labels: Object.keys(named), select });
  }

  private add(last: Arrow): FlowBuilder {
    const before = this.definition;
    noteDefinition(last.options.name);
    return new FlowBuilder({ ...before, last, before });
  }
}

function functionOf(given: unknown): Behaviour["fn"] {
  const processor = given as { runAsStep?: (graph: unknown, context: Context) => unknown } | undefined;
  return processor?.runAsStep?.bind(processor) ?? (given as Behaviour["fn"]);
}

export function emptyFlow(name?: string, options: { readonly input?: StandardSchemaV1 } = {}): FlowBuilder {
  noteDefinition(name);
  return new FlowBuilder({ name, schema: options.input, options, last: undefined, before: undefined });
}

/** Whether the value was made by {@link flow}. */
export function isFlow(value: unknown): value is Flow<unknown, unknown> {
  return value instanceof FlowBuilder;
}

/** Starts a flow. Its name is the first part of the address of each of its nodes. */
export function flow<In = void>(name: string): Flow<In, In>;
/** Starts a flow whose input is typed, checked and converted by a Standard Schema, such as one from Zod or Valibot. */
export function flow<In, Start>(
  name: string,
  options: { readonly input: StandardSchemaV1<In, Start> },
): Flow<In, Start, Start>;
export function flow(name: string, options?: { readonly input: StandardSchemaV1 }): unknown {
  return emptyFlow(name ?? "", options);
}
