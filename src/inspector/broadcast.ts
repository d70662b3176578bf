import type { ServerResponse } from "node:http";
import type { RunStats } from "../engine/watch/stats.js";
import type { RunInfo, Update } from "./protocol.js";
import type { Sight, Subject } from "./subject.js";

const INTERVAL_MS = 250;
/** Updates are spaced so that they take at most this part of the time, however many flows are in flight. */
const TIME_SHARE = 0.02;
const MAX_INTERVAL_MS = 5000;
const MAX_NODES = 1000;
const RECONNECT_MS = 1000;

/** What one page has been sent. */
interface Page {
  readonly stream: ServerResponse;
  run?: RunInfo;
  kept: ReadonlySet<number>;
  lastSample: number;
  update?: string;
}

/** Sends each open page the state of a run, a few times a second. With no page open it does nothing. */
export class Broadcast {
  private readonly pages = new Set<Page>();
  private timer: NodeJS.Timeout | undefined;

  constructor(private readonly subject: Subject) {}

  get isWatched(): boolean {
    return this.pages.size > 0;
  }

  join(stream: ServerResponse): void {
    const page: Page = { stream, kept: new Set(), lastSample: 0 };
    this.pages.add(page);
    stream.on("close", () => {
      if (this.pages.delete(page) && !this.isWatched) this.subject.onUnwatched?.();
    });
    stream.write(`retry: ${RECONNECT_MS}\n\n`);
    this.tick();
  }

  /** Sends the last state, and settles once every page has taken it or gone. */
  async end(): Promise<void> {
    clearTimeout(this.timer);
    const pages = [...this.pages];
    this.pages.clear();
    this.send(pages);
    await Promise.all(pages.map(({ stream }) => new Promise((resolve) => stream.on("close", resolve).end())));
  }

  private tick(): void {
    clearTimeout(this.timer);
    if (!this.isWatched) return;
    const startMs = performance.now();
    // A page that does not read misses updates. Each is whole, so it loses nothing, and nothing piles up here.
    this.send([...this.pages].filter(({ stream }) => !stream.writableNeedDrain));
    const fairMs = Math.min((performance.now() - startMs) / TIME_SHARE, MAX_INTERVAL_MS);
    this.timer = setTimeout(() => this.tick(), Math.max(INTERVAL_MS, fairMs)).unref();
  }

  private send(pages: readonly Page[]): void {
    const sight = pages.length > 0 && this.subject.look();
    if (sight) for (const page of pages) bringUpToDate(page, sight);
  }
}

function bringUpToDate(page: Page, { run, failures, samples: recent, ...status }: Sight): void {
  if (page.run !== run) {
    page.stream.write(`event: run\ndata: ${JSON.stringify(run)}\n\n`);
    Object.assign(page, { run, kept: new Set(), update: undefined });
  }
  const stats = status.stats && abridged(status.stats);
  const omittedNodes = (status.stats?.nodes.length ?? 0) - (stats?.nodes.length ?? 0);
  const kept = failures.map(({ id }) => id);
  const added = failures.filter(({ id }) => !page.kept.has(id));
  const samples = recent.filter(({ id }) => id > page.lastSample);
  const update = JSON.stringify({ ...status, stats, omittedNodes, kept, added, samples } satisfies Update);
  if (update !== page.update) page.stream.write(`event: update\ndata: ${update}\n\n`);
  page.update = update;
  page.kept = new Set(kept);
  page.lastSample = samples.at(-1)?.id ?? page.lastSample;
}

function abridged(stats: RunStats): RunStats {
  const nodes = stats.nodes.filter(({ id, failed }, n) => n < MAX_NODES || failed > 0 || id === stats.bottleneck?.id);
  return { ...stats, nodes };
}
