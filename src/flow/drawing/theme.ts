import type { Box } from "./drawing.js";

export const FONT_SIZE = { name: 13, small: 11 } as const;
export const LINE_HEIGHT = 15;
const MONOSPACE = 'ui-monospace, SFMono-Regular, Menlo, Consolas, "Liberation Mono", monospace';

export interface Tint {
  readonly fill: string;
  readonly stroke: string;
  readonly text: string;
}

export interface Theme {
  readonly paper: string;
  readonly ink: string;
  readonly line: string;
  readonly failure: string;
  readonly step: string;
  readonly junction: string;
  /** The first is for the root and dispatched flows. Joined flows take the others in turn, by depth. */
  readonly tints: readonly Tint[];
}

export const LIGHT: Theme = {
  paper: "#ffffff",
  ink: "#1c2430",
  line: "#566172",
  failure: "#c0262d",
  step: "#ffffff",
  junction: "#e9edf2",
  tints: [
    { fill: "#f8f9fb", stroke: "#b4bcc8", text: "#566172" },
    { fill: "#e3effe", stroke: "#7fb0ee", text: "#1a569f" },
    { fill: "#e0f5e8", stroke: "#6dbf8b", text: "#1b6638" },
    { fill: "#f1e8fd", stroke: "#b493e8", text: "#6337a8" },
    { fill: "#dcf4f6", stroke: "#5fb9c2", text: "#11616a" },
  ],
};

const DARK: Theme = {
  paper: "#0f131a",
  ink: "#e6eaf0",
  line: "#9ca8b8",
  failure: "#ff8585",
  step: "#11161e",
  junction: "#2b3442",
  tints: [
    { fill: "#161b24", stroke: "#465163", text: "#9ca8b8" },
    { fill: "#152a47", stroke: "#3a6cad", text: "#9cc6ff" },
    { fill: "#14321f", stroke: "#358052", text: "#8fdcab" },
    { fill: "#2b1f45", stroke: "#7353ad", text: "#cdb3fa" },
    { fill: "#103237", stroke: "#2c7f88", text: "#86dbe4" },
  ],
};

/** A box's place in `tints`. */
export function tintOf({ role, depth }: Box): number {
  return role === "joined" ? 1 + ((depth - 1) % (LIGHT.tints.length - 1)) : 0;
}

/** For the classes that `toSvg` uses. Colours are spelled out, since few programs but browsers know CSS variables. */
export function styleSheet(): string {
  return `
.drawing text { font-family: ${MONOSPACE}; font-size: ${FONT_SIZE.small}px; text-anchor: middle }
.drawing .name { font-size: ${FONT_SIZE.name}px; font-weight: 600 }
.drawing .box text { font-weight: 600; text-anchor: start }
.drawing .box.dispatched rect { stroke-dasharray: 5 4 }
.drawing .link path { fill: none; stroke-width: 1.4 }
.drawing .dispatched .line { stroke-dasharray: 6 4 }
.drawing .failure .line { stroke-dasharray: 1 4; stroke-linecap: round; stroke-width: 1.8 }
.drawing .link .cross { stroke-width: 2; stroke-linecap: round }
.drawing .shape rect { stroke-width: 1.2 }
${colours(LIGHT)}
@media (prefers-color-scheme: dark) {
${colours(DARK)}
}
`;
}

function colours({ paper, ink, line, failure, step, junction, tints }: Theme): string {
  const boxes = tints.map(
    ({ fill, stroke, text }, n) =>
      `.drawing .tint-${n} rect { fill: ${fill}; stroke: ${stroke} } .drawing .tint-${n} text { fill: ${text} }`,
  );
  return `.drawing .paper { fill: ${paper} }
.drawing text, .drawing polygon, .drawing circle { fill: ${line} }
.drawing .name { fill: ${ink} }
.drawing .link path { stroke: ${line} }
.drawing .failure path { stroke: ${failure} }
.drawing .failure polygon, .drawing .failure text { fill: ${failure} }
.drawing .shape rect { fill: ${step}; stroke: ${line} }
.drawing .junction rect { fill: ${junction} }
${boxes.join("\n")}`;
}
