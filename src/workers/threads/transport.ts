import { availableParallelism } from "node:os";
import type { RemoteHost } from "../../engine/remote.js";
import { FlowError } from "../../errors/flow-error.js";
import type { Program } from "../../flow/program.js";
import { Balancer, type BalancerHost } from "../balancer.js";
import { identityOf, type FlowIdentity } from "../find-program.js";
import type { Link, LinkListener, Transport } from "../transport.js";
import { learnErrorClasses } from "./error-classes.js";
import { modulePath } from "../module-loader/load-module.js";
import { ThreadDepot } from "./thread-pool.js";
import { ThreadLink, type ThreadRun } from "./thread-link.js";

export interface ThreadOptions {
  readonly program: Program;
  /** The file that exports the flow. */
  readonly module: string | URL;
  readonly threads: number;
  readonly params: ThreadRun["params"];
  readonly host: BalancerHost;
  /** For threads that outlast the run. */
  readonly depot?: ThreadDepot;
}

let keptThreads: ThreadDepot | undefined;

/** Where runs with `keepThreads` leave theirs. Idle threads do not keep the process alive. */
export function depotOfProcess(): ThreadDepot {
  return (keptThreads ??= new ThreadDepot(availableParallelism()));
}

/** Runs a program's offloaded steps on worker threads, each of which starts when there is first work for it. */
export function openThreads(options: ThreadOptions): Promise<Balancer> {
  return new Promise((resolve) => resolve(new Balancer(new Threads(options), options.host)));
}

class Threads implements Transport, ThreadRun {
  readonly mode = "thread";
  readonly batchMs = 1;
  readonly workers: number;
  readonly depot: ThreadDepot;
  readonly file: string;
  readonly flow: FlowIdentity;
  readonly params: ThreadRun["params"];
  private readonly host: RemoteHost;
  private readonly ownsDepot: boolean;
  private readonly links: ThreadLink[] = [];
  private errorClasses: Promise<void> | undefined;

  constructor({ program, module, threads, params, host, depot }: ThreadOptions) {
    this.workers = threads;
    this.file = modulePath(module);
    this.flow = identityOf(program);
    this.params = params;
    this.host = host;
    this.depot = depot ?? new ThreadDepot();
    this.ownsDepot = depot === undefined;
  }

  connect(listener: LinkListener): Link {
    const link = new ThreadLink(this, listener);
    this.links.push(link);
    return link;
  }

  async close(): Promise<void> {
    const release = this.depot.pool.keepAlive();
    const errors = (await Promise.all(this.links.map((link) => link.close()))).flat() as FlowError[];
    release();
    if (this.ownsDepot) await this.depot.close();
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
