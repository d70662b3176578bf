import { Graph, layout, type EdgeLabel, type LayeredGraph } from "./dagre.js";
import { captionOf, type Box, type Drawing, type Link, type Shape } from "./drawing.js";
import { around, contains, grow, union, type Rect, type Size } from "./geometry.js";
import { widthOf } from "./label.js";
import { curlOf, curlWidth, edgeFor, endingAt, findCurls, routeOf, type Route } from "./routes.js";
import { FONT_SIZE, LINE_HEIGHT } from "./theme.js";

/** A drawing with positions. */
export interface Layout {
  readonly name: string;
  readonly bounds: Rect;
  readonly shapes: readonly (Shape & Rect)[];
  readonly boxes: readonly (Box & Rect)[];
  readonly links: readonly Route[];
}

const END_SIZE = 10;
const TITLE_ROOM = 9;
const PADDING = 16;
const MARGIN = 12;

/** Lays a drawing out from top to bottom. `room` is kept free at the foot of each node, for the inspector's numbers. */
export function layOut(drawing: Drawing, room: Size = { width: 0, height: 0 }): Layout {
  const sizes = new Map(drawing.shapes.map((shape) => [shape.id, sizeOf(shape, room)]));
  const curls = findCurls(drawing);
  const edges = new Map(drawing.links.filter((link) => !curls.includes(link)).map((link) => [link, edgeFor(link)]));
  const graph = layered(drawing, withClaims(drawing, sizes, curls), edges);

  const shapes = drawing.shapes.map((shape) => ({
    ...shape,
    ...around(graph.node(`shape${shape.id}`), sizes.get(shape.id)),
  }));
  const shapeAt = new Map(shapes.map((shape) => [shape.id, shape]));
  const routes = drawing.links.map((link) => {
    const [from, to, edge] = [shapeAt.get(link.from)!, shapeAt.get(link.to)!, edges.get(link)];
    if (edge) return routeOf(link, edge, from, to);
    const column = union(shapes.filter(({ box, y }) => box === from.box && y <= from.y));
    const row = curls.filter((curl) => curl.from === link.from).indexOf(link);
    return curlOf(link, from, to, column.x + column.width, row);
  });
  const loose = drawing.boxes.map((box) => ({
    ...box,
    ...around(graph.node(`box${box.id}`), graph.node(`box${box.id}`)),
  }));
  const boxes = fitted(loose, [...shapes, ...routes.flatMap(extentsOf)]);
  const boxAt = new Map<number | undefined, Rect>(boxes.map((box) => [box.id, box]));
  const links = routes.map((route) => (boxAt.has(route.enters) ? endingAt(boxAt.get(route.enters)!, route) : route));
  return {
    name: drawing.name,
    bounds: grow(union([...boxes, ...links.flatMap(extentsOf)]), MARGIN),
    shapes,
    boxes,
    links,
  };
}

function extentsOf({ points, labelAt }: Route): Rect[] {
  return [...points.map((point) => around(point)), ...(labelAt ? [labelAt] : [])];
}

function sizeOf(shape: Shape, room: Size): Size {
  if (shape.form === "end") return { width: END_SIZE, height: END_SIZE };
  const caption = captionOf(shape);
  const text = Math.max(widthOf(shape.name, FONT_SIZE.name), widthOf(caption, FONT_SIZE.small));
  return { width: Math.max(text + 32, 96, room.width), height: 32 + (caption ? LINE_HEIGHT : 0) + room.height };
}

/** Dagre knows nothing of titles and curls, so shapes claim the width that these need. */
function withClaims({ shapes, boxes }: Drawing, sizes: ReadonlyMap<number, Size>, curls: Link[]): Map<number, Size> {
  const claims = new Map(sizes);
  const claim = (id: number, width: number): void =>
    void claims.set(id, { ...sizes.get(id)!, width: Math.max(claims.get(id)!.width, width) });
  for (const { id, title } of boxes) {
    const own = shapes.filter(({ box }) => box === id);
    const widest = Math.max(...own.map((shape) => sizes.get(shape.id)!.width));
    claim(own[0].id, widthOf(title, FONT_SIZE.small));
    for (const curl of curls)
      if (own.some((shape) => shape.id === curl.from)) claim(curl.from, widest + 2 * curlWidth(curl));
  }
  return claims;
}

function layered(
  { boxes, shapes, links }: Drawing,
  sizes: ReadonlyMap<number, Size>,
  edges: ReadonlyMap<Link, EdgeLabel>,
): LayeredGraph {
  const graph = new Graph({ compound: true, multigraph: true });
  graph.setGraph({ ranksep: 30, nodesep: 22, edgesep: 18 });
  for (const { id, parent } of boxes) {
    graph.setNode(`box${id}`, { width: 0, height: 0 });
    if (parent !== undefined) graph.setParent(`box${id}`, `box${parent}`);
  }
  for (const { id, box } of shapes)
    graph.setNode(`shape${id}`, { ...sizes.get(id)! }).setParent(`shape${id}`, `box${box}`);
  [...edges].forEach(([{ from, to, back }, edge], n) => {
    // An arrow that leads back is laid out forwards, so that it is never another that gets turned round.
    graph.setEdge(`shape${back ? to : from}`, `shape${back ? from : to}`, edge, `link${n}`);
  });
  layout(graph, { constraints: writtenOrder(links) });
  return graph;
}

/** Keeps the children of a fork or branch from left to right as they were written. */
function writtenOrder(links: readonly Link[]): { left: string; right: string }[] {
  const entries = links.filter(({ enters }) => enters !== undefined);
  return entries.flatMap(({ from, enters }, n) =>
    entries[n - 1]?.from === from ? { left: `box${entries[n - 1].enters}`, right: `box${enters}` } : [],
  );
}

/** Narrows each box to what lies in it, inner ones first, and makes room for its title. */
function fitted(loose: readonly (Box & Rect)[], contents: readonly Rect[]): (Box & Rect)[] {
  const boxes: (Box & Rect)[] = [];
  for (const box of loose.toReversed()) {
    const inner = boxes.filter(({ parent }) => parent === box.id);
    const held = grow(union([...contents.filter((rect) => contains(box, rect)), ...inner]), PADDING);
    const width = Math.max(held.width, widthOf(box.title, FONT_SIZE.small) + PADDING + 4);
    const extra = box.title === "" ? 0 : TITLE_ROOM;
    const x = Math.max(held.x - (width - held.width) / 2, box.x);
    const right = Math.min(x + width, box.x + box.width);
    boxes.unshift({ ...box, x, width: right - x, y: box.y - extra, height: box.height + extra });
  }
  return boxes;
}
