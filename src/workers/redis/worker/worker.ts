import { randomUUID } from "node:crypto";
import { hostname } from "node:os";
import { Address } from "../address.js";
import { CHANNEL, type Announcement } from "../protocol.js";
import { Server } from "../server.js";
import { expireStrays } from "../epoch-store.js";
import { within } from "../time.js";
import { Membership, type WorkerContext } from "./membership.js";
import { Capacity } from "./capacity.js";
import type { FlowFile } from "./flow-file.js";

/** A worker that is draining gives up if it cannot reach the server for so many seconds in a row. */
const OFFLINE_PATIENCE_S = 10;

/** A process that serves every run of its flows on one Redis server. While it is idle it keeps nothing there. */
export class ClusterWorker implements WorkerContext {
  readonly id = randomUUID();
  readonly name = `${hostname()}:${process.pid}`;
  private readonly memberships = new Map<string, Membership>();
  private isDraining = false;

  private constructor(
    readonly server: Server,
    readonly flowFile: FlowFile,
    readonly capacity: Capacity,
  ) {}

  /** `concurrency` is the most items to have under way at once. */
  static async start(url: string, flowFile: FlowFile, concurrency = Infinity): Promise<ClusterWorker> {
    const server = await Server.open(new Address(url));
    const worker = new ClusterWorker(server, flowFile, new Capacity(concurrency));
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
    const memberships = [...this.memberships.values()];
    this.isDraining = true;
    for (const membership of memberships) membership.drain();
    const done = Promise.all(memberships.map(({ done }) => done));
    let offlineS = 0;
    while (offlineS < OFFLINE_PATIENCE_S && !(await within(1000, done)))
      offlineS = this.server.isOnline ? 0 : offlineS + 1;
    for (const membership of memberships) membership.end();
    this.server.close();
    return offlineS < OFFLINE_PATIENCE_S;
  }

  private hear(announcement: Announcement): void {
    const { epoch, hasEnded } = announcement;
    const known = this.memberships.get(epoch);
    if (known) return known.hear(announcement);
    if (hasEnded || this.isDraining) return;
    const membership = new Membership(this, announcement);
    this.memberships.set(epoch, membership);
    void membership.done.then(() => this.memberships.delete(epoch));
  }

  private reportOutages(): void {
    const { server, flowFile } = this;
    server.redis.once("reconnecting", () => {
      flowFile.say(`Lost Redis at ${server.address.shown}. Reconnecting`);
      server.redis.once("ready", () => {
        flowFile.say("Redis is back");
        this.reportOutages();
      });
    });
  }
}
