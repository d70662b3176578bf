import { randomUUID } from "node:crypto";
import { hostname } from "node:os";
import { Address } from "../address.js";
import { CHANNEL, type Announcement } from "../protocol.js";
import { Server } from "../server.js";
import { expireStrays } from "../term-store.js";
import { within } from "../time.js";
import { Assignment, type Employer } from "./assignment.js";
import { Capacity } from "./capacity.js";
import type { Trade } from "./trade.js";

/** A worker that is draining gives up if it cannot reach the server for so many seconds in a row. */
const OFFLINE_PATIENCE_S = 10;

/** A process that serves every run of its flows on one Redis server. While it is idle it keeps nothing there. */
export class ClusterWorker implements Employer {
  readonly id = randomUUID();
  readonly name = `${hostname()}:${process.pid}`;
  private readonly assignments = new Map<string, Assignment>();
  private isDraining = false;

  private constructor(
    readonly server: Server,
    readonly trade: Trade,
    readonly capacity: Capacity,
  ) {}

  /** `concurrency` is the most items to have under way at once. */
  static async start(url: string, trade: Trade, concurrency = Infinity): Promise<ClusterWorker> {
    const server = await Server.open(new Address(url));
    const worker = new ClusterWorker(server, trade, new Capacity(concurrency));
    try {
      await server.channels.subscribe<Announcement>(CHANNEL.runs, (announcement) => worker.hear(announcement));
      await server.channels.publish(CHANNEL.rollCall, {});
    } catch (error) {
      server.close();
      throw server.failure(error);
    }
    worker.reportOutages();
    expireStrays(server).catch(() => {});
    return worker;
  }

  /** Takes no more work, finishes what it has, and disconnects. Resolves to false if Redis was away for that. */
  async drain(): Promise<boolean> {
    const assignments = [...this.assignments.values()];
    this.isDraining = true;
    for (const assignment of assignments) assignment.drain();
    const done = Promise.all(assignments.map(({ done }) => done));
    let offlineS = 0;
    while (offlineS < OFFLINE_PATIENCE_S && !(await within(1000, done)))
      offlineS = this.server.isOnline ? 0 : offlineS + 1;
    for (const assignment of assignments) assignment.end();
    this.server.close();
    return offlineS < OFFLINE_PATIENCE_S;
  }

  private hear(announcement: Announcement): void {
    const { term, hasEnded } = announcement;
    const known = this.assignments.get(term);
    if (known) return known.hear(announcement);
    if (hasEnded || this.isDraining) return;
    const assignment = new Assignment(this, announcement);
    this.assignments.set(term, assignment);
    void assignment.done.then(() => this.assignments.delete(term));
  }

  private reportOutages(): void {
    const { server, trade } = this;
    server.redis.once("reconnecting", () => {
      trade.say(`Lost Redis at ${server.address.shown}. Reconnecting`);
      server.redis.once("ready", () => {
        trade.say("Redis is back");
        this.reportOutages();
      });
    });
  }
}
