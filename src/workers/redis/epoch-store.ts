import { decode, encode } from "../../codec/codec.js";
import { messageOf } from "../../errors/message.js";
import { KEY_PREFIX, keysOf, EPOCH_ID_LENGTH, type EpochKeys } from "./keys.js";
import { oversize, type Manifest, type StoredParams } from "./protocol.js";
import type { Server } from "./server.js";

/** A coordinator that is connected, but blocked or paused, keeps its epoch for so many leases. */
const LEASES_TO_LIVE = 6;

/**
 * Gives each of KEYS, and each job in the queue whose keys start with ARGV[2], ARGV[1] to live. 0 deletes, and so does
 * a manifest, KEYS[1], that is gone. With no ARGV[1] an epoch that stands is left alone. Returns whether it stood.
 * Finished jobs are removed at once, so every job is in one of two lists.
 */
const EXPIRE = `
local stands, queue = redis.call("EXISTS", KEYS[1]), ARGV[2]
local ttl = stands == 1 and ARGV[1] or "0"
if ttl == "" then return stands end
for _, list in ipairs({"wait", "active"}) do
  for _, job in ipairs(redis.call("LRANGE", queue .. list, 0, -1)) do
    redis.call("PEXPIRE", queue .. job, ttl)
    if ttl == "0" then redis.call("DEL", queue .. job .. ":lock") end
  end
end
for _, key in ipairs(KEYS) do
  -- BullMQ looks for stalled jobs each time this key expires, so to renew it would stop all recovery.
  if ttl == "0" or key ~= queue .. "stalled-check" then redis.call("PEXPIRE", key, ttl) end
end
return stands`;

/** Each of KEYS that has no time to live gets what its epoch's manifest has left, which may be nothing. */
const EXPIRE_STRAYS = `
for _, key in ipairs(KEYS) do
  local epoch = string.match(key, "^${KEY_PREFIX}:${"%x".repeat(EPOCH_ID_LENGTH)}:")
  if epoch and redis.call("PTTL", key) == -1 then
    redis.call("PEXPIRE", key, math.max(redis.call("PTTL", epoch .. "flow"), 0))
  end
end`;

/**
 * All that Redis holds of one epoch. A run is one epoch, unless Redis may have lost some of it: the coordinator then
 * starts another, with new keys. An epoch lasts as long as its manifest, and never comes back.
 */
export class EpochStore {
  readonly keys: EpochKeys;

  constructor(
    private readonly server: Server,
    readonly id: string,
    private readonly leaseMs: number,
  ) {
    this.keys = keysOf(id);
  }

  async begin(manifest: Manifest): Promise<void> {
    await this.server.redis.set(this.keys.manifest, encode(manifest) as Buffer, "PX", this.ttlMs);
  }

  /** Undefined once the epoch is over. */
  async manifest(): Promise<Manifest | undefined> {
    const bytes = await this.server.redis.getBuffer(this.keys.manifest);
    return bytes ? (decode(bytes) as Manifest) : undefined;
  }

  async saveParams(value: unknown): Promise<void> {
    let stored;
    try {
      const bytes = encode(value, "params()");
      const refusal = oversize(bytes, "params()")?.message;
      stored = refusal ? { refusal } : { bytes };
    } catch (refusal) {
      stored = { refusal: messageOf(refusal) };
    }
    await this.server.redis.set(this.keys.params, encode(stored) as Buffer, "PX", this.ttlMs);
  }

  /** Undefined once the epoch is over. */
  async params(): Promise<StoredParams | undefined> {
    const bytes = await this.server.redis.getBuffer(this.keys.params);
    if (!bytes) return undefined;
    const stored = decode(bytes) as { bytes: Uint8Array } | { refusal: string };
    return "bytes" in stored ? { value: decode(stored.bytes) } : stored;
  }

  /** Gives every key its full time to live. Returns whether the epoch still stood. */
  renew(): Promise<boolean> {
    return this.expire(this.ttlMs);
  }

  async erase(): Promise<void> {
    await this.expire(0);
  }

  /** Returns whether the epoch stands. If not, it erases what has been written since its end. */
  sweep(): Promise<boolean> {
    return this.expire("");
  }

  private get ttlMs(): number {
    return this.leaseMs * LEASES_TO_LIVE;
  }

  private async expire(ttlMs: number | ""): Promise<boolean> {
    const { bullmq, redis } = this.server;
    const { manifest, params, payloads, reports, queueName } = this.keys;
    const queue = new bullmq.QueueKeys(KEY_PREFIX).getKeys(queueName);
    const keys = [manifest, params, payloads, reports, ...Object.values(queue)];
    return (await redis.eval(EXPIRE, keys.length, ...keys, ttlMs, queue[""])) === 1;
  }
}

/** Lets keys expire that were written after their run's last heartbeat, and that no worker lived to erase. */
export async function expireStrays({ redis }: Server): Promise<void> {
  for await (const keys of redis.scanStream({ match: `${KEY_PREFIX}:*`, count: 1000 }) as AsyncIterable<string[]>) {
    if (keys.length > 0) await redis.eval(EXPIRE_STRAYS, keys.length, ...keys);
  }
}
