import { inspect } from "node:util";
import { messageOf } from "../errors/message.js";
import { BadItem, type Collection, type CollectorContext } from "../index.js";
import { FileError } from "../text/file-error.js";
import { Output } from "../text/output.js";

/** What a file collector gives when its join ends. */
export interface WrittenFile {
  /** The path as it was given. */
  readonly path: string;
  /** How many rows were written, not counting a header. */
  readonly rows: number;
}

/** What the writers of all formats share: counting rows, refusing one, and putting the file in place. */
export abstract class FileCollection implements Collection<unknown, WrittenFile> {
  protected rows = 0;
  private prepared: Promise<void> | undefined;

  constructor(
    private readonly path: string,
    protected readonly output: Output,
  ) {}

  /** Throws, having kept nothing of it, for a row that would lose something. */
  protected abstract write(row: unknown): Promise<void> | undefined;

  /** Writes what follows the last row. */
  protected async end(): Promise<void> {}

  get closed(): boolean {
    return this.output.closed;
  }

  add(row: unknown): Promise<void> | undefined {
    try {
      const backlog = this.write(row);
      this.rows++;
      return backlog;
    } catch (error) {
      // Anything but a fault of the disk is the row's own, even what its getter or its `toJSON` throws.
      if (error instanceof FileError) throw error;
      // A failure has nowhere else to go, and its input may be the very value that another writer refused.
      if (isFailure(row) && !(row instanceof DescribedFailure)) return this.add(new DescribedFailure(row));
      const problem = `cannot write row ${this.rows + 1}: ${messageOf(error)}`;
      // eslint-disable-next-line @typescript-eslint/only-throw-error -- This is how a collector refuses one item.
      throw new BadItem(row, new FileError("BAD_VALUE", this.output.name, undefined, problem));
    }
  }

  prepare(): Promise<void> {
    return (this.prepared ??= this.end().then(() => this.output.prepare()));
  }

  async finish(): Promise<WrittenFile> {
    await this.prepare();
    await this.output.finish();
    return { path: this.path, rows: this.rows };
  }

  abort(): Promise<void> {
    return this.output.abort();
  }
}

/** For a format with no checkpoints. The journal keeps its rows, and a resumed run writes the file from its start. */
export function openAfresh(path: string, context: CollectorContext): Promise<Output> {
  return Output.open(path, context.durable ? { ...context, checkpoint: undefined } : undefined);
}

/** Whether a row is what a join gives to its `onError`. */
export function isFailure(row: unknown): row is { input: unknown; error: Error } {
  return (row as { error?: unknown } | null)?.error instanceof Error && Object.keys(row!).join() === "input,error";
}

/** What fits in a cell of a spreadsheet. */
const MAX_DESCRIPTION = 32_000;

/** A failure whose input is replaced by a description of it, which any format can hold. */
class DescribedFailure {
  readonly input: string;
  readonly error: Error;

  constructor({ input, error }: { input: unknown; error: Error }) {
    this.input = inspect(input, { depth: 8, breakLength: Infinity, compact: true })
      .slice(0, MAX_DESCRIPTION)
      .toWellFormed();
    this.error = error;
  }
}
