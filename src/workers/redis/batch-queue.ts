import { randomUUID } from "node:crypto";
import type { Job, Queue, QueueOptions, Worker } from "bullmq";
import type { Redis } from "ioredis";
import { KEY_PREFIX, type EpochKeys } from "./keys.js";
import { asBuffer, type BatchJob } from "./protocol.js";
import type { Server } from "./server.js";
import { beatMs } from "./time.js";

/** A job's data is JSON, and passes through Lua twice. Beyond this size, to fetch the bytes separately costs less. */
const INLINE_BYTES = 8 * 1024;

/** The coordinator's end of an epoch's BullMQ queue. */
export class BatchProducer {
  private readonly queue: Queue<BatchJob, void, string, BatchJob, void, string>;

  constructor(
    private readonly server: Server,
    private readonly keys: EpochKeys,
  ) {
    this.queue = new server.bullmq.Queue(keys.queueName, {
      ...sharedOptions(server),
      skipMetasUpdate: true,
      defaultJobOptions: { removeOnComplete: true, removeOnFail: true },
    });
    // These repeat the connection's errors. A command that is refused rejects.
    this.queue.on("error", () => {});
  }

  async post(jobId: string, batch: Uint8Array, alone: boolean): Promise<void> {
    const bytes = asBuffer(batch);
    const inline = bytes.length > INLINE_BYTES ? undefined : bytes.toString("base64");
    await Promise.all([
      inline ?? this.server.redis.hset(this.keys.payloads, jobId, bytes),
      this.queue.add("batch", { inline, alone }, { jobId }),
    ]);
  }

  /** Removes the job if no worker has it, and returns whether it did. */
  async withdraw(jobId: string): Promise<boolean> {
    // `remove` alone also succeeds for a job that is done, whose report is on its way.
    const state = await this.queue.getJobState(jobId);
    if (state !== "waiting" || (await this.queue.remove(jobId)) !== 1) return false;
    await this.server.redis.hdel(this.keys.payloads, jobId);
    return true;
  }

  close(): Promise<void> {
    return this.queue.close();
  }
}

/** A job that a worker has leased. */
export interface Lease {
  readonly id: string;
  readonly alone: boolean;
  /** Or else the note that tells the coordinator why there is none. */
  readonly batch: Uint8Array | "stalled" | "returned";
  readonly job: Job<BatchJob>;
}

/** A worker's end of an epoch's BullMQ queue. */
export class BatchConsumer {
  private readonly worker: Worker<BatchJob>;
  /** Made on first use, because its connection would be half of the cost of a short run. */
  private waiter: Worker<BatchJob> | undefined;

  constructor(
    private readonly server: Server,
    private readonly keys: EpochKeys,
    private readonly leaseMs: number,
  ) {
    this.worker = this.openWorker(false);
  }

  /** Starts to put jobs whose lease has run out back in the queue. */
  watchForStalls(): Promise<void> {
    return this.worker.startStalledCheckTimer();
  }

  /** Takes a job if there is one. With `block`, it waits a while for that. */
  async next(block: boolean): Promise<Lease | undefined> {
    const worker = block ? (this.waiter ??= this.openWorker(true)) : this.worker;
    const job = (await worker.getNextJob(randomUUID(), { block })) as Job<BatchJob> | undefined;
    if (!job) return undefined;
    const { inline, alone } = job.data;
    const bytes = inline === undefined ? await this.takePayload(job.id!) : Buffer.from(inline, "base64");
    return { id: job.id!, alone, batch: job.stalledCounter > 0 ? "stalled" : (bytes ?? "returned"), job };
  }

  /** Gives the ids of those that had already run out. */
  renew(leases: readonly Lease[]): Promise<string[]> {
    const ids = leases.map(({ id }) => id);
    const tokens = leases.map(({ job }) => job.token!);
    return this.worker.extendJobLocks(ids, tokens, this.leaseMs);
  }

  /** If the lease has just run out, the job stalls, and the coordinator finds nothing left of it. */
  async complete({ job }: Lease): Promise<void> {
    await job.moveToCompleted(null, job.token!, false).catch(() => {});
  }

  async close(): Promise<void> {
    this.waiter?.getBackend().blockingClient?.then(keepClosed, () => {});
    await Promise.all([this.worker.close(true), this.waiter?.close(true)]);
  }

  private openWorker(withBlockingConnection: boolean): Worker<BatchJob> {
    const { server, keys, leaseMs } = this;
    const options = {
      ...sharedOptions(server),
      lockDuration: leaseMs,
      stalledInterval: Math.ceil(beatMs(leaseMs)),
      // The balancer counts deaths, for each call and not for each job.
      maxStalledCount: 2 ** 31 - 1,
      // A paused worker swallows the wake-up meant for another, which this bounds. In seconds.
      drainDelay: 1,
    };
    const { Worker, createRedisBackend } = server.bullmq;
    return new Worker<BatchJob>(keys.queueName, null, options, (name, given) =>
      createRedisBackend(name, given, { withBlockingConnection }),
    ).on("error", () => {});
  }

  /** Nobody needs it twice: the coordinator answers a stall with a new job. */
  private async takePayload(jobId: string): Promise<Buffer | null> {
    const { redis } = this.server;
    const [bytes] = await Promise.all([
      redis.hgetBuffer(this.keys.payloads, jobId),
      redis.hdel(this.keys.payloads, jobId),
    ]);
    return bytes;
  }
}

function sharedOptions({ redis }: Server): QueueOptions {
  return { connection: redis, prefix: KEY_PREFIX, skipVersionCheck: true };
}

/** Closed while Redis is away, a BullMQ worker opens its blocking connection again, which would hold the process. */
function keepClosed(blockingClient: unknown): void {
  const client = blockingClient as Redis;
  client.options.retryStrategy = null;
  client.on("connect", () => client.disconnect());
}
