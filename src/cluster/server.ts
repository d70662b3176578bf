import type * as BullMQ from "bullmq";
import type * as IORedis from "ioredis";
import { decode, encode } from "../codec/codec.js";
import { FlowError } from "../errors/flow-error.js";
import type { Address } from "./address.js";
import { connectorFor } from "./connector.js";
import { within } from "./time.js";

const CONNECT_MS = 5000;
const RECONNECT_MS = { step: 50, most: 1000 };
const KEEP_ALIVE_MS = 10_000;

/** One process's connections to Redis. Once open they reconnect for ever, and commands wait for that. */
export class Server {
  /** Why the connection was last lost. */
  lastError = "";
  private readonly listeners = new Map<string, (message: never) => void>();

  private constructor(
    readonly address: Address,
    readonly bullmq: typeof BullMQ,
    readonly redis: IORedis.Redis,
    private readonly subscriber: IORedis.Redis,
  ) {
    for (const client of [redis, subscriber]) client.on("error", (error) => (this.lastError = address.describe(error)));
    subscriber.on("messageBuffer", (channel: Buffer, bytes: Buffer) => this.hear(String(channel), bytes));
  }

  /** Rejects with `CLUSTER_FAILED`, and what to do, if the server cannot be used. */
  static async open(address: Address): Promise<Server> {
    const [bullmq, ioredis] = await importPeers();
    const redis = new ioredis.Redis({
      ...address.clientOptions(),
      lazyConnect: true,
      maxRetriesPerRequest: null,
      keepAlive: KEEP_ALIVE_MS,
      Connector: connectorFor(ioredis),
      retryStrategy: (attempt) => Math.min(attempt * RECONNECT_MS.step, RECONNECT_MS.most),
      // After a failover the old primary is a replica, and the name leads to the new one.
      reconnectOnError: ({ message }) => message.startsWith("READONLY") && 2,
    });
    const server = new Server(address, bullmq, redis, redis.duplicate());
    try {
      if (!(await within(CONNECT_MS, server.connect()))) throw new Error(`no answer in ${CONNECT_MS / 1000} s`);
      return server;
    } catch (error) {
      server.close();
      throw error instanceof FlowError ? error : server.unusable(server.lastError || address.describe(error));
    }
  }

  get isOnline(): boolean {
    return this.redis.status === "ready" && this.subscriber.status === "ready";
  }

  /** Differs after a restart or a failover, either of which may have lost data. */
  async incarnation(): Promise<string | undefined> {
    return field(await this.redis.info("server"), "run_id");
  }

  /** Gives the number of those who listen. Whoever is disconnected just now never hears it. */
  publish(channel: string, message: unknown): Promise<number> {
    return this.redis.publish(this.qualified(channel), encode(message) as Buffer);
  }

  async subscribe<Message>(channel: string, listener: (message: Message) => void): Promise<void> {
    this.listeners.set(this.qualified(channel), listener);
    await this.subscriber.subscribe(this.qualified(channel));
  }

  /** Resolves once all that was published before the call has been heard. */
  async caughtUp(): Promise<void> {
    await this.subscriber.ping();
  }

  /** For a command that the server refused. */
  failure(error: unknown): FlowError {
    return this.unusable(this.address.describe(error));
  }

  close(): void {
    this.redis.disconnect();
    this.subscriber.disconnect();
  }

  private async connect(): Promise<void> {
    await Promise.all([this.redis.connect(), this.subscriber.connect()]);
    const memory = await this.redis.info("memory");
    // The client only reports a database that does not exist, and carries on in the first.
    if (this.lastError) throw new Error(this.lastError);
    const policy = field(memory, "maxmemory_policy") ?? "noeviction";
    if (policy === "noeviction" || field(memory, "maxmemory") === "0") return;
    throw this.unusable(`it may evict work when it is full. Set its maxmemory-policy to noeviction, not ${policy}`);
  }

  /** Channels, unlike keys, are common to all databases. */
  private qualified(channel: string): string {
    return `millrace:${this.address.database}:${channel}`;
  }

  private hear(channel: string, bytes: Buffer): void {
    let message;
    try {
      message = decode(bytes);
    } catch {
      return;
    }
    if (typeof message === "object" && message !== null) this.listeners.get(channel)?.(message as never);
  }

  private unusable(why: string): FlowError {
    const advice = ADVICE.find(([pattern]) => pattern.test(why))?.[1];
    const message = `Cannot use Redis at ${this.address.shown}: ${why.replace(/\.$/, "")}${advice ? `. ${advice}` : ""}`;
    return new FlowError("CLUSTER_FAILED", message);
  }
}

const ADVICE: readonly [RegExp, string][] = [
  [/^NOAUTH/, "Give its password in the URL, or in MILLRACE_CLUSTER_PASSWORD"],
  [/^WRONGPASS/, "Check the user and the password, in the URL or in MILLRACE_CLUSTER_PASSWORD"],
  [/^OOM/, "Raise its maxmemory, or lower the flow's concurrency"],
  [/ECONNREFUSED|ENOTFOUND|EAI_AGAIN/, "Check the URL, and that the server is running"],
  [/self.signed|unable to (verify|get)/, "To trust a private authority, name its certificate in NODE_EXTRA_CA_CERTS"],
  [
    /ECONNRESET|ETIMEDOUT|EPIPE|closed|no answer|SSL|TLS/,
    "Check the URL: a server with TLS needs rediss://, others redis://",
  ],
];

function field(info: string, name: string): string | undefined {
  return new RegExp(`^${name}:(\\S+)`, "m").exec(info)?.[1];
}

async function importPeers(): Promise<[typeof BullMQ, typeof IORedis]> {
  try {
    return await Promise.all([import("bullmq"), import("ioredis")]);
  } catch (cause) {
    if (!/MODULE_NOT_FOUND$/.test((cause as NodeJS.ErrnoException).code ?? "")) throw cause;
    throw new FlowError("CLUSTER_FAILED", "A cluster needs two more packages. Run: npm install bullmq ioredis");
  }
}
