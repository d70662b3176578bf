import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Readable } from "node:stream";
import { BadItem, type Collector, type CollectorContext, type Source, type SourceContext } from "millrace";
import { afterEach, beforeEach, vi } from "vitest";

/** Gives each test an empty folder. The function returned names a file in it, and writes it if given content. */
export function useFolder() {
  let folder: string;
  beforeEach(() => void (folder = mkdtempSync(join(tmpdir(), "millrace-files-"))));
  afterEach(() => rmSync(folder, { recursive: true }));
  return (name: string, content?: string | Buffer) => {
    if (content !== undefined) writeFileSync(join(folder, name), content);
    return join(folder, name);
  };
}

/** Parameters of a property test. MILLRACE_FUZZ multiplies its runs, and MILLRACE_SEED gives it other cases. */
export const seeded = (numRuns: number) => ({
  seed: Number(process.env.MILLRACE_SEED ?? 7),
  numRuns: numRuns * Number(process.env.MILLRACE_FUZZ ?? 1),
});

/** Every item of a pass with the cursor after it. A bad item is shown as its input, code and line. */
export async function pass(source: Pick<Source<any, any>, "open">, cursor?: unknown, context?: SourceContext) {
  const reader = await source.open(cursor, context);
  const items: any[] = [];
  const errors: any[] = [];
  const cursors: (() => unknown)[] = [];
  try {
    for (let batch; (batch = await reader.read());) {
      const current = batch;
      batch.items.forEach((item, index) => {
        const error: any = item instanceof BadItem && item.error;
        if (error) errors.push(error);
        items.push(error ? { bad: item.input, code: error.code, line: error.line } : item);
        cursors.push(() => JSON.parse(JSON.stringify(current.cursorAfter(index))));
      });
    }
  } finally {
    await reader.close();
  }
  return { items, errors, cursors };
}

export const itemsOf = async (source: Source<any, any>, cursor?: unknown) => (await pass(source, cursor)).items;

/** Reads a source on standard input, which delivers `bytes` in chunks of the given sizes, over and over. */
export async function itemsFromChunks(source: Source<any, any>, bytes: Buffer, sizes: number[]) {
  const chunks: Buffer[] = [];
  for (let at = 0; at < bytes.length; at += chunks.at(-1)!.length) {
    chunks.push(bytes.subarray(at, at + sizes[chunks.length % sizes.length]));
  }
  const stdin = vi.spyOn(process, "stdin", "get").mockReturnValue(Readable.from(chunks) as any);
  return itemsOf(source).finally(() => stdin.mockRestore());
}

export const openCollector = async (collector: Collector<any, any>, context: Partial<CollectorContext> = {}) =>
  collector.open({ id: "join", durable: false, checkpoint: undefined, finishing: false, ...context });

/** Collects rows as a join would. */
export async function collect(collector: Collector<any, any>, rows: unknown[], context?: Partial<CollectorContext>) {
  const collection = await openCollector(collector, context);
  try {
    for (const row of rows) await collection.add(row);
    return await collection.finish();
  } catch (error) {
    await collection.abort?.();
    throw error instanceof BadItem ? error.error : error;
  }
}

export const utf16be = (text: string) => Buffer.from(text, "utf16le").swap16();
