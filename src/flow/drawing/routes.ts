import type { EdgeLabel } from "./dagre.js";
import type { Drawing, Link } from "./drawing.js";
import { around, clamp, type Point, type Rect } from "./geometry.js";
import { widthOf } from "./label.js";
import { FONT_SIZE } from "./theme.js";

/** An arrow with positions. */
export interface Route extends Link {
  readonly points: readonly Point[];
  readonly labelAt: Rect | undefined;
  /** Whether it runs from side to side: its points are then its start, the middle of its lane, and its end. */
  readonly curled: boolean;
}

const LABEL_GAP = 14;
const LABEL_HEIGHT = 14;
const CURL_REACH = 24;

/** What dagre must know of an arrow. */
export function edgeFor({ label, back, enters }: Link): EdgeLabel {
  // Heavy arrows are kept short, so a child starts just below its parent.
  const weight = back ? 1 : enters === undefined ? 2 : 16;
  if (label === "") return { weight };
  const height = enters === undefined ? 18 : 30;
  return { weight, width: widthOf(label, FONT_SIZE.small), height, labelpos: "r", labeloffset: LABEL_GAP };
}

/** The route that dagre found, which was forwards even if the arrow leads back. */
export function routeOf(link: Link, edge: EdgeLabel, from: Rect, to: Rect): Route {
  const labelAt = link.label === "" ? undefined : labelAround(link, edge as Point);
  // It runs straight down the side of its label.
  const straighten = ({ x, y }: Point): Point[] =>
    (labelAt && y === edge.y ? [-0.5, 0, 0.5] : [0]).map((part) => ({ x, y: y + part * LABEL_HEIGHT }));
  const between = edge.points!.slice(1, -1).flatMap(straighten);
  if (link.back) between.reverse();
  return { ...link, labelAt, curled: false, points: [port(from, between[0]), ...between, port(to, between.at(-1)!)] };
}

/** Ends a route on the top of the box that it enters, clear of the title. */
export function endingAt(box: Rect, route: Route): Route {
  const above = (gap: number): Point[] => route.points.filter(({ y }, n) => n === 0 || y < box.y - gap);
  const approach = above(8).at(-1)!;
  if (approach.x > box.x + 8 && approach.x < box.x + box.width - 8) {
    return { ...route, points: [...above(8), { x: approach.x, y: box.y }] };
  }
  // It comes from the side, as to a dispatched flow: it crosses over first, and its label goes with it.
  const { x } = route.points.at(-1)!;
  const labelAt = { ...route.labelAt!, x: x + LABEL_GAP, y: box.y - 18 - LABEL_HEIGHT / 2 };
  return { ...route, labelAt, points: [...above(36), ...[26, 18, 0].map((gap) => ({ x, y: box.y - gap }))] };
}

/** Where an arrow meets a shape: on its top or bottom, and towards the point that it comes from. */
function port({ x, y, width, height }: Rect, towards: Point): Point {
  const inset = Math.min(width / 2, 24);
  return { x: clamp(towards.x, x + inset, x + width - inset), y: towards.y < y + height / 2 ? y : y + height };
}

/**
 * The arrows that lead back up the side of a single column of shapes. They are kept from dagre, which would bend the
 * column to make room for them, and has no usable route from a shape to itself.
 */
export function findCurls({ shapes, boxes, links }: Drawing): Link[] {
  const boxOf = new Map(shapes.map(({ id, box }) => [id, box]));
  const failures = links.filter(({ line }) => line === "failure");
  const branching = new Set([...boxes.map(({ parent }) => parent), ...failures.map(({ from }) => boxOf.get(from))]);
  const inColumn = ({ from, to }: Link): boolean => boxOf.get(from) === boxOf.get(to) && !branching.has(boxOf.get(to));
  return links.filter((link) => link.back && (link.from === link.to || inColumn(link)));
}

/** How far a curl and its label stand out from the column. */
export function curlWidth({ label }: Link): number {
  return CURL_REACH + LABEL_GAP + widthOf(label, FONT_SIZE.small);
}

/** `right` is the column's edge, and `row` counts earlier curls from the same shape. */
export function curlOf(link: Link, from: Rect, to: Rect, right: number, row: number): Route {
  const spread = link.from === link.to ? 10 : 0;
  const side = ({ x, y, width, height }: Rect, shift: number): Point => ({ x: x + width, y: y + height / 2 + shift });
  const [start, end] = [side(from, spread), side(to, -spread)];
  const lane = { x: right + CURL_REACH, y: start.y - (spread || 20) };
  const middle = { x: (lane.x + LABEL_GAP + right + curlWidth(link)) / 2, y: lane.y + row * LABEL_HEIGHT };
  return { ...link, labelAt: labelAround(link, middle), curled: true, points: [start, lane, end] };
}

function labelAround({ label }: Link, middle: Point): Rect {
  return around(middle, { width: widthOf(label, FONT_SIZE.small), height: LABEL_HEIGHT });
}
