import { setImmediate } from "node:timers/promises";
import type { Queue } from "bullmq";
import type { LogEntry } from "../../flow/context.js";
import { Outbox } from "../../offload/outbox.js";
import type { Reply } from "../../offload/protocol.js";
import { toText, type Note, type ReportJob } from "../protocol.js";
import { Bell } from "../time.js";

/** A report is closed once it holds this much text. */
const REPORT_LENGTH = 4 * 1024 * 1024;

/** Sends a worker's notes to one coordinator, in order. One report is on its way at a time, and the next gathers. */
export class Reporter {
  private readonly news = new Outbox("stored", ({ bytes }) => this.note({ kind: "news", reply: toText(bytes) }));
  private readonly unflushed = new Set<Outbox>();
  private readonly notes: Note[] = [];
  private readonly progress = new Bell();
  /** How many notes there have been, and how many of them are in Redis. */
  private readonly count = { made: 0, sent: 0 };
  private sending: Promise<void> | undefined;
  private isClosed = false;

  constructor(
    private readonly queue: Queue<ReportJob, void, string, ReportJob, void, string>,
    private readonly worker: string,
    private readonly onRefused: (error: unknown) => void,
  ) {}

  note(note: Note): void {
    if (this.isClosed) return;
    this.notes.push(note);
    this.count.made++;
    this.sending ??= this.send();
  }

  /** The outbox has something in it, and is flushed in time for the next report. */
  collect(outbox: Outbox): void {
    this.unflushed.add(outbox);
    this.sending ??= this.send();
  }

  log(entry: LogEntry): void {
    this.news.log(entry);
  }

  /** Passes on what the threads measured, by which the coordinator sizes its batches. It waits for the next report. */
  measured(reply: Reply): void {
    this.news.addMeasures(reply);
  }

  /** Resolves once all that has been noted is in Redis, or never will be. */
  async delivered(): Promise<void> {
    this.flush();
    const { made } = this.count;
    await this.progress.until(() => this.count.sent >= made || this.isClosed);
  }

  async close(): Promise<void> {
    this.isClosed = true;
    this.progress.ring();
    await this.sending;
    await this.queue.close();
  }

  private flush(): void {
    this.news.flush();
    for (const outbox of this.unflushed) outbox.flush();
    this.unflushed.clear();
  }

  private async send(): Promise<void> {
    try {
      do {
        await setImmediate();
        this.flush();
        const notes = this.takeNotes();
        if (notes.length > 0 && !this.isClosed) await this.queue.add("report", { worker: this.worker, notes });
        this.count.sent += notes.length;
        this.progress.ring();
      } while (this.notes.length + this.unflushed.size > 0);
    } catch (error) {
      this.isClosed = true;
      this.progress.ring();
      this.onRefused(error);
    }
    this.sending = undefined;
  }

  private takeNotes(): Note[] {
    let length = 0;
    const last = this.notes.findIndex((note) => "reply" in note && (length += note.reply.length) > REPORT_LENGTH);
    return this.notes.splice(0, last === -1 ? Infinity : last + 1);
  }
}
