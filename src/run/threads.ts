import { ThreadPoolScheduler } from "../components/threads/thread-pool-scheduler.js";
import type { RemoteHost } from "../engine/remote.js";
import { FlowError } from "../errors/flow-error.js";
import { messageOf } from "../errors/message.js";
import type { Program } from "../flow/program.js";
import { Batcher, type BatcherHost } from "../offload/batcher.js";
import { identityOf, type FlowIdentity } from "../offload/find-program.js";
import type { Link, LinkListener, Transport } from "../offload/transport.js";
import { learnErrorClasses } from "./error-classes.js";
import { modulePath } from "./load-module.js";
import { ThreadLink, type ThreadRun } from "./thread-link.js";
import { nesting } from "./thread-protocol.js";

export interface ThreadOptions {
  readonly program: Program;
  /** The file that exports the flow. */
  readonly module: string | URL;
  readonly threads: number;
  readonly params: ThreadRun["params"];
  readonly host: BatcherHost;
}

/** Runs a program's offloaded steps on worker threads, each of which starts when there is first work for it. */
export function openThreads(options: ThreadOptions): Promise<Batcher> {
  return new Promise((resolve) => {
    nesting.check?.(options.program.fingerprint);
    resolve(new Batcher(new Threads(options), options.host));
  });
}

class Threads implements Transport, ThreadRun {
  readonly mode = "thread";
  readonly batchMs = 1;
  readonly workers: number;
  readonly pool: ThreadPoolScheduler;
  readonly file: string;
  readonly flow: FlowIdentity;
  readonly params: ThreadRun["params"];
  private readonly host: RemoteHost;
  /** By the pool's slot. */
  private readonly links: ThreadLink[] = [];
  private errorClasses: Promise<void> | undefined;

  constructor({ program, module, threads, params, host }: ThreadOptions) {
    this.workers = threads;
    this.file = modulePath(module);
    this.flow = identityOf(program);
    this.params = params;
    this.host = host;
    this.pool = new ThreadPoolScheduler({
      // The batcher bounds the live workers. No slot is used twice, so a late exit cannot be taken for a successor's.
      threads: Number.MAX_SAFE_INTEGER,
      onError: (cause) => this.fail(new FlowError("WORKER_FAILED", `A worker failed: ${messageOf(cause)}`, { cause })),
      onWorkerExit: (exit) => this.links[exit.slot].exited(exit),
    });
    this.pool.start();
  }

  connect(listener: LinkListener): Link {
    const slot = this.links.length;
    return (this.links[slot] = new ThreadLink(this, slot, listener));
  }

  async close(): Promise<void> {
    const release = this.pool.keepAlive();
    const errors = (await Promise.all(this.links.map((link) => link.close()))).flat() as FlowError[];
    release();
    await this.pool.cleanup();
    if (errors.length === 1) throw errors[0];
    if (errors.length > 1) throw new FlowError(errors[0].code, errors[0].message, { cause: errors[0].cause, errors });
  }

  fail(error: unknown): void {
    this.host.fail(error);
  }

  learnErrorClasses(): Promise<void> {
    return (this.errorClasses ??= learnErrorClasses(this.file));
  }
}
