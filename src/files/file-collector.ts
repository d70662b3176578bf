import { FileError } from "../text/file-error.js";
import type { OutputBuffer } from "../text/output-buffer.js";
import { Output, type OutputCheckpoint } from "../text/output.js";
import type { Collection, Collector } from "../index.js";
import { Unwritable } from "../text/json-text.js";

/** What a file collector gives when its join ends. */
export interface WrittenFile {
  /** The path as it was given. */
  readonly path: string;
  /** How many rows were written, not counting a header. */
  readonly rows: number;
}

/** Turns the rows of one file into text. */
export interface RowEncoder<State> {
  /** What the file starts with, even if it has no rows. */
  readonly opening: string;
  /** Throws {@link Unwritable} for a row that would lose something. */
  encode(row: unknown, buffer: OutputBuffer): void;
  /** Plain data about earlier rows that later ones depend on. */
  state(): State;
}

interface FileCheckpoint<State> {
  readonly output: OutputCheckpoint;
  readonly rows: number;
  readonly state: State;
}

/** Collects rows into a file. `createEncoder` is given the last stored state when a run resumes. */
export function fileCollector<State>(
  path: string,
  createEncoder: (state: State | undefined) => RowEncoder<State>,
): Collector<unknown, WrittenFile, FileCheckpoint<State>> {
  return {
    async open({ id, durable, checkpoint, finishing, registerWorkingFile }) {
      const encoder = createEncoder(checkpoint?.state);
      const durability = { id, written: checkpoint?.output, finishing, registerWorkingFile };
      const output = await Output.open(path, durable ? durability : undefined);
      if (!checkpoint) await output.write(encoder.opening);
      return new FileCollection(path, output, encoder, checkpoint?.rows ?? 0);
    },
  };
}

class FileCollection<State> implements Collection<unknown, WrittenFile, FileCheckpoint<State>> {
  /** A stream has none. The journal then keeps its rows, and a resumed run writes them all again. */
  readonly checkpoint?: () => Promise<FileCheckpoint<State>>;

  constructor(
    private readonly path: string,
    private readonly output: Output,
    private readonly encoder: RowEncoder<State>,
    private rows: number,
  ) {
    if (output.resumable) {
      this.checkpoint = async () => ({ rows: this.rows, state: encoder.state(), output: await output.checkpoint() });
    }
  }

  get closed(): boolean {
    return this.output.closed;
  }

  add(row: unknown): Promise<void> | undefined {
    try {
      this.encoder.encode(row, this.output.buffer);
    } catch (error) {
      if (!(error instanceof Unwritable)) throw error;
      throw new FileError(
        "BAD_VALUE",
        this.output.name,
        undefined,
        `cannot write row ${this.rows + 1}: ${error.message}`,
      );
    }
    this.rows++;
    return this.output.drain();
  }

  async finish(): Promise<WrittenFile> {
    await this.output.finish();
    return { path: this.path, rows: this.rows };
  }

  abort(): Promise<void> {
    return this.output.abort();
  }
}
