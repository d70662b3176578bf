/** Entries that are kept on disk alone: a failed flow, a join that could be reopened, or a served flow that waits. */
import { packPlain, unpackPlain, type Snapshot } from "../../codec/codec.js";
import type { EntryRow } from "../sqlite/entry-log.js";
import type { Counted } from "./counts.js";
import { flowNotesOf } from "./flow-notes.js";

export interface Packed {
  /** That of the outline whose sites the rows name. */
  readonly version: number;
  /** The top one first. */
  readonly rows: readonly EntryRow[];
  /** What was counted, and the failures that were listed, as it ended. Those are taken back if it runs again. */
  readonly counted?: readonly Counted[];
  readonly failures?: readonly number[];
  /** For a flow that is unpacked in its own place: the first site of its plan. */
  readonly plan?: number;
  /** For a join's child: how many results had been collected before its failure. */
  readonly place?: number;
}

type Columns = [
  id: number,
  parent: number,
  role: string,
  site: number,
  index: number,
  position: number,
  value: Snapshot | null,
  notes: Snapshot | null,
];
type Stored = [
  version: number,
  rows: Columns[],
  counted: Packed["counted"],
  failures: Packed["failures"],
  plan?: number,
  place?: number,
];

export function pack({ version, rows, counted, failures, plan, place }: Packed): Uint8Array {
  return packPlain([version, rows.map(columnsOf), counted, failures, plan, place] satisfies Stored);
}

export function unpack(bytes: Uint8Array): Packed {
  const [version, columns, counted, failures, plan, place] = unpackPlain(bytes) as Stored;
  return { version, rows: columns.map(rowOf), counted, failures, plan, place };
}

function columnsOf({ id, parent, role, site, index, position, value, notes }: EntryRow): Columns {
  return [id, parent, role, site, index, position, value, notes];
}

function rowOf([id, parent, role, site, index, position, value, notes]: Columns): EntryRow {
  return { id, parent, role, site, index, position, value, notes };
}

/** The ids of all the entries that may own data: these rows', and those of what they hold packed in turn. */
export function ownersIn(rows: readonly EntryRow[]): number[] {
  return rows.flatMap((row) => {
    if (row.role !== "flow") return row.role === "instance" ? [] : row.id;
    const { beforeFailure, beforeLeaving } = flowNotesOf(row);
    return [beforeFailure, beforeLeaving].flatMap((bytes) => (bytes ? ownersIn(unpack(bytes).rows) : []));
  });
}
