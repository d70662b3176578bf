import { clamp } from "../src/flow/drawing/geometry.js";
import type { RunInfo, Update } from "../src/inspector/protocol.js";
import { plural } from "../src/support/text.js";
import { showDetail } from "./detail.js";
import { byId, showText } from "./dom.js";
import { FailureList } from "./failure-list.js";
import { Meter, type Figures } from "./figures.js";
import { showRun, showStatus } from "./heading.js";
import { NodeTable } from "./node-table.js";
import { Picture } from "./picture.js";
import { SampleList } from "./sample-list.js";
import type { Viewport } from "./viewport.js";

/** The page for one flow: the latest numbers of its run, and which node is selected. */
export class RunPage {
  private readonly failures = new FailureList();
  private readonly table: NodeTable;
  private readonly picture: Picture;
  private meter!: Meter;
  private samples!: SampleList;
  private nodes: readonly Figures[] = [];
  private omittedNodes = 0;
  private selected: number | undefined;
  private marked: readonly string[] = [];

  constructor(
    private readonly run: RunInfo,
    viewport: Viewport,
  ) {
    this.table = new NodeTable(run.outline, (id) => this.select(id));
    this.picture = new Picture(run.drawing, viewport, (id) => this.select(id));
    this.startOver(run);
  }

  /** Whether that is a run of the same flow. */
  shows(other: RunInfo): boolean {
    const shapeOf = ({ drawing, outline }: RunInfo): string => JSON.stringify([drawing, outline]);
    return shapeOf(other) === shapeOf(this.run);
  }

  /** Goes on to another run of the same flow, or a resumed one. The zoom, the selection and what is open stay. */
  startOver(run: RunInfo): void {
    showRun(run);
    this.meter = new Meter();
    this.samples = new SampleList(run);
    this.failures.startOver();
  }

  update(update: Update): void {
    const { stats } = update;
    const isFirst = this.nodes.length === 0;
    this.nodes = this.meter.read(update);
    this.omittedNodes = update.omittedNodes;
    this.failures.take(update);
    this.samples.take(update);
    showStatus(update, this.meter.outlook);
    this.render();
    if (isFirst && stats?.bottleneck) this.picture.reveal(stats.bottleneck.id);
  }

  select(id: number | undefined): void {
    this.selected = id;
    this.render();
    if (id === undefined) return;
    this.picture.reveal(id);
    this.table.reveal(id);
  }

  /** Moves the selection down the table, or up. */
  move(rows: number): void {
    const nodes = this.listed();
    const now = nodes.findIndex(({ id }) => id === this.selected);
    this.select(nodes.at(clamp(now + rows, 0, nodes.length - 1))?.id);
  }

  selectBottleneck(): void {
    this.select(this.nodes.find(({ isBottleneck }) => isBottleneck)?.id);
  }

  /** Shows in the picture where a served flow stands. */
  markFlow(addresses: readonly string[]): void {
    this.marked = addresses;
    this.render();
  }

  render(): void {
    const { nodes, selected, omittedNodes } = this;
    const node = nodes.find(({ id }) => id === selected);
    const listed = this.listed();
    const marked = nodes.map((each) => (this.marked.includes(each.node) ? { ...each, holdsFlow: true } : each));
    this.picture.update(marked, selected);
    this.table.update(nodes, listed, selected);
    const omitted = omittedNodes > 0 ? `Not listed: ${plural(omittedNodes, "node")} with no failure.` : "";
    showText(byId("omitted"), listed.length === 0 && nodes.length > 0 ? `No node matches. ${omitted}` : omitted);
    this.failures.filter(node && this.addressesWithin(node.id));
    showDetail(node);
    this.samples.show(node);
  }

  /** The nodes whose addresses hold every word of the search. */
  private listed(): readonly Figures[] {
    const words = (byId("search") as HTMLInputElement).value.toLowerCase().split(/\s+/);
    return this.nodes.filter(({ node }) => words.every((word) => node.toLowerCase().includes(word)));
  }

  /** Those of a node and of all beneath it, which come later in the outline. */
  private addressesWithin(top: number): Set<string> {
    const { outline } = this.run;
    const ids = new Set([top]);
    outline.forEach(({ caller }, id) => caller !== undefined && ids.has(caller) && ids.add(id));
    return new Set(Array.from(ids, (id) => outline[id].address));
  }
}
