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
import type { Viewport } from "./viewport.js";

/** The page for one run: its latest numbers, and which node is selected. */
export class RunPage {
  private readonly meter = new Meter();
  private readonly failures = new FailureList();
  private readonly table: NodeTable;
  private readonly picture: Picture;
  private nodes: readonly Figures[] = [];
  private selected: number | undefined;

  constructor(run: RunInfo, viewport: Viewport) {
    showRun(run);
    this.table = new NodeTable(run.outline, (id) => this.select(id));
    this.picture = new Picture(run.drawing, viewport, (id) => this.select(id));
  }

  update(update: Update): void {
    const { omittedNodes, stats } = update;
    const isFirst = this.nodes.length === 0;
    this.nodes = this.meter.read(update);
    this.failures.take(update);
    showStatus(update, this.meter.outlook);
    showText(byId("omitted"), omittedNodes > 0 ? `Not listed: ${plural(omittedNodes, "node")} with no failure.` : "");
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
    const { nodes } = this;
    const now = nodes.findIndex(({ id }) => id === this.selected);
    this.select(nodes.at(clamp(now + rows, 0, nodes.length - 1))?.id);
  }

  selectBottleneck(): void {
    this.select(this.nodes.find(({ isBottleneck }) => isBottleneck)?.id);
  }

  private render(): void {
    const { nodes, selected } = this;
    const node = nodes.find(({ id }) => id === selected);
    this.picture.update(nodes, selected);
    this.table.update(nodes, selected);
    this.failures.filter(node?.node);
    showDetail(node);
  }
}
