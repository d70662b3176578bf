import { availableCores } from "../../components/threads/cores.js";
import { combine } from "../../errors/combine.js";
import type { FlowError } from "../../errors/flow-error.js";
import type { Program } from "../../flow/program.js";
import { Balancer, type BalancerHost } from "../balancer.js";
import { identityOf } from "../find-program.js";
import { modulePath } from "../module-loader/load-module.js";
import type { Link, LinkListener, Transport } from "../transport.js";
import { knowsErrorClasses, learnErrorClasses } from "./error-classes.js";
import { shareTestedClasses } from "./named-errors.js";
import type { FlowSource } from "./protocol.js";
import { ThreadLink, type ThreadRun } from "./thread-link.js";
import { acquireThread, joinGroup, leaveGroup, type RunGroup } from "./thread-pool.js";

export interface ThreadOptions {
  readonly program: Program;
  /** The file that exports the flow. */
  readonly module: string | URL;
  /** The most threads that the run uses. By default one for each core. */
  readonly threads?: number;
  readonly keepThreads?: boolean;
  readonly params: ThreadRun["params"];
  readonly host: BalancerHost;
}

/** Runs a program's offloaded steps on the process's threads. */
export async function openThreads(options: ThreadOptions): Promise<Balancer> {
  await shareTestedClasses(options.program, sourceOf(options.program, options.module).file);
  return new Balancer(new ThreadTransport(options), options.host);
}

/** Kept, because a server starts the same flow again and again. */
const sources = new WeakMap<Program, FlowSource & { readonly module: string }>();

function sourceOf(program: Program, module: string | URL): FlowSource {
  const known = sources.get(program);
  if (known?.module === String(module)) return known;
  const [file, identity] = [modulePath(module), identityOf(program)];
  const key = JSON.stringify([file, identity.fingerprint, identity.sources]);
  return sources.set(program, { key, file, identity, module: String(module) }).get(program)!;
}

class ThreadTransport implements Transport, ThreadRun {
  readonly mode = "thread";
  readonly batchMs = 1;
  readonly workers: number;
  readonly flow: FlowSource;
  readonly params: ThreadRun["params"];
  isIsolated = false;
  losses = 0;
  private readonly group: RunGroup;
  private readonly links: ThreadLink[] = [];

  constructor(private readonly options: ThreadOptions) {
    const { program, module, threads = availableCores(), keepThreads = false, params } = options;
    this.workers = threads;
    this.params = params;
    this.flow = sourceOf(program, module);
    this.group = joinGroup(this.flow.file, keepThreads, threads);
  }

  connect(listener: LinkListener): Link {
    const taken = this.links.filter((link) => !link.isLeaving).map((link) => link.thread);
    const link = new ThreadLink(this, acquireThread(this.group, this.isIsolated, taken), listener);
    this.links.push(link);
    return link;
  }

  async close(): Promise<void> {
    for (const link of this.links) link.close();
    const errors = (await Promise.all(this.links.map((link) => link.closed))).flat() as FlowError[];
    await leaveGroup(this.group);
    if (errors.length > 0) throw combine(errors);
  }

  fail(error: unknown): void {
    this.options.host.fail(error);
  }

  get knowsErrorClasses(): boolean {
    return knowsErrorClasses(this.flow.file, this.options.program);
  }

  learnErrorClasses(): Promise<void> {
    return learnErrorClasses(this.flow.file, this.options.program);
  }
}
