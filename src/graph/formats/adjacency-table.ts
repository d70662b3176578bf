import { preview } from "../../errors/message.js";
import type { Id } from "../ids.js";
import type { Cell } from "./cells.js";
import type { GraphImporter } from "./importer.js";
import { idOf, type Table } from "./table.js";

/** Rows of a vertex and its successors. */
export class AdjacencyTable implements Table {
  /** For an undirected graph: how often each vertex has been listed by each other one, and not yet listed it back. */
  private readonly listedBy = new Map<Id, Map<Id, number>>();

  constructor(private readonly importer: GraphImporter) {}

  add(row: readonly Cell[]): void {
    const { importer } = this;
    if (row[0] === "") throw importer.error("BAD_ROW", `the row ${preview(row)} does not start with a vertex`);
    const [from, ...successors] = row.filter((cell) => cell !== "").map(idOf);
    const directed = importer.options.directed ?? importer.directed;
    if (successors.length === 0) importer.builder.addVertex(from);
    for (const to of successors) if (directed || !this.isRepeat(from, to)) importer.addEdge(from, to);
  }

  finish(): void {}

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
