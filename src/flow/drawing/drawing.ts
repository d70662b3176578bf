/** A flow in the model's notation, with no positions yet. Plain data, from which every format and the inspector draw. */
export interface Drawing {
  readonly name: string;
  readonly shapes: readonly Shape[];
  /** A box comes after the one that holds it. */
  readonly boxes: readonly Box[];
  readonly links: readonly Link[];
}

export type Mark = "sleep" | "waitFor" | "filter" | "distinct" | "stateful" | "batched" | "offloaded" | "shared";

export interface Shape {
  /** Its vertex in `flow.toGraph()`. */
  readonly id: number;
  readonly box: number;
  /** A `step` calls a function or waits, a `junction` starts other flows, and an `end` is where a flow's paths meet. */
  readonly form: "step" | "junction" | "end";
  readonly name: string;
  readonly address: string;
  /** The builder's method, or `input` or `end`. */
  readonly kind: string;
  readonly marks: readonly Mark[];
}

/** One flow. */
export interface Box {
  readonly id: number;
  readonly parent: number | undefined;
  readonly title: string;
  readonly role: "root" | "joined" | "dispatched";
  /** How many joined flows lie around it, itself included. */
  readonly depth: number;
}

export interface Link {
  readonly from: number;
  readonly to: number;
  readonly line: "dependent" | "dispatched" | "failure";
  /** Zero or more flows, decided at run time. */
  readonly crossed: boolean;
  /** Empty for an arrow that only leads on. */
  readonly label: string;
  /** The box of the child flow that it starts, unless that is by recursion. */
  readonly enters: number | undefined;
  /** Whether it leads back, by recursion or a loop. */
  readonly back: boolean;
}

/** The small text under a shape's name. */
export function captionOf({ marks }: Shape): string {
  return marks.join(", ");
}

/** Visits boxes as nested text lists them: a box opens, its shapes and inner boxes follow, and it closes. */
export function* nested({ boxes, shapes }: Drawing): Generator<Nesting> {
  const contents = new Map<number | undefined, (Shape | Box)[]>([[undefined, []]]);
  for (const { id } of boxes) contents.set(id, []);
  for (const shape of shapes) contents.get(shape.box)!.push(shape);
  for (const box of boxes) contents.get(box.parent)!.push(box);
  // Flows may be nested deeper than the stack is.
  const open = [contents.get(undefined)!.values()];
  while (open.length > 0) {
    const { value } = open.at(-1)!.next();
    if (!value) open.pop();
    const indent = "  ".repeat(Math.min(open.length, MAX_INDENT));
    if (value && "form" in value) yield { indent, shape: value };
    else if (value) {
      yield { indent, box: value };
      open.push(contents.get(value.id)!.values());
    } else if (open.length > 0) yield { indent };
  }
}

/** With neither a shape nor a box, the end of a box. */
interface Nesting {
  readonly indent: string;
  readonly shape?: Shape;
  readonly box?: Box;
}

const MAX_INDENT = 20;
