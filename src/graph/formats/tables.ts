import { preview } from "../../errors/message.js";
import type { FileError } from "../../formats/file-error.js";
import type { Properties } from "../columns.js";
import { type Id, idFromText } from "../ids.js";
import { type Cell, CellColumn } from "./cells.js";
import type { Draft } from "./draft.js";
import { findColumn, findUsualEnds, findUsualId, isNumeric, plainName, propertyColumns } from "./header.js";

/** Takes the rows of a CSV file or an edge list. `row` may be reused once `add` returns. */
export interface Table {
  /** Whether the first row names the columns; `undefined` leaves it to the row. */
  header?: boolean | undefined;
  /** Set when the file describes itself in a comment, and so is unlikely to have a title as well. */
  untitled?: boolean;
  add(row: readonly Cell[], properties?: Properties): void;
  finish(): void;
}

/** The values of the `Type` column in Gephi's tables. */
export const DIRECTIONS = new Map([
  ["directed", true],
  ["undirected", false],
  ["mutual", false],
]);
const DEFAULT_COLUMNS = ["source", "target", "weight"];

export function idOf(cell: Cell): Id {
  return typeof cell === "number" ? cell : idFromText(cell);
}

function hasCellsPast(row: readonly Cell[], width: number): boolean {
  return row.length > width && row.slice(width).some((cell) => cell !== "");
}

interface EdgeLayout {
  readonly names: readonly Cell[];
  readonly source: number;
  readonly target: number;
  readonly line: number | undefined;
}

/** Rows that are edges. */
export class EdgeTable implements Table {
  header: boolean | undefined;
  untitled = false;
  private layout: EdgeLayout | undefined;
  private columns: CellColumn[] | undefined;
  private direction = -1;
  /** The first row, while it may yet turn out to be a header or a title. */
  private doubtful: { readonly row: Cell[]; readonly line: number | undefined } | undefined;

  constructor(
    private readonly draft: Draft,
    /** CSV files usually have a header, and edge lists usually have none. */
    private readonly expectsHeader: boolean,
  ) {
    const { header, columns, source, target } = draft.options;
    this.header = header ?? (columns ? false : (source ?? target) === undefined ? undefined : true);
  }

  add(row: readonly Cell[], properties?: Properties): void {
    if (!this.layout) {
      if (this.takeHeader(row)) return;
    } else if (this.doubtful) this.settleDoubt(row);
    const { draft } = this;
    const { names, source, target } = this.layout!;
    const columns = (this.columns ??= this.chooseColumns(row));
    if (hasCellsPast(row, names.length)) throw this.tooWide(row);
    const [from, to] = [this.end(row, source), this.end(row, target)];
    for (const column of columns) column.set(draft.builder.edgeCount, row[column.position]);
    draft.addEdge(from, to, properties, this.direction < 0 ? undefined : this.directionOf(row[this.direction]));
  }

  finish(): void {
    for (const column of this.columns ?? []) this.draft.edgeColumns.set(column.key, column.finish());
  }

  /** Sets the layout from the first row, and returns whether that was a header. */
  private takeHeader(row: readonly Cell[]): boolean {
    const { draft } = this;
    const isHeader = this.header ?? findUsualEnds(row) !== undefined;
    if (this.header === undefined && !isHeader && row.length > 1 && !isNumeric(row[0]) && !isNumeric(row[1])) {
      if (this.expectsHeader || (row.length > 2 && plainName(row[2]) === "weight")) throw this.unclearHeader(row);
      if (!this.untitled) this.doubtful = { row: [...row], line: draft.line };
    }
    const names = draft.options.columns ?? (isHeader ? [...row] : DEFAULT_COLUMNS);
    const [source, target] = findUsualEnds(names) ?? [0, 1];
    const named = (name: string | undefined, usual: number): number =>
      name === undefined ? usual : findColumn(draft, names, name);
    this.layout = {
      names,
      line: draft.line,
      source: named(draft.options.source, source),
      target: named(draft.options.target, target),
    };
    if (this.layout.source === this.layout.target) {
      throw draft.error("BAD_HEADER", "both ends of an edge would come from one column. Set `source` and `target`");
    }
    return (this.header = isHeader);
  }

  private settleDoubt(second: readonly Cell[]): void {
    const { row, line } = this.doubtful!;
    this.doubtful = undefined;
    if (!(isNumeric(second[0]) && isNumeric(second[1])) && !findUsualEnds(second)) return;
    this.draft.line = line;
    throw this.unclearHeader(row);
  }

