import { doneAt, failedAt } from "../../engine/watch/counts.js";
import { AWAITED } from "../../engine/watch/reasons.js";
import type { NodeStats, RunStats } from "../../engine/watch/stats.js";
import { clip, formatCompact, formatCount, formatDuration, plural, printable } from "../../support/text.js";

export interface TableOptions {
  /** The most rows of nodes. Those that are busy or failing are kept first. */
  readonly height?: number;
  /** Flows a second. Without it there is no such column. */
  readonly rateOf?: (node: NodeStats) => number;
}

interface Column {
  readonly title: string;
  readonly cells: readonly string[];
  readonly isText?: true;
}

const GAP = "  ";
/** Columns are dropped before names are cut shorter than this. */
const MIN_NAME_WIDTH = 14;

/** A heading and a row for each node, none wider than `width`. */
export function statsTable(stats: RunStats, width: number, { height = Infinity, rateOf }: TableOptions = {}): string[] {
  const all = stats.nodes.filter((node) => node.kind !== "input" || node.failed > 0);
  const nodes = all.length > height ? mostRelevant(all, Math.max(height - 1, 1), stats.bottleneck?.id) : all;
  const names = ["node", ...namesOf(nodes)];
  const longest = names.reduce((most, name) => Math.max(most, name.length), 0);
  const layouts = layoutsOf(nodes, rateOf);
  const roomBeside = (columns: Column[]): number => columns.reduce((room, c) => room - widthOf(c) - GAP.length, width);
  const columns =
    layouts.find((layout, n) => roomBeside(layout) >= Math.min(longest, n < 2 ? 40 : MIN_NAME_WIDTH)) ??
    layouts.at(-1)!;
  const nameWidth = Math.max(Math.min(longest, roomBeside(columns)), 4);
  const padded = columns.map((column) => {
    const size = widthOf(column);
    return [column.title, ...column.cells].map((cell) => (column.isText ? cell.padEnd(size) : cell.padStart(size)));
  });
  const lines = names.map((name, row) =>
    [clipName(name, nameWidth).padEnd(nameWidth), ...padded.map((cells) => cells[row])].join(GAP).trimEnd(),
  );
  if (nodes.length < all.length) lines.push(`and ${plural(all.length - nodes.length, "more node")}`);
  return lines.map((line) => clip(line, width));
}

/** Cuts the start of a name, after its indent, since neighbours differ at their ends. */
function clipName(name: string, width: number): string {
  if (name.length <= width) return name;
  const indent = name.slice(0, Math.min(name.search(/\S/), width >> 1));
  return `${indent}…${name.slice(indent.length + 1 - width).replace(/^\p{Cs}/u, "")}`;
}

/** From the widest to the narrowest. */
function layoutsOf(nodes: readonly NodeStats[], rateOf: TableOptions["rateOf"]): Column[][] {
  const column = (title: string, cell: (node: NodeStats) => string): Column => ({ title, cells: nodes.map(cell) });
  const counts = (titles: string[], format: (count: number) => string): Column[] => {
    const unlessZero = (count: number): string => (count === 0 ? "" : format(count));
    return [
      column(titles[0], (node) => format(doneAt(node))),
      column(titles[1], (node) => (node.items ? "" : unlessZero(node.running))),
      column(titles[2], (node) => unlessZero(node.waiting)),
      column(titles[3], (node) => unlessZero(failedAt(node))),
    ];
  };
  const long = counts(["done", "running", "waiting", "failed"], formatCount);
  const short = counts(["done", "run", "wait", "fail"], formatCompact);
  const rate = rateOf ? [column("rate", (node) => (rateOf(node) > 0 ? `${formatCompact(rateOf(node))}/s` : ""))] : [];
  const mean = column("a call", ({ meanMs }) => (meanMs === undefined ? "" : formatDuration(meanMs)));
  const waits: Column[] = nodes.some(({ waiting }) => waiting > 0)
    ? [{ ...column("waits for", longestWait), isText: true }]
    : [];
  return [[...long, ...rate, mean, ...waits], [...long, ...rate, mean], [...long, ...rate], [...short, ...rate], short];
}

function longestWait({ waitingFor }: NodeStats): string {
  const [longest] = Object.entries(waitingFor).sort((a, b) => b[1] - a[1]);
  return longest ? AWAITED[longest[0] as keyof typeof AWAITED] : "";
}

/** A cell's width is kept above that of a usual value, so that columns do not shift from one frame to the next. */
function widthOf({ title, cells }: Column): number {
  const least = title === "rate" || title === "a call" ? 7 : title.length;
  return cells.reduce((most, cell) => Math.max(most, cell.length), least);
}

function mostRelevant(nodes: readonly NodeStats[], count: number, bottleneck: number | undefined): NodeStats[] {
  const weight = (node: NodeStats): number =>
    (node.id === bottleneck ? 8 : 0) +
    (failedAt(node) > 0 ? 4 : 0) +
    (node.running + node.waiting > 0 ? 2 : 0) +
    (node.items ? 1 : 0);
  const kept = new Set(nodes.toSorted((a, b) => weight(b) - weight(a)).slice(0, count));
  return nodes.filter((node) => kept.has(node));
}

/** Each address without the part that the row above it in the tree has shown, and indented beneath that row. */
function namesOf(nodes: readonly NodeStats[]): string[] {
  const above: string[] = [];
  return nodes.map(({ node: address, kind }) => {
    while (above.length > 0 && !`${address}/`.startsWith(`${above.at(-1)}/`)) above.pop();
    const shown = above.findLast((parent) => parent !== address);
    const name = address.slice(shown === undefined ? address.indexOf("/") + 1 : shown.length + 1);
    const indent = GAP.repeat(Math.min(above.length, 6));
    if (kind !== "step") above.push(address);
    return indent + printable(kind === "step" || name === kind ? name : `${name} (${kind})`);
  });
}
