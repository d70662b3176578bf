import { preview } from "../../errors/message.js";
import type { Graph } from "../graph.js";
import type { Id } from "../ids.js";
import type { Cell } from "./cells.js";
import type { GraphImporter } from "./importer.js";
import { idOf, type Table } from "./table.js";

/** Rows of a vertex and its successors. */
export class AdjacencyTable implements Table {
  /** For an undirected graph: how often each vertex has been listed by each other one, and not yet listed it back. */
  private readonly listedBy = new Map<Id, Map<Id, number>>();

  private first: { readonly ids: Id[]; readonly line: number } | undefined;
  private secondLine: number | undefined;

  constructor(private readonly importer: GraphImporter) {}

  add(row: readonly Cell[]): void {
    const { importer } = this;
    if (row[0] === "") throw importer.error("BAD_ROW", `the row ${preview(row)} does not start with a vertex`);
    const [from, ...successors] = row.filter((cell) => cell !== "").map(idOf);
    if (this.first) this.secondLine ??= importer.line;
    this.first ??= { ids: [from, ...successors], line: importer.line! };
    const directed = importer.options.directed ?? importer.directed;
    if (successors.length === 0) importer.builder.addVertex(from);
    for (const to of successors) if (directed || !this.isRepeat(from, to)) importer.addEdge(from, to);
  }

  finish(): void {
    const { importer, first, secondLine } = this;
    if (first && secondLine) importer.verify = (graph) => this.verify(graph, first.ids, first.line, secondLine);
  }

  /** Refuses a title, or the wrong separator. Any words make a valid row, so only the whole graph can show those. */
  private verify(graph: Graph, firstRow: Id[], line: number, secondLine: number): void {
    const { importer } = this;
    const { ids, sources, targets } = graph.structure;
    importer.line = line;
    if (graph.edgeCount === 0 && !importer.options.delimiter && /\s/.test(String(firstRow[0]))) {
      const problem = `each line is one vertex, such as ${preview(firstRow[0])}`;
      throw importer.error("BAD_FORMAT", `${problem}. Remove the quotes or marks around it, or set \`delimiter\``);
    }
    // The first row's vertices and edges have the lowest indexes.
    const [vertices, edges] = [new Set(firstRow).size, firstRow.length - 1];
    const isApart = (ends: typeof sources): boolean => ends.subarray(edges).every((vertex) => vertex >= vertices);
    const standsOut = secondLine > line + 1 || (typeof firstRow[0] === "string" && typeof ids[vertices] === "number");
    if (importer.options.skipLines !== undefined || !standsOut || firstRow.every((id) => typeof id === "number"))
      return;
    if (!isApart(sources) || !isApart(targets)) return;
    const advice = `Set \`skipLines: ${line}\` to skip it, or \`skipLines: ${line - 1}\` if it lists vertices`;
    throw importer.error("BAD_HEADER", `${preview(firstRow.join(" "))} may be a title. ${advice}`);
  }

  /** Some files list an undirected edge at one of its ends, and some at both. */
  private isRepeat(from: Id, to: Id): boolean {
    if (from === to) return false;
    const waiting = this.listedBy.get(from)?.get(to);
    if (waiting) {
      this.listedBy.get(from)!.set(to, waiting - 1);
      return true;
    }
    const counts = this.listedBy.get(to) ?? new Map<Id, number>();
    this.listedBy.set(to, counts.set(from, (counts.get(from) ?? 0) + 1));
    return false;
  }
}
