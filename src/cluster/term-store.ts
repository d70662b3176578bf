import type { Processor, Queue, QueueOptions, Worker } from "bullmq";
import type { Redis } from "ioredis";
import { decode, encode } from "../codec/codec.js";
import { messageOf } from "../errors/message.js";
import type { FlowIdentity } from "../offload/find-program.js";
import type { StoredParams } from "./protocol.js";
import type { Server } from "./server.js";
import { beatMs } from "./time.js";

const PREFIX = "millrace";
const QUEUES = ["batches", "reports"] as const;
/** A coordinator that is connected, but blocked or paused, keeps its term for so many leases. */
const LEASES_TO_LIVE = 6;

type QueueName = (typeof QUEUES)[number];

/**
 * Sets the time to live of each of KEYS, and of each job in the queues whose key prefixes follow ARGV[1]. 0 deletes.
 * Finished jobs are removed at once, so every job is in one of two lists. Returns whether KEYS[1] was there.
 */
const EXPIRE = `
local ttl, existed = ARGV[1], redis.call("EXISTS", KEYS[1])
for i = 2, #ARGV do
  for _, list in ipairs({"wait", "active"}) do
    for _, job in ipairs(redis.call("LRANGE", ARGV[i] .. list, 0, -1)) do
      redis.call("PEXPIRE", ARGV[i] .. job, ttl)
      if ttl == "0" then redis.call("DEL", ARGV[i] .. job .. ":lock") end
    end
  end
end
for _, key in ipairs(KEYS) do redis.call("PEXPIRE", key, ttl) end
return existed`;

/** Each of KEYS that has no time to live gets what its term's manifest has left, which may be nothing. */
const EXPIRE_STRAYS = `
for _, key in ipairs(KEYS) do
  local term = string.match(key, "^${PREFIX}:(%x+)%-batches:") or string.match(key, "^${PREFIX}:(%x+)%-reports:")
  if term and redis.call("PTTL", key) == -1 then
    local left = redis.call("PTTL", "${PREFIX}:" .. term .. ":flow")
    redis.call("PEXPIRE", key, left > 0 and left or 0)
  end
end`;

/**
 * All that Redis holds of one term. A run is one term, unless Redis may have lost some of it: the coordinator then
 * starts another, with new keys. A term lasts as long as its manifest, and never comes back.
 */
export class TermStore {
  private readonly manifestKey: string;
  private readonly paramsKey: string;

  constructor(
    private readonly server: Server,
    readonly id: string,
    private readonly leaseMs: number,
  ) {
    this.manifestKey = `${PREFIX}:${id}:flow`;
    this.paramsKey = `${PREFIX}:${id}:params`;
  }

  async begin(flow: FlowIdentity): Promise<void> {
    await this.server.redis.set(this.manifestKey, encode(flow) as Buffer, "PX", this.ttlMs);
  }

  /** Undefined once the term is over. */
  async flow(): Promise<FlowIdentity | undefined> {
    const bytes = await this.server.redis.getBuffer(this.manifestKey);
    return bytes ? (decode(bytes) as FlowIdentity) : undefined;
  }

  async exists(): Promise<boolean> {
    return (await this.server.redis.exists(this.manifestKey)) === 1;
  }

  async saveParams(value: unknown): Promise<void> {
    let stored;
    try {
      stored = { bytes: encode(value, "params()") };
    } catch (refusal) {
      stored = { refusal: messageOf(refusal) };
    }
    await this.server.redis.set(this.paramsKey, encode(stored) as Buffer, "PX", this.ttlMs);
  }

  /** Undefined once the term is over. */
  async params(): Promise<StoredParams | undefined> {
    const bytes = await this.server.redis.getBuffer(this.paramsKey);
    if (!bytes) return undefined;
    const stored = decode(bytes) as { bytes: Uint8Array } | { refusal: string };
    return "bytes" in stored ? { value: decode(stored.bytes) } : stored;
  }

  /** Gives every key its full time to live. Returns whether the term still stood. */
  renew(): Promise<boolean> {
    return this.expire(this.ttlMs);
  }

  async erase(): Promise<void> {
    await this.expire(0);
  }

  producer<Data>(name: QueueName): Queue<Data, void, string, Data, void, string> {
    const queue = new this.server.bullmq.Queue<Data, void, string, Data, void, string>(`${this.id}-${name}`, {
      ...this.shared,
      skipMetasUpdate: true,
      defaultJobOptions: { removeOnComplete: true, removeOnFail: true },
    });
    // These repeat the connection's errors. A command that is refused rejects.
    return queue.on("error", () => {});
  }

  /** With no `processor`, the caller fetches the jobs and renews their leases. */
  consumer<Data>(name: QueueName, processor?: Processor<Data>, concurrency = 1): Worker<Data> {
    const worker = new this.server.bullmq.Worker<Data>(`${this.id}-${name}`, processor, {
      ...this.shared,
      concurrency,
      lockDuration: this.leaseMs,
      stalledInterval: Math.ceil(beatMs(this.leaseMs)),
      // The batcher counts deaths, for each call and not for each job.
      maxStalledCount: 2 ** 31 - 1,
      // A paused worker swallows the wake-up meant for another, which this bounds. In seconds.
      drainDelay: 1,
      runRetryDelay: 100,
    });
    worker.once("closing", () => void worker.getBackend().blockingClient?.then(keepClosed, () => {}));
    return worker.on("error", () => {});
  }

  private get shared(): QueueOptions {
    return { connection: this.server.redis, prefix: PREFIX, skipVersionCheck: true };
  }

  private get ttlMs(): number {
    return this.leaseMs * LEASES_TO_LIVE;
  }

  private async expire(ttlMs: number): Promise<boolean> {
    const naming = new this.server.bullmq.QueueKeys(PREFIX);
    const queues = QUEUES.map((name) => naming.getKeys(`${this.id}-${name}`));
    const all = [this.manifestKey, this.paramsKey, ...queues.flatMap((queue) => Object.values(queue))];
    // BullMQ looks for stalled jobs each time this key expires, so to renew it would stop all recovery.
    const keys = all.filter((key) => ttlMs === 0 || !key.endsWith(":stalled-check"));
    const prefixes = queues.map((queue) => queue[""]);
    return (await this.server.redis.eval(EXPIRE, keys.length, ...keys, ttlMs, ...prefixes)) === 1;
  }
}

/** Closed while Redis is away, a BullMQ worker opens its blocking connection again, which would hold the process. */
function keepClosed(blockingClient: unknown): void {
  const client = blockingClient as Redis;
  client.options.retryStrategy = null;
  client.on("error", () => {}).on("connect", () => client.disconnect());
}

/** Lets keys expire that were written after their run's last heartbeat, and that no worker lived to erase. */
export async function expireStrays({ redis }: Server): Promise<void> {
  for await (const keys of redis.scanStream({ match: `${PREFIX}:*`, count: 1000 }) as AsyncIterable<string[]>) {
    if (keys.length > 0) await redis.eval(EXPIRE_STRAYS, keys.length, ...keys);
  }
}
