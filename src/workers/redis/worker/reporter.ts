import { clearTimeout, setTimeout } from "node:timers";
import { setImmediate } from "node:timers/promises";
import type { LogEntry } from "../../../flow/context.js";
import { Outbox } from "../../outbox.js";
import type { Reply } from "../../protocol.js";
import type { Note } from "../protocol.js";
import { Condition } from "../time.js";

/** A report is closed once it holds this many bytes. */
const REPORT_BYTES = 4 * 1024 * 1024;
/** How long a note that is not urgent waits for company. A quick job then costs one report, not two. */
const LINGER_MS = 5;

/** Sends a worker's notes to one coordinator, in order. One report is on its way at a time, and the next gathers. */
export class Reporter {
  private readonly news = new Outbox("stored", ({ bytes }) => this.note({ kind: "news", job: "", reply: bytes }));
  private readonly unflushed = new Set<Outbox>();
  private readonly notes: Note[] = [];
  private readonly progress = new Condition();
  /** How many notes there have been, and how many of them are in Redis. */
  private readonly count = { made: 0, sent: 0 };
  private sending: Promise<void> | undefined;
  private linger: NodeJS.Timeout | undefined;
  private isDue = false;
  private isClosed = false;

  constructor(
    private readonly addReport: (notes: readonly Note[]) => Promise<void>,
    private readonly onRefused: (error: unknown) => void,
  ) {}

  note(note: Note): void {
    if (this.isClosed) return;
    this.notes.push(note);
    this.count.made++;
    if (note.kind === "taken") this.linger ??= setTimeout(() => this.sendSoon(), LINGER_MS);
    else this.sendSoon();
  }

  /** The outbox has something in it, and is flushed in time for the next report. */
  collect(outbox: Outbox): void {
    this.unflushed.add(outbox);
    this.sendSoon();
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
    if (this.notes.length > 0) this.sendSoon();
    await this.progress.until(() => this.count.sent >= made || this.isClosed);
  }

  async close(): Promise<void> {
    this.isClosed = true;
    clearTimeout(this.linger);
    this.progress.notify();
    await this.sending;
  }

  private sendSoon(): void {
    this.isDue = true;
    this.sending ??= this.send();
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
        this.isDue = this.notes.length > 0;
        clearTimeout(this.linger);
        this.linger = undefined;
        if (notes.length > 0 && !this.isClosed) await this.addReport(notes);
        this.count.sent += notes.length;
        this.progress.notify();
      } while (this.isDue);
    } catch (error) {
      this.isClosed = true;
      this.progress.notify();
      this.onRefused(error);
    }
    this.sending = undefined;
  }

  private takeNotes(): Note[] {
    let length = 0;
    const last = this.notes.findIndex(({ reply }) => (length += reply?.length ?? 0) > REPORT_BYTES);
    return this.notes.splice(0, last === -1 ? Infinity : last + 1);
  }
}
