import fc from "fast-check";
import { flow, type FlowGraph } from "millrace";
import { expect, test } from "vitest";
import { contains, type Rect } from "../../src/flow/drawing/geometry.js";
import { layOut } from "../../src/flow/drawing/layout.js";
import { drawingOf } from "../../src/flow/drawing/notation.js";
import { toSvg } from "../../src/flow/drawing/svg.js";

// Uses the drawing's own modules, since a process for each random flow would take too long.

const METHODS = [
  "step",
  "call",
  "loop",
  "recover",
  "dispatch",
  "mapJoin",
  "mapDispatch",
  "gather",
  "forkJoin",
  "collect",
];
const { plan } = fc.letrec<{ plan: any[]; child: any }>((tie) => ({
  plan: fc.array(fc.tuple(fc.constantFrom(...METHODS), tie("child"), tie("child")), { maxLength: 3 }),
  child: fc.oneof({ maxDepth: 2 }, fc.constantFrom("leaf", "leaf", "self", "root"), tie("plan")),
}));

function graphOf(arrows: any[]): FlowGraph {
  let names = 0;
  const same = (value: any) => value;
  const build = (arrows: any[]) => {
    const childOf = (child: any) =>
      child === "self" ? () => built : child === "root" ? () => root : build(child === "leaf" ? [["step"]] : child);
    const built: any = arrows.reduce(
      (before, [method, first, second]) => {
        const name = `n${"x".repeat(names % 17)}${names++}`;
        if (method === "step") return before.step(name, same);
        if (method === "collect") return before.collect(same);
        if (method === "recover") return before.recover(name, Array.isArray(first) ? build(first) : same);
        if (method === "forkJoin") return before.forkJoin({ a: childOf(first), b: childOf(second) }, { name });
        return /^(map|gather)/.test(method) ? before[method](same, childOf(first)) : before[method](childOf(first));
      },
      flow(`f${"y".repeat((names * 7) % 30)}${names++}`),
    );
    return built;
  };
  const root = build(arrows);
  return root.toGraph();
}

const overlap = (a: Rect, b: Rect) =>
  a.x < b.x + b.width && b.x < a.x + a.width && a.y < b.y + b.height && b.y < a.y + a.height;
const overlapping = (rects: readonly Rect[]) => rects.filter((a, n) => rects.slice(0, n).some((b) => overlap(a, b)));

test("any flow is drawn with every step, each in its box, and nothing on top of anything else", () => {
  const property = fc.property(plan, (arrows) => {
    const graph = graphOf(arrows);
    const layout = layOut(drawingOf(graph));
    const { shapes, boxes, bounds } = layout;
    const around = (id: number | undefined) => boxes.find((box) => box.id === id) ?? bounds;
    const steps = [...graph.vertices()].filter(({ type }) => type === "step").map(({ id }) => id);
    expect(
      shapes
        .filter(({ form }) => form === "step")
        .map(({ id }) => id)
        .sort(),
    ).toEqual(steps.sort());
    expect(shapes.filter((shape) => !contains(around(shape.box), shape))).toEqual([]);
    expect(boxes.filter((box) => !contains(around(box.parent), box))).toEqual([]);
    for (const id of [undefined, ...boxes.map((box) => box.id)]) {
      expect(
        overlapping([...shapes.filter(({ box }) => box === id), ...boxes.filter(({ parent }) => parent === id)]),
      ).toEqual([]);
    }
    expect(toSvg(layout)).not.toMatch(/NaN|undefined|Infinity/);
  });
  fc.assert(property, { seed: 7, numRuns: 100 });
});
