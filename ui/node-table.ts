import { doneAt, failedAt } from "../src/engine/watch/counts.js";
import type { OutlineEntry } from "../src/inspector/protocol.js";
import { formatCompact, formatCount, printable } from "../src/support/text.js";
import { byId, element, setText } from "./dom.js";
import { latencyText, rateText, type Figures } from "./figures.js";

const MAX_INDENT = 8;
const countOrBlank = (count: number): string =>
  count === 0 ? "" : count < 1e6 ? formatCount(count) : formatCompact(count);

const COLUMNS: readonly ((node: Figures) => string)[] = [
  (node) => formatCount(doneAt(node)),
  rateText,
  latencyText,
  ({ running }) => countOrBlank(running),
  ({ waiting }) => countOrBlank(waiting),
  (node) => countOrBlank(failedAt(node)),
];

interface Row {
  readonly line: HTMLTableRowElement;
  readonly button: HTMLButtonElement;
  readonly cells: readonly HTMLElement[];
}

/** A row for each node. The whole table is one stop for the Tab key. */
export class NodeTable {
  private readonly rows = new Map<number, Row>();

  constructor(
    private readonly outline: readonly OutlineEntry[],
    private readonly onSelect: (id: number) => void,
  ) {
    byId("rows").replaceChildren();
  }

  update(nodes: readonly Figures[], selected: number | undefined): void {
    for (const node of nodes) {
      const { line, button, cells } = this.rows.get(node.id) ?? this.add(node);
      COLUMNS.forEach((textOf, n) => setText(cells[n], textOf(node)));
      line.classList.toggle("slow", node.isBottleneck);
      line.classList.toggle("selected", node.id === selected);
      button.ariaPressed = String(node.id === selected);
      button.tabIndex = node.id === (selected ?? nodes[0].id) ? 0 : -1;
    }
  }

  reveal(id: number): void {
    const row = this.rows.get(id);
    if (byId("rows").contains(document.activeElement)) row?.button.focus({ preventScroll: true });
    row?.line.scrollIntoView({ block: "nearest" });
  }

  private add({ id, node: address, kind }: Figures): Row {
    const { depth, name } = this.outline[id];
    const button = element("button", "", printable(name));
    if (kind !== "step" && !name.endsWith(kind)) button.append(" ", element("span", "note", kind));
    button.title = button.ariaLabel = printable(address);
    button.style.marginLeft = `${Math.min(depth, MAX_INDENT) * 12}px`;
    const cells = COLUMNS.map(() => element("td"));
    const heading = Object.assign(element("th", "", button), { scope: "row" });
    const line = byId("rows").appendChild(element("tr", "", heading, ...cells));
    line.addEventListener("click", () => this.onSelect(id));
    const row = { line, button, cells };
    this.rows.set(id, row);
    return row;
  }
}
