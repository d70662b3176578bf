import { preview } from "../../errors/message.js";
import { FileError } from "../../text/file-error.js";
import { FOOTNOTE, isTotals } from "../../text/table-footer.js";
import { type Cell, CellColumn } from "./cells.js";
import type { GraphImporter } from "./importer.js";
import { findColumn, findUsualId, isNumeric, propertyColumns } from "./header.js";
import { isTotalsRow, totalsProblem } from "./not-edges.js";
import { hasCellsPast, idOf, type Table } from "./table.js";

/** Rows that are vertices. It is read before the edges, so a row's number is its vertex's index. */
export class VertexTable implements Table {
  header: boolean | undefined;
  private layout: { readonly id: number; readonly width: number; readonly columns: CellColumn[] } | undefined;

  constructor(
    private readonly importer: GraphImporter,
    private readonly expectsHeader: boolean,
    private readonly idColumn: string | undefined,
  ) {}

  add(row: readonly Cell[]): void {
    if (!this.layout && this.takeHeader(row)) return;
    const { importer } = this;
    const { id, width, columns } = this.layout!;
    if (hasCellsPast(row, width)) {
      const problem = `the row has ${row.length} fields, not ${width}. Properties need a header that names them, such as "id,label"`;
      throw importer.error("BAD_ROW", problem);
    }
    if ((row[id] ?? "") === "") throw importer.error("BAD_ROW", `the row ${preview(row)} has no id`);
    for (const column of columns) column.set(importer.builder.vertexCount, row[column.position]);
    importer.declareVertex(idOf(row[id]));
  }

  finish(): void {
    for (const column of this.layout?.columns ?? []) this.importer.vertexColumns.set(column.key, column.finish());
    const { file, line, builder } = this.importer;
    const last = builder.vertexCount - 1;
    if (last < 1) return;
    const hasProperties = this.layout!.columns.length > 0;
    this.importer.verify = (graph) => {
      const { id, inDegree, outDegree } = graph.vertexAt(last);
      const isFooter = (hasProperties && isTotalsRow([id])) || isTotals([String(id)]) || FOOTNOTE.test(String(id));
      if (!isFooter || inDegree + outDegree > 0) return;
      throw new FileError("BAD_ROW", file, line, totalsProblem([id]));
    };
  }

  private takeHeader(row: readonly Cell[]): boolean {
    const { importer } = this;
    const id = this.idColumn === undefined ? findUsualId(row) : findColumn(importer, row, this.idColumn);
    if (id === undefined) {
      if (this.expectsHeader && !isNumeric(row[0])) {
        throw importer.error(
          "BAD_HEADER",
          `none of the columns ${preview(row)} is called id. Name the one to use: \`vertices: { path, id }\``,
        );
      }
      this.layout = { id: 0, width: 1, columns: [] };
      return (this.header = false);
    }
    const names = importer.columnNames ?? row;
    const columns = Array.from(
      propertyColumns(importer, names, [id]),
      ([key, at]) => new CellColumn(importer, key, at),
    );
    this.layout = { id, width: names.length, columns };
    return (this.header = true);
  }
}
