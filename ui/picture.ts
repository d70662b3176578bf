import { doneAt, failedAt } from "../src/engine/watch/counts.js";
import type { Drawing } from "../src/flow/drawing/drawing.js";
import type { Rect } from "../src/flow/drawing/geometry.js";
import { widthOf } from "../src/flow/drawing/label.js";
import { layOut } from "../src/flow/drawing/layout.js";
import { toSvg } from "../src/flow/drawing/svg.js";
import { FONT_SIZE, LINE_HEIGHT } from "../src/flow/drawing/theme.js";
import { formatCompact, formatCount } from "../src/support/text.js";
import { byId, element, setText, svgElement } from "./dom.js";
import { latencyText, rateText, type Figures } from "./figures.js";
import type { Viewport } from "./viewport.js";

const ROOM = { width: 196, height: 2 * LINE_HEIGHT - 2 };

/** The picture that `millrace graph` draws, with each node's numbers in it. */
export class Picture {
  private readonly cards = new Map<number, Card>();

  constructor(
    drawing: Drawing | string,
    private readonly viewport: Viewport,
    onSelect: (id: number) => void,
  ) {
    if (typeof drawing === "string") {
      byId("canvas").replaceChildren(element("p", "note", `This flow is too large to draw: ${drawing}.`));
      return;
    }
    const layout = layOut(drawing, ROOM);
    const parsed = new DOMParser().parseFromString(toSvg(layout, { standalone: false }), "image/svg+xml");
    const svg = document.adoptNode(parsed.querySelector("svg")!);
    // The table says the same to a screen reader.
    svg.ariaHidden = "true";
    for (const shape of layout.shapes) {
      const group = svg.querySelector(`[data-id="${shape.id}"]`);
      if (!group) continue;
      group.addEventListener("click", () => onSelect(shape.id));
      this.cards.set(shape.id, new Card(group, shape));
    }
    viewport.show(svg, layout.bounds);
  }

  update(nodes: readonly Figures[], selected: number | undefined): void {
    for (const node of nodes) this.cards.get(node.id)?.update(node, node.id === selected);
  }

  reveal(id: number): void {
    const card = this.cards.get(id)?.group;
    if (card) this.viewport.reveal(card);
  }
}

class Card {
  private readonly lines: SVGElement[];
  private readonly badges: Record<"running" | "failed" | "bottleneck" | "here", Badge>;

  constructor(
    readonly group: Element,
    { x, y, width, height }: Rect,
  ) {
    this.lines = [1, 0].map((up) => svgElement("text", { x: x + width / 2, y: y + height - 10 - up * LINE_HEIGHT }));
    group.append(...this.lines);
    this.badges = {
      running: new Badge(group, "running", () => x - 10, y + 1),
      failed: new Badge(group, "failed", (own) => x + width + 10 - own, y + 1),
      bottleneck: new Badge(group, "bottleneck", (own) => x + width + 10 - own, y + height + 4),
      here: new Badge(group, "here", () => x - 10, y + height + 4),
    };
  }

  update(node: Figures, isSelected: boolean): void {
    const { running, waiting, isBottleneck } = node;
    const [done, failed] = [doneAt(node), failedAt(node)];
    const counts =
      waiting > 0 ? `${formatCompact(done)} done · ${formatCompact(waiting)} waiting` : `${formatCount(done)} done`;
    setText(this.lines[0], counts);
    setText(this.lines[1], [rateText(node), latencyText(node)].filter(Boolean).join(" · "));
    this.badges.running.show(running > 0 ? `${formatCompact(running)} running` : "");
    this.badges.failed.show(failed > 0 ? `${formatCompact(failed)} failed` : "");
    this.badges.bottleneck.show(isBottleneck ? "bottleneck" : "");
    this.badges.here.show(node.holdsFlow ? "this flow" : "");
    this.group.classList.toggle("slow", isBottleneck);
    this.group.classList.toggle("selected", isSelected);
  }
}

/** A tag on a card's edge. */
class Badge {
  private readonly plate: SVGElement;
  private readonly label: SVGElement;

  constructor(
    card: Element,
    kind: string,
    private readonly leftFor: (width: number) => number,
    middle: number,
  ) {
    this.plate = svgElement("rect", { y: middle - 8, height: 16, rx: 8 });
    this.label = svgElement("text", { y: middle + 3.5 });
    card.appendChild(svgElement("g", { class: `badge ${kind}` })).append(this.plate, this.label);
  }

  show(text: string): void {
    if (text === this.label.textContent) return;
    const width = text === "" ? 0 : widthOf(text, FONT_SIZE.small) + 12;
    this.plate.setAttribute("x", String(this.leftFor(width)));
    this.plate.setAttribute("width", String(width));
    this.label.setAttribute("x", String(this.leftFor(width) + width / 2));
    this.label.textContent = text;
  }
}
