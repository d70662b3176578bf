import { existsSync } from "node:fs";
import { appendFile } from "node:fs/promises";
import { resolve } from "node:path";
import { packPlain, unpackPlain } from "../../codec/codec.js";
import type { Table } from "../../engine/core/recorder.js";
import { FlowError, type FlowErrorCode } from "../../errors/flow-error.js";
import { claimedStreams, STDOUT } from "../../support/claimed-streams.js";
import { shortPath } from "../../support/source-location.js";
import { fileDigest } from "../../text/file-digest.js";
import type { Journal } from "./journal.js";

/** The owner of the list of bytes that went to streams. No entry has this id. */
const STREAMED = -1;
const AGAIN = "Use --again, or --fresh, to run it anew";

/** `end` is how the run left it: for an input, a hash of its content; for an output, `"there"`; `"gone"` for either. */
interface FileNote {
  readonly path: string;
  readonly role: "input" | "output" | "stream";
  readonly end?: string;
}

type Streamed = [collector: number, path: string, bytes: Uint8Array];

/** The files that a run has read and written, so that a finished journal never passes for a result that is out of date. */
export class RunFiles {
  private chunks: number;

  constructor(
    private readonly journal: Journal,
    /** None in a service, which never finishes. */
    private readonly table: Table | undefined,
  ) {
    this.chunks =
      journal.store.db.column<number | null>("SELECT max(sequence) + 1 FROM lists WHERE owner = ?", STREAMED)[0] ?? 0;
  }

  reads(path: string): void {
    this.note({ path: resolve(path), role: "input" });
  }

  writes(path: string): void {
    this.note({ path: resolve(path), role: "output" });
  }

  streamed(collector: number, path: string, bytes: Uint8Array): void {
    if (!this.table) return;
    this.note({ path, role: "stream" });
    this.journal.guard(() =>
      this.journal.store.owned.append(STREAMED, this.chunks++, packPlain([collector, path, bytes] satisfies Streamed)),
    );
  }

  private note(note: FileNote): void {
    this.table?.prepare(`${note.role} ${note.path}`, note)();
  }

  /** Writes again what joins that have ended had sent to streams. Those that are open do so themselves, from their logs. */
  async replayStreams(isOpen: (collector: number) => boolean): Promise<void> {
    const { owned } = this.journal.store;
    for (let sequence = 0; sequence < this.chunks; sequence++) {
      const [collector, path, bytes] = unpackPlain(this.journal.readItem(STREAMED, sequence)) as Streamed;
      if (bytes.length === 0) continue;
      if (isOpen(collector)) owned.append(STREAMED, sequence, packPlain([collector, path, new Uint8Array()]));
      else if (path !== "-") await appendFile(path, bytes);
      else await new Promise((done) => claimedStreams.add(STDOUT) && process.stdout.write(bytes, done));
    }
  }

  /** The run has succeeded. An input is hashed now, so that one that the run itself replaced or moved is no change. */
  async settle(keepsStreams: boolean): Promise<void> {
    for (const note of this.notes()) if (note.role !== "stream") this.note({ ...note, end: await stateOf(note) });
    if (!keepsStreams) this.journal.guard(() => this.journal.store.owned.trim(STREAMED, this.chunks));
  }

  /** Refuses a finished run whose result no longer stands. */
  async check(usedStdout: boolean): Promise<void> {
    const refusal = (code: FlowErrorCode, problem: string): FlowError =>
      new FlowError(code, `${this.journal.store.path} holds a finished run, but ${problem}. ${AGAIN}`);
    for (const note of usedStdout ? [{ path: "-", role: "stream" } as FileNote] : this.notes()) {
      const { path, role, end } = note;
      if (role === "stream") {
        const stream = path === "-" ? "the standard output of an earlier process" : path;
        throw refusal("JOURNAL_MISMATCH", `its rows went to ${stream} and are not kept`);
      }
      if (end === undefined || (role === "output" && end === "gone") || (await stateOf(note)) === end) continue;
      if (role === "output") throw refusal("JOURNAL_MISMATCH", `its output ${shortPath(path)} is gone`);
      throw refusal("SOURCE_CHANGED", `its input ${shortPath(path)} has changed since`);
    }
  }

  /** Refuses to take a finished run further, as if it would read an input that has been mended since. */
  async checkInputs(): Promise<void> {
    for (const note of this.notes()) {
      if (note.role !== "input" || note.end === undefined || (await stateOf(note)) === note.end) continue;
      const problem = `${this.journal.store.path} holds a finished run, whose input ${shortPath(note.path)} has changed since`;
      throw new FlowError("SOURCE_CHANGED", `${problem}. ${AGAIN}, or --accept-changes to go on with what it had read`);
    }
  }

  private notes(): Iterable<FileNote> {
    return (this.table?.values() ?? []) as Iterable<FileNote>;
  }
}

async function stateOf({ path, role }: FileNote): Promise<string> {
  if (role === "output") return existsSync(path) ? "there" : "gone";
  return fileDigest(path).catch(() => "gone");
}
