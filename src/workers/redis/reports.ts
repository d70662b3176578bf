import { asBuffer, CHANNEL, type Note, type Report } from "./protocol.js";
import type { Server } from "./server.js";
import type { EpochStore } from "./epoch-store.js";

// An epoch's reports are the entries of a stream. The first field of each is the worker's name, and each further one is a
// note. Adding, reading and deleting are all safe to repeat, as the client does after a dropped connection.

const REPORTS_AT_ONCE = 64;

/** Resolves once the report is in Redis. */
export async function addReport({ redis, channels }: Server, epoch: EpochStore, report: Report): Promise<void> {
  const fields = report.notes.flatMap(({ kind, job, reply }) => [`${kind} ${job}`, reply ? asBuffer(reply) : ""]);
  await Promise.all([
    redis.xadd(epoch.keys.reports, "*", "worker", report.worker, ...fields),
    channels.publish(CHANNEL.reports(epoch.id), {}),
  ]);
}

/** Hands an epoch's reports to the coordinator, oldest first, and deletes them. */
export class ReportReader {
  private state: "idle" | "reading" | "behind" | "closed" = "idle";

  constructor(
    private readonly server: Server,
    private readonly key: string,
    private readonly onReport: (report: Report) => void,
    private readonly onRefused: (error: unknown) => void,
  ) {}

  /** There may be new reports. */
  readonly wake = (): void => {
    if (this.state === "reading") this.state = "behind";
    else if (this.state === "idle") this.read().catch(this.onRefused);
  };

  close(): void {
    this.state = "closed";
  }

  private async read(): Promise<void> {
    const { redis } = this.server;
    this.state = "reading";
    const entries = await redis.xrangeBuffer(this.key, "-", "+", "COUNT", REPORTS_AT_ONCE);
    const state = this.state as ReportReader["state"];
    if (state === "closed") return;
    this.state = "idle";
    if (entries.length > 0) redis.xdel(this.key, ...entries.map(([id]) => String(id))).catch(this.onRefused);
    if (state === "behind" || entries.length === REPORTS_AT_ONCE) this.wake();
    for (const [, fields] of entries) this.onReport(reportIn(fields));
  }
}

function reportIn(fields: readonly Buffer[]): Report {
  const notes: Note[] = [];
  for (let at = 2; at < fields.length; at += 2) {
    const [kind, job] = String(fields[at]).split(" ");
    notes.push({ kind: kind as Note["kind"], job, reply: fields[at + 1] });
  }
  return { worker: String(fields[1]), notes };
}
