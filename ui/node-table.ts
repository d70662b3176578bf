import { doneAt, failedAt } from "../src/engine/watch/counts.js";
import type { OutlineEntry } from "../src/inspector/protocol.js";
import { formatCompact, formatCount, printable } from "../src/support/text.js";
import { byId, element, setText, showText } from "./dom.js";
import { latencyText, rateText, remarksOn, type Figures } from "./figures.js";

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
  readonly label: HTMLElement;
  readonly remarks: HTMLElement;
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

  /** Only `listed` are shown. Among the results of a search, a row has its whole address. */
  update(nodes: readonly Figures[], listed: readonly Figures[], selected: number | undefined): void {
    const shown = new Set(listed);
    const tabStop = listed.find(({ id }) => id === selected) ?? listed[0];
    for (const node of nodes) {
      const { line, button, label, remarks, cells } = this.rows.get(node.id) ?? this.add(node);
      const { depth, name, address } = this.outline[node.id];
      const isResult = listed.length < nodes.length;
      if (line.hidden === shown.has(node)) line.hidden = !shown.has(node);
      showPath(label, printable(isResult ? address.slice(address.indexOf("/") + 1) : name));
      (line.firstChild as HTMLElement).style.setProperty("--depth", String(isResult ? 0 : Math.min(depth, MAX_INDENT)));
      showText(remarks, remarksOn(node));
      COLUMNS.forEach((textOf, n) => setText(cells[n], textOf(node)));
      line.classList.toggle("slow", node.isBottleneck);
      line.classList.toggle("selected", node.id === selected);
      button.ariaPressed = String(node.id === selected);
      button.tabIndex = node === tabStop ? 0 : -1;
    }
  }

  reveal(id: number): void {
    const row = this.rows.get(id);
    if (byId("rows").contains(document.activeElement)) row?.button.focus({ preventScroll: true });
    row?.line.scrollIntoView({ block: "nearest" });
  }

  private add({ id, node: address, kind }: Figures): Row {
    const label = element("span");
    const button = element("button", "", label);
    if (kind !== "step" && !this.outline[id].name.endsWith(kind)) button.append(" ", element("span", "note", kind));
    const remarks = element("div", "remarks");
    button.title = button.ariaLabel = printable(address);
    const cells = COLUMNS.map(() => element("td"));
    const heading = Object.assign(element("th", "", button, remarks), { scope: "row" });
    const line = byId("rows").appendChild(element("tr", "", heading, ...cells));
    line.addEventListener("click", () => this.onSelect(id));
    const row = { line, button, label, remarks, cells };
    this.rows.set(id, row);
    return row;
  }
}

/** Lets it wrap after each slash. */
function showPath(target: HTMLElement, path: string): void {
  if (target.textContent === path) return;
  target.replaceChildren(...path.split(/(?<=\/)/).flatMap((part) => [part, element("wbr")]));
}
