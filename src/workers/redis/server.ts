import type { Redis } from "ioredis";
import type { FlowError } from "../../errors/flow-error.js";
import type { Address } from "./address.js";
import { Channels } from "./channels.js";
import { createClient, reconnectWhenSilent } from "./client.js";
import { fieldOf, objectionTo, unusable } from "./diagnosis.js";
import { loadPeers, type Peers } from "./peers.js";
import { within } from "./time.js";

const CONNECT_MS = 5000;
/** What `reconnectOnError` returns to have the command sent again on the new connection. */
const RESEND = 2;

/** One process's two connections to Redis: one for commands, and one that listens. */
export class Server {
  /** Why the connection was last lost. */
  lastError = "";
  readonly bullmq: Peers["bullmq"];
  readonly redis: Redis;
  readonly channels: Channels;
  private readonly subscriber: Redis;

  private constructor(readonly address: Address) {
    const { bullmq, ioredis } = loadPeers();
    this.bullmq = bullmq;
    this.redis = createClient(ioredis, {
      ...address.clientOptions(),
      reconnectOnError: ({ message }) => message.includes("READONLY") && this.followFailover(),
    });
    this.subscriber = this.redis.duplicate();
    this.channels = new Channels(this.redis, this.subscriber, address.database);
    for (const client of this.clients) {
      reconnectWhenSilent(client.on("error", (error) => (this.lastError = address.describe(error))));
    }
  }

  /** Rejects with `CLUSTER_FAILED`, and what to do, if the server cannot be used. */
  static async open(address: Address): Promise<Server> {
    const server = new Server(address);
    try {
      if (!(await within(CONNECT_MS, server.connect()))) throw new Error(`no answer in ${CONNECT_MS / 1000} s`);
      return server;
    } catch (error) {
      server.close();
      throw server.failure(server.lastError || error);
    }
  }

  get isOnline(): boolean {
    return this.redis.status === "ready" && this.subscriber.status === "ready";
  }

  /** Differs after a restart or a failover, either of which may have lost data. */
  async incarnation(): Promise<string | undefined> {
    return fieldOf(await this.redis.info("server"), "run_id");
  }

  /** For a command that the server refused. */
  failure(error: unknown): FlowError {
    return unusable(this.address, this.address.describe(error));
  }

  close(): void {
    for (const client of this.clients) client.disconnect();
  }

  private get clients(): readonly Redis[] {
    return [this.redis, this.subscriber];
  }

  private async connect(): Promise<void> {
    await Promise.all(this.clients.map((client) => client.connect()));
    // The client only reports a database that does not exist, and carries on in the first.
    const objection = objectionTo(await this.redis.info()) ?? this.lastError;
    if (objection) throw new Error(objection);
  }

  /**
   * The old primary is now a replica, and the name leads to the new one. A replica never refuses the subscriber, which
   * must move all the same: only the primary's count of listeners tells workers that a coordinator is alive.
   */
  private followFailover(): typeof RESEND {
    this.lastError = "it has become a replica";
    this.subscriber.disconnect(true);
    return RESEND;
  }
}
