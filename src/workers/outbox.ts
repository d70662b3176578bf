import type { Message } from "../codec/codec.js";
import type { CodecMode } from "../codec/types.js";
import type { LogEntry } from "../flow/context.js";
import { MessageWriter } from "./message-writer.js";
import { MESSAGE_BYTES, Outcome, type Reply, type WorkSample } from "./protocol.js";

/** Gathers a worker's next reply. Values are written as they come, so later calls cannot change them. */
export class Outbox {
  private reply = emptyReply();
  private draft: MessageWriter;

  constructor(
    private readonly mode: CodecMode,
    private readonly send: (message: Message) => void,
  ) {
    this.draft = new MessageWriter(mode);
  }

  get isFull(): boolean {
    return this.draft.writer.size >= MESSAGE_BYTES;
  }

  /** Throws, and adds nothing, if the codec refuses the value. */
  resolve(slot: number, route: number, value: unknown): void {
    const { writer } = this.draft;
    const before = writer.size;
    const wire = writer.write(value, "value");
    this.reply.outcomes.push(slot, Outcome.resolved, wire);
    tally(this.reply.sizes, route, writer.size - before);
  }

  /** What the codec would throw for this value, if anything. */
  refusalOf(value: unknown): unknown {
    try {
      return void new MessageWriter(this.mode).writer.write(value, "value");
    } catch (refusal) {
      return refusal;
    }
  }

  fail(slot: number, offset: number, error: unknown): void {
    this.reply.outcomes.push(slot, Outcome.failed, [offset, this.draft.writer.writeLeniently(error)]);
  }

  report(slot: number, outcome: number, offset = 0): void {
    this.reply.outcomes.push(slot, outcome, offset);
  }

  addSample(sample: WorkSample): void {
    this.reply.samples.push(sample);
  }

  addTiming(step: number, ms: number): void {
    tally(this.reply.timings, step, ms);
  }

  /** Passes on what another worker measured, of batches that are not the receiver's. */
  addMeasures({ samples, timings }: Reply): void {
    for (const sample of samples) this.reply.samples.push({ ...sample, endsBatch: false });
    this.reply.timings.push(...timings);
  }

  /** Sent at once: the last line before a crash or an endless loop is the one that matters. */
  log(entry: LogEntry): void {
    const draft = new MessageWriter(this.mode);
    this.send(draft.pack({ ...emptyReply(), logs: [draft.writer.writeLeniently(entry)] }));
  }

  flush(): void {
    const { reply, draft } = this;
    if (reply.outcomes.length === 0 && reply.samples.length === 0) return;
    this.reply = emptyReply();
    this.draft = new MessageWriter(this.mode);
    this.send(draft.pack(reply));
  }
}

function emptyReply(): Reply {
  return { outcomes: [], samples: [], timings: [], sizes: [], logs: [] };
}

function tally(rows: [number, number, number][], id: number, amount: number): void {
  for (const row of rows) {
    if (row[0] !== id) continue;
    row[1]++;
    row[2] += amount;
    return;
  }
  rows.push([id, 1, amount]);
}
