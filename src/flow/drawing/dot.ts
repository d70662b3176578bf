import { captionOf, nested, type Box, type Drawing, type Link, type Shape } from "./drawing.js";
import { FONT_SIZE, LIGHT, tintOf } from "./theme.js";

const DASHES = { dependent: "solid", dispatched: "dashed", failure: "dotted" } as const;

/** For Graphviz. */
export function toDot(drawing: Drawing): string {
  const font = `fontname=monospace, fontsize=${FONT_SIZE.small}`;
  const lines = [
    `digraph ${quote(drawing.name)} {`,
    `  graph [${font}, compound=true, labeljust=l];`,
    `  node [${font}, shape=box, color="${LIGHT.line}", fontcolor="${LIGHT.ink}"];`,
    `  edge [${font}, color="${LIGHT.line}", fontcolor="${LIGHT.line}"];`,
  ];
  for (const { indent, shape, box } of nested(drawing)) {
    lines.push(indent + (shape ? node(shape) : box ? cluster(box) : "}"));
  }
  return [...lines, ...drawing.links.map(edge), "}\n"].join("\n");
}

function cluster(box: Box): string {
  const { fill, stroke, text } = LIGHT.tints[tintOf(box)];
  const style = `rounded,filled${box.role === "dispatched" ? ",dashed" : ""}`;
  const colours = `fillcolor="${fill}", color="${stroke}", fontcolor="${text}"`;
  return `subgraph cluster_${box.id} { graph [label=${quote(box.title)}, style="${style}", ${colours}];`;
}

function node(shape: Shape): string {
  const { id, form, name, marks } = shape;
  if (form === "end") return `n${id} [shape=point, width=0.12];`;
  return `n${id}${list([
    `label=${quote(name, captionOf(shape))}`,
    `style="${form === "junction" ? "rounded,filled" : "filled"}", fillcolor="${LIGHT[form]}"`,
    marks.includes("stateful") && "peripheries=2",
    marks.includes("offloaded") && "shape=box3d",
  ])};`;
}

function edge({ from, to, line, crossed, label, enters, back }: Link): string {
  return `  n${from} -> n${to}${list([
    label !== "" && `label=${quote(` ${label}`)}`,
    line !== "dependent" && `style=${DASHES[line]}`,
    line === "failure" && `color="${LIGHT.failure}", fontcolor="${LIGHT.failure}"`,
    crossed && "arrowhead=normalnonetee",
    enters !== undefined && `lhead=cluster_${enters}, minlen=2`,
    back && "constraint=false",
  ])};`;
}

function list(attributes: readonly (string | false)[]): string {
  const given = attributes.filter(Boolean);
  return given.length > 0 ? ` [${given.join(", ")}]` : "";
}

/** In a label Graphviz gives a meaning to a backslash and to `&name;`. */
function quote(...lines: string[]): string {
  const escaped = lines.filter(Boolean).map((line) => line.replace(/["\\]/g, "\\$&").replaceAll("&", "&amp;"));
  return `"${escaped.join("\\n")}"`;
}
