import { captionOf, nested, type Box, type Drawing, type Link, type Shape } from "./drawing.js";
import { LIGHT, tintOf } from "./theme.js";

/** A Mermaid flowchart. It sets no colour of text, and its tints are translucent, so that it suits any theme. */
export function toMermaid(drawing: Drawing): string {
  const { boxes, links } = drawing;
  const lines = ["flowchart TB"];
  for (const { indent, shape, box } of nested(drawing)) {
    lines.push(indent + (shape ? node(shape) : box ? `subgraph flow${box.id} [${quote(box.title)}]` : "end"));
  }
  const failures = links.flatMap(({ line }, n) => (line === "failure" ? [n] : []));
  const red = failures.length > 0 ? [`  linkStyle ${failures.join(",")} stroke:${LIGHT.failure}`] : [];
  return [...lines, ...links.map(edge), ...red, ...boxes.map(style), ""].join("\n");
}

function node(shape: Shape): string {
  const { id, form, name, marks } = shape;
  const label = quote(name, captionOf(shape));
  if (form === "end") return `n${id}((${label}))`;
  if (form === "junction") return `n${id}([${label}])`;
  if (marks.includes("stateful")) return `n${id}[(${label})]`;
  return marks.includes("offloaded") ? `n${id}[[${label}]]` : `n${id}[${label}]`;
}

/** Mermaid has a cross only as an arrow's head, so the label says what it means. */
function edge({ from, to, line, crossed, label }: Link): string {
  const arrow = (line === "dependent" ? "--" : "-.-") + (crossed ? "x" : ">");
  return `  n${from} ${arrow}${label && `|${quote(crossed ? `${label} 0..n` : label)}|`} n${to}`;
}

function style(box: Box): string {
  const { stroke } = LIGHT.tints[tintOf(box)];
  const fill = stroke + (box.role === "joined" ? "40" : "14");
  return `  style flow${box.id} fill:${fill},stroke:${stroke}${box.role === "dispatched" ? ",stroke-dasharray:5 4" : ""}`;
}

/** A label may hold HTML, Markdown, formulas, icons and directives, so all that could start one goes as a number. */
function quote(...lines: string[]): string {
  const escape = (line: string): string =>
    line.replace(/[^\p{L}\p{N} ,.-]|^[ -]|(?<=^\d+)\.|(?<=direction) /gu, (mark) => `#${mark.codePointAt(0)};`);
  return `"${lines.filter(Boolean).map(escape).join("<br>") || " "}"`;
}