  private chooseColumns(first: readonly Cell[]): CellColumn[] {
    const { names, source, target, line } = this.layout!;
    this.direction = names.findIndex((name, at) => plainName(name) === "type" && DIRECTIONS.has(plainName(first[at])));
    const columns = propertyColumns(this.draft, names, [source, target, this.direction], line);
    return Array.from(
      columns,
      ([key, at]) => new CellColumn(this.draft, key, at, key === "weight" ? "number" : undefined),
    );
  }

  private end(row: readonly Cell[], position: number): Id {
    const { draft } = this;
    const cell = row[position];
    if (cell === undefined || cell === "") {
      const advice =
        "Correct it, or set `delimiter` if fields are separated another way, or `skipLines` if it is a title";
      throw draft.error("BAD_ROW", `an edge needs two ends, but the row is ${preview(row)}. ${advice}`);
    }
    const id = idOf(cell);
    if (draft.vertexFile === undefined || draft.builder.has(id)) return id;
    throw draft.error("BAD_VALUE", `unknown vertex ${preview(id)}: it is not in ${draft.vertexFile}`);
  }

  private directionOf(cell: Cell = ""): boolean | undefined {
    const directed = DIRECTIONS.get(String(cell).toLowerCase());
    if (directed !== undefined || cell === "") return directed;
    throw this.draft.error("BAD_VALUE", `the type must be Directed or Undirected, but is ${preview(cell)}`);
  }

  private unclearHeader(row: readonly Cell[]): FileError {
    const advice =
      "Name the columns of the two ends with `source` and `target`, or set `header: false` if it is an edge, or `skipLines` if it is a title";
    return this.draft.error("BAD_HEADER", `cannot tell whether ${preview(row)} is a header. ${advice}`);
  }

  private tooWide(row: readonly Cell[]): FileError {
    const { names } = this.layout!;
    const advice =
      names === DEFAULT_COLUMNS
        ? 'Name them with `columns`, or set `format: "adjacency"` if a line lists all neighbours, or `skipLines` if it is a title'
        : "Put quotes around a field that holds the separator";
    return this.draft.error(
      "BAD_ROW",
      `the row has ${row.length} fields for the columns ${names.join(", ")}. ${advice}`,
    );
  }
}

/** Rows that are vertices. It is read before the edges, so a row's number is its vertex's index. */
export class VertexTable implements Table {
  header: boolean | undefined;
  private layout: { readonly id: number; readonly width: number; readonly columns: CellColumn[] } | undefined;

  constructor(
    private readonly draft: Draft,
    private readonly expectsHeader: boolean,
    private readonly idColumn: string | undefined,
  ) {}

  add(row: readonly Cell[]): void {
    if (!this.layout && this.takeHeader(row)) return;
    const { draft } = this;
    const { id, width, columns } = this.layout!;
    if (hasCellsPast(row, width)) {
      const problem = `the row has ${row.length} fields, not ${width}. Properties need a header that names them, such as "id,label"`;
      throw draft.error("BAD_ROW", problem);
    }
    if ((row[id] ?? "") === "") throw draft.error("BAD_ROW", `the row ${preview(row)} has no id`);
    for (const column of columns) column.set(draft.builder.vertexCount, row[column.position]);
    draft.declareVertex(idOf(row[id]));
  }

  finish(): void {
    for (const column of this.layout?.columns ?? []) this.draft.vertexColumns.set(column.key, column.finish());
  }

  private takeHeader(row: readonly Cell[]): boolean {
    const { draft } = this;
    const id = this.idColumn === undefined ? findUsualId(row) : findColumn(draft, row, this.idColumn);
    if (id === undefined) {
      if (this.expectsHeader && !isNumeric(row[0])) {
        throw draft.error(
          "BAD_HEADER",
          `none of the columns ${preview(row)} is called id. Name the one to use: \`vertices: { path, id }\``,
        );
      }
      this.layout = { id: 0, width: 1, columns: [] };
      return (this.header = false);
    }
    const columns = Array.from(propertyColumns(draft, row, [id]), ([key, at]) => new CellColumn(draft, key, at));
    this.layout = { id, width: row.length, columns };
    return (this.header = true);
  }
}

/** Rows of a vertex and its successors. */
export class AdjacencyTable implements Table {
  /** For an undirected graph: how often each vertex has been listed by each other one, and not yet listed it back. */
  private readonly listedBy = new Map<Id, Map<Id, number>>();

  constructor(private readonly draft: Draft) {}

  add(row: readonly Cell[]): void {
    const { draft } = this;
    if (row[0] === "") throw draft.error("BAD_ROW", `the row ${preview(row)} does not start with a vertex`);
    const [from, ...successors] = row.filter((cell) => cell !== "").map(idOf);
    const directed = draft.options.directed ?? draft.directed;
    draft.builder.addVertex(from);
    for (const to of successors) if (directed || !this.isRepeat(from, to)) draft.addEdge(from, to);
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
