import { FlowError } from "../../errors/flow-error.js";
import { preview } from "../../errors/message.js";
import type { Database } from "./driver.js";
import { damaged } from "./errors.js";
import { checksum, HAS_ENDED } from "./format.js";

/** `queued` flows wait for room, `sleeping` ones for a time, `waiting` ones for a signal, and `stranded` ones for a node. */
export type FlowState = "queued" | "running" | "sleeping" | "waiting" | "stranded" | "done" | "failed" | "cancelled";

export const ENDED_STATES: readonly FlowState[] = ["done", "failed", "cancelled"];
export const FLOW_STATES: readonly FlowState[] = [
  "queued",
  "running",
  "sleeping",
  "waiting",
  "stranded",
  ...ENDED_STATES,
];

/** One thing that a flow waits for. A stranded flow has only a `problem`. */
export interface Wait {
  readonly node?: string;
  readonly signal?: string;
  /** Wall-clock time. */
  readonly until?: number;
  readonly problem?: string;
}

export interface FlowRow {
  /** Never used twice in one journal, as an id can be once its flow has expired. */
  readonly serial: number;
  readonly id: string;
  readonly state: FlowState;
  /** When it came into that state. */
  readonly since: number;
  /** When it is to be woken, if ever: 0 for as soon as there is room. */
  readonly due: number | null;
  /** That of the outline that it was last placed in. */
  readonly version: number;
  /** JSON of its {@link Wait}s. */
  readonly waits: string | null;
  readonly input: Uint8Array;
  readonly value: Uint8Array | null;
}

export type FlowListing = Omit<FlowRow, "input" | "value">;

export interface FlowPage {
  readonly state?: FlowState;
  /** The id of the last flow on the page before. */
  readonly after?: string;
  readonly limit?: number;
}

export function unknownFlow(id: string): FlowError {
  return new FlowError("UNKNOWN_FLOW", `no flow has the id ${preview(id)}. It was never started, or has expired`);
}

const LISTED = "serial, id, state, since, due, version, waits";

/** A service's flows and their signals. Only flows that are running have entries in the log as well. */
export class FlowTable {
  constructor(
    private readonly path: string,
    private readonly db: Database,
  ) {}

  /** Returns false, and changes nothing, if the id is taken. */
  add({ serial, id, state, since, due, version, input }: FlowRow): boolean {
    const sql = "INSERT INTO flows VALUES (?, ?, ?, ?, ?, ?, NULL, ?, NULL, ?) ON CONFLICT DO NOTHING";
    return (
      this.db.prepare(sql).run(serial, id, state, since, due, version, input, checksum(serial, id, state, input))
        .changes > 0
    );
  }

  update({ serial, id, state, since, due, version, waits, input, value }: FlowRow): void {
    const sql =
      "UPDATE flows SET state = ?, since = ?, due = ?, version = ?, waits = ?, value = ?, crc = ? WHERE serial = ?";
    this.db
      .prepare(sql)
      .run(state, since, due, version, waits, value, checksum(serial, id, state, input, value), serial);
  }

  byId(id: string): FlowRow | undefined {
    return this.rows("id = ?", id)[0];
  }

  bySerial(serial: number): FlowRow | undefined {
    return this.rows("serial = ?", serial)[0];
  }

  /** Up to `limit` whose time has come, and as many that only wait for room, so that neither kind starves the other. */
  dueBy(time: number, limit: number): FlowRow[] {
    return [
      ...this.rows("due > 0 AND due <= ? ORDER BY due LIMIT ?", time, limit),
      ...this.rows("due = 0 LIMIT ?", limit),
    ];
  }

  nextDue(): number {
    return this.db.column<number | null>("SELECT min(due) FROM flows WHERE due IS NOT NULL")[0] ?? Infinity;
  }

  /** Flows that are packed, and have not been looked at under this version. It reads `count` rows, whatever it finds. */
  unplaced(version: number, after: number, count: number): { rows: FlowRow[]; last: number | undefined } {
    const last = this.db.column<number | null>(
      "SELECT max(serial) FROM (SELECT serial FROM flows WHERE serial > ? LIMIT ?)",
      after,
      count,
    )[0];
    const where =
      "serial > ? AND serial <= ? AND version != ? AND +state IN ('queued', 'sleeping', 'waiting', 'stranded')";
    return { rows: last === null ? [] : this.rows(where, after, last, version), last: last ?? undefined };
  }

  endedBy(time: number, limit: number): Pick<FlowRow, "serial" | "state">[] {
    const sql = `SELECT serial, state FROM flows INDEXED BY flows_by_end WHERE ${HAS_ENDED} AND since <= ? LIMIT ?`;
    return this.db.prepare<FlowRow>(sql).all(time, limit);
  }

  /** With the signals that it never took. */
  delete(serial: number): void {
    this.db.prepare("DELETE FROM signals WHERE flow = ?").run(serial);
    this.db.prepare("DELETE FROM flows WHERE serial = ?").run(serial);
  }

  /** In the order in which they were started. */
  list({ state, after, limit = -1 }: FlowPage): FlowListing[] {
    const from = after === undefined ? 0 : this.byId(after)?.serial;
    if (from === undefined) throw unknownFlow(after!);
    const query = this.db.prepare<FlowListing>(
      `SELECT ${LISTED} FROM flows WHERE ${state ? "state = ? AND" : ""} serial > ? ORDER BY serial LIMIT ?`,
    );
    return state ? query.all(state, from, limit) : query.all(from, limit);
  }

  /** It reads an index of all the flows. */
  countByState(): Partial<Record<FlowState, number>> {
    const rows = this.db
      .prepare<{ state: FlowState; count: number }>("SELECT state, count(*) AS count FROM flows GROUP BY state")
      .all();
    return Object.fromEntries(rows.map(({ state, count }) => [state, count]));
  }

  addSignal(flow: number, sequence: number, name: string, at: number, value: Uint8Array): void {
    this.db
      .prepare("INSERT INTO signals VALUES (?, ?, ?, ?, ?, ?)")
      .run(flow, sequence, name, at, value, checksum(flow, name, value));
  }

  countSignals(flow: number, name: string): number {
    return this.db.column<number>("SELECT count(*) FROM signals WHERE flow = ? AND name = ?", flow, name)[0];
  }

  firstSignal(flow: number, name: string, by: number): { sequence: number; value: Uint8Array } | undefined {
    const sql =
      "SELECT sequence, value, crc FROM signals WHERE flow = ? AND name = ? AND at <= ? ORDER BY sequence LIMIT 1";
    const row = this.db
      .prepare<{ sequence: number; value: Uint8Array; crc: number }>(sql)
      .get(flow, name, Math.min(by, Number.MAX_SAFE_INTEGER));
    if (row && row.crc !== checksum(flow, name, row.value)) throw damaged(this.path, "a signal fails its checksum");
    return row;
  }

  deleteSignal(flow: number, sequence: number): void {
    this.db.prepare("DELETE FROM signals WHERE flow = ? AND sequence = ?").run(flow, sequence);
  }

  private rows(where: string, ...parameters: (string | number)[]): FlowRow[] {
    const rows = this.db.prepare<FlowRow & { crc: number }>(`SELECT * FROM flows WHERE ${where}`).all(...parameters);
    for (const { serial, id, state, input, value, crc } of rows) {
      if (crc !== checksum(serial, id, state, input, value)) throw damaged(this.path, "a flow fails its checksum");
    }
    return rows;
  }
}
