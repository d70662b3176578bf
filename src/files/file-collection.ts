import { inspect } from "node:util";
import { messageOf } from "../errors/message.js";
import { BadItem, type Collection } from "../index.js";
import { FileError } from "../text/file-error.js";
import type { Output } from "../text/output.js";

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

  constructor(
    private readonly path: string,
    protected readonly output: Output,
  ) {}

  /** Throws, having kept nothing of it, for a row that would lose something. */
  protected abstract write(row: unknown): Promise<void> | undefined;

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
    return this.output.prepare();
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

function isFailure(row: unknown): row is { input: unknown; error: Error } {
  return (row as { error?: unknown } | null)?.error instanceof Error && Object.keys(row!).join() === "input,error";
}

/** A failure whose input is replaced by a description of it, which any format can hold. */
class DescribedFailure {
  readonly input: string;
  readonly error: Error;

  constructor({ input, error }: { input: unknown; error: Error }) {
    this.input = inspect(input, { depth: 8, breakLength: Infinity, compact: true }).toWellFormed();
    this.error = error;
  }
}
