import { captionOf, type Box, type Shape } from "./drawing.js";
import { grow, type Point, type Rect } from "./geometry.js";
import { labelOf } from "./label.js";
import type { Layout } from "./layout.js";
import type { Route } from "./routes.js";
import { LINE_HEIGHT, styleSheet, tintOf } from "./theme.js";

const HEAD = { length: 7, halfWidth: 4 };
const CROSS_HALF_WIDTH = 7;

/** An SVG document. One that is not `standalone` has no background, and needs `styleSheet()` from its page. */
export function toSvg({ name, bounds, boxes, links, shapes }: Layout, { standalone = true } = {}): string {
  const { x, y, width, height } = bounds;
  const size = attributes({ width, height, viewBox: [x, y, width, height].map(rounded).join(" ") });
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" class="drawing"${size}>`,
    ...(standalone
      ? [`<title>${escape(name)}</title>`, `<style>${styleSheet()}</style>`, rect(bounds, 8, "paper")]
      : []),
    ...boxes.map(drawBox),
    ...links.map(drawLink),
    ...shapes.map(drawShape),
    "</svg>\n",
  ].join("\n");
}

function drawBox(box: Box & Rect): string {
  const title = text(box.title, { x: box.x + 10, y: box.y + 14 });
  return `<g class="box ${box.role} tint-${tintOf(box)}">${rect(box, 10)}${title}</g>`;
}

function drawShape(shape: Shape & Rect): string {
  const { id, form, name, address, marks, x, y, width, height } = shape;
  const middle = x + width / 2;
  if (form === "end") return `<circle${attributes({ cx: middle, cy: y + height / 2, r: width / 2 })}/>`;
  const radius = form === "junction" ? 16 : 4;
  const parts = [
    `<title>${escape(labelOf(address, 500))}</title>`,
    marks.includes("offloaded") ? rect({ x: x + 4, y: y + 4, width, height }, radius, "copy") : "",
    rect(shape, radius, "body"),
    marks.includes("stateful") ? rect(grow(shape, -3), 2, "rim") : "",
    text(name, { x: middle, y: y + 20.5 }, "name"),
    text(captionOf(shape), { x: middle, y: y + 20.5 + LINE_HEIGHT }),
  ];
  return `<g class="shape ${form}" data-id="${id}">${parts.join("")}</g>`;
}

function drawLink({ curled, line, crossed, label, labelAt, points }: Route): string {
  const tip = points.at(-1)!;
  const [dx, dy] = curled ? [-1, 0] : [0, Math.sign(tip.y - points.at(-2)!.y)];
  const neck = { x: tip.x - dx * HEAD.length, y: tip.y - dy * HEAD.length };
  const barb = (side: number): Point => ({ x: neck.x + side * dy, y: neck.y + side * dx });
  const corners = [tip, barb(HEAD.halfWidth), barb(-HEAD.halfWidth)];
  const path = curled ? curl(points[0], points[1], neck) : curveThrough([...points.slice(0, -1), neck]);
  const parts = [
    `<path class="line" d="${path}"/>`,
    `<polygon points="${corners.map(pair).join(" ")}"/>`,
    crossed && labelAt ? crossStroke(points, labelAt.y + labelAt.height / 2) : "",
    labelAt ? text(label, { x: labelAt.x + labelAt.width / 2, y: labelAt.y + 11 }) : "",
  ];
  return `<g class="link ${line}">${parts.join("")}</g>`;
}

/** Upright at every point, so that it leaves and meets shapes squarely. */
function curveThrough(points: readonly Point[]): string {
  const pieces = points.map((to, n) => {
    const from = points[n - 1];
    if (n === 0) return `M${pair(to)}`;
    if (from.x === to.x) return points[n + 1]?.x === to.x ? "" : `V${rounded(to.y)}`;
    const y = (from.y + to.y) / 2;
    return `C${pair({ x: from.x, y })} ${pair({ x: to.x, y })} ${pair(to)}`;
  });
  return pieces.join("");
}

function curl(start: Point, lane: Point, end: Point): string {
  return `M${pair(start)}H${rounded(lane.x - 10)}q10,0 10,-10V${rounded(end.y + 10)}q0,-10 -10,-10H${rounded(end.x)}`;
}

function crossStroke(points: readonly Point[], level: number): string {
  const { x, y } = points.reduce((best, point) =>
    Math.abs(point.y - level) < Math.abs(best.y - level) ? point : best,
  );
  const ends = [-1, 1].map((side) => pair({ x: x + side * CROSS_HALF_WIDTH, y: y - side * 3 }));
  return `<path class="cross" d="M${ends.join("L")}"/>`;
}

function rect({ x, y, width, height }: Rect, rx: number, className?: string): string {
  return `<rect${attributes({ class: className, x, y, width, height, rx })}/>`;
}

function text(content: string, { x, y }: Point, className?: string): string {
  return content === "" ? "" : `<text${attributes({ class: className, x, y })}>${escape(content)}</text>`;
}

/** No value comes from a user. */
function attributes(values: Record<string, string | number | undefined>): string {
  return Object.entries(values)
    .filter(([, value]) => value !== undefined)
    .map(([name, value]) => ` ${name}="${typeof value === "number" ? rounded(value) : value}"`)
    .join("");
}

function pair({ x, y }: Point): string {
  return `${rounded(x)},${rounded(y)}`;
}

function rounded(value: number): number {
  return Math.round(value * 10) / 10;
}

function escape(content: string): string {
  return content.replace(/[<>&]/g, (mark) => `&#${mark.charCodeAt(0)};`);
}
