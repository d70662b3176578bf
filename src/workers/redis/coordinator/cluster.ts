import { clearInterval, setInterval } from "node:timers";
import type { Remote, RemoteHost } from "../../../engine/core/remote.js";
import { combine } from "../../../errors/combine.js";
import { FlowError } from "../../../errors/flow-error.js";
import { numberProblem } from "../../../flow/numeric.js";
import type { Program } from "../../../flow/program.js";
import { unknownOptions } from "../../../errors/option-rules.js";
import { Balancer } from "../../balancer.js";
import { identityOf } from "../../find-program.js";
import { modulePath } from "../../module-loader/load-module.js";
import { learnErrorClasses } from "../../threads/error-classes.js";
import { shareTestedClasses } from "../../threads/named-errors.js";
import { Address } from "../address.js";
import { editionOf, editionOfSteps } from "../edition.js";
import type { ClusterOptions } from "../options.js";
import type { Manifest, Presence, Report } from "../protocol.js";
import type { Server } from "../server.js";
import { beatMs, Condition, within } from "../time.js";
import { JobSet, type JobQueue } from "./job-set.js";
import { WaitLimit } from "./wait-limit.js";
import { Roster } from "./roster.js";
import { SharedServer } from "./shared-server.js";
import { Epoch } from "./epoch.js";
import { JobLink } from "./job-link.js";

const DEFAULT_LEASE_MS = 10_000;
/** How long the end of a run waits for a server that does not answer. */
const FAREWELL_MS = 2000;

export interface ClusterRun {
  readonly program: Program;
  /** The file that exports the flow, if the run has been told. */
  readonly module?: string | URL;
  readonly params: unknown;
  readonly host: RemoteHost;
}

/** Runs a program's offloaded steps on the `millrace worker` processes that share a Redis server. */
export async function openCluster(options: ClusterOptions, run: ClusterRun): Promise<Remote> {
  const address = new Address(options?.url);
  const problem =
    unknownOptions(options, ["url", "leaseMs", "waitMs"], "cluster")[0] ??
    numberProblem("leaseMs", options.leaseMs) ??
    numberProblem("waitMs", options.waitMs);
  if (problem) throw new FlowError("INVALID_OPTION", problem);
  if (run.module !== undefined) await learnErrorClasses(run.module, run.program);
  await shareTestedClasses(run.program, run.module && modulePath(run.module));
  const shared = SharedServer.acquire(address);
  const leaseMs = Math.ceil(options.leaseMs ?? DEFAULT_LEASE_MS);
  const cluster = new Cluster(shared, await shared.opened, run, leaseMs, options.waitMs);
  cluster.open();
  return cluster.balancer;
}

/** The coordinator's transport. It keeps an epoch going, and starts another whenever Redis may have lost part of one. */
class Cluster implements JobQueue {
  readonly mode = "stored";
  readonly batchMs = 10;
  readonly forgivesOneDeath = true;
  readonly balancer: Balancer;
  private readonly roster = new Roster();
  private readonly rosterChanged = new Condition();
  private readonly waitLimit: WaitLimit;
  private readonly closeErrors: FlowError[] = [];
  private readonly manifest: Manifest;
  private workerSet!: JobSet;
  private epoch!: Epoch;
  private heart: NodeJS.Timeout | undefined;
  private state: "open" | "failed" | "closing" = "open";
  private jobsMade = 0;
  private isRenewing = false;
  private isAnnouncementDue = false;

  constructor(
    private readonly shared: SharedServer,
    private readonly server: Server,
    private readonly run: ClusterRun,
    private readonly leaseMs: number,
    waitMs: number | undefined,
  ) {
    this.balancer = new Balancer(this, run.host, (balancer) => (this.workerSet = new JobSet(this, balancer)));
    this.manifest = {
      flow: identityOf(run.program),
      namesModule: run.module !== undefined,
      edition: run.module === undefined ? editionOfSteps(run.program) : editionOf(modulePath(run.module)),
    };
    this.waitLimit = new WaitLimit(run.host, run.program.root.address, waitMs);
  }

  get workers(): number {
    return Math.max(1, this.roster.threads);
  }

  get capacity(): number {
    return this.roster.capacity;
  }

  get maxBatch(): number {
    return this.roster.maxBatch;
  }

  get isOnline(): boolean {
    return this.server.isOnline && this.state !== "failed";
  }

  open(): void {
    this.beginEpoch();
    this.heart = setInterval(() => this.beat(), beatMs(this.leaseMs));
  }

  /** A link stands for whichever worker takes its job. */
  connect(): JobLink {
    // BullMQ refuses an id that is all digits.
    return new JobLink(`b${this.jobsMade++}`, () => this.workerSet);
  }

  post(jobId: string, batch: Uint8Array, alone: boolean): void {
    this.guard(this.epoch.post(jobId, batch, alone).then((isAnnounced) => isAnnounced && this.announceSoon()));
  }

  /** Ends the run, which then waits for no answer to its jobs. */
  private fail(error: unknown): void {
    if (this.state !== "open") return;
    this.state = "failed";
    this.run.host.fail(error);
  }

  withdraw(jobId: string): Promise<boolean> {
    return this.epoch.batches.withdraw(jobId).catch(() => false);
  }

  announceSoon(): void {
    if (this.isAnnouncementDue) return;
    this.isAnnouncementDue = true;
    queueMicrotask(() => {
      this.isAnnouncementDue = false;
      if (this.state === "open") this.guard(this.epoch.announce(this.workerSet.aborts));
    });
  }

  async close(): Promise<void> {
    const { server, epoch, roster } = this;
    const hasFailed = this.state === "failed";
    let isErased = false;
    this.state = "closing";
    try {
      // A worker makes itself known before it reads the manifest, so after this all that have read it are known.
      const ended = epoch.end().then(() => server.channels.caughtUp());
      if (await within(server.isOnline ? FAREWELL_MS : 0, ended)) {
        await this.rosterChanged.until(() => roster.thatAre("joining", "working", "leaving").length === 0);
        isErased = await within(FAREWELL_MS, epoch.store.erase());
      }
    } catch {
      // What could not be erased expires, and the run's results stand.
    }
    clearInterval(this.heart);
    epoch.forget();
    this.shared.release(isErased && !hasFailed);
    if (this.closeErrors.length > 0) throw combine(this.closeErrors);
  }

  private beginEpoch(): void {
    this.epoch = new Epoch(this.server, this.leaseMs, {
      onReport: (report) => this.hearReport(report),
      onPresence: (presence) => this.hearPresence(presence),
      onRollCall: () => this.announceSoon(),
      onRefused: (error) => this.refused(error),
    });
    this.isRenewing = true;
    const begun = this.epoch.begin(this.manifest);
    this.guard(
      begun.then(() => {
        this.isRenewing = false;
        this.announceSoon();
      }),
    );
  }

  private replaceEpoch(why: string): void {
    if (this.state !== "open") return;
    this.warn(`Redis at ${this.server.address.shown} ${why}. Unfinished items run again.`);
    this.guard(this.epoch.end());
    this.epoch.forget();
    this.roster.clear();
    this.beginEpoch();
    this.workerSet.recallAll();
  }

  private beat(): void {
    const { roster, server, leaseMs } = this;
    const beatsInLease = leaseMs / beatMs(leaseMs);
    roster.beat(beatsInLease);
    this.rosterChanged.notify();
    if (this.state !== "open") return;
    if (server.isOnline && roster.thatAre("working", "leaving").length > 0) this.waitLimit.reset();
    else if (this.workerSet.proxies.length > 0) this.waitLimit.wait(beatMs(leaseMs), this.problem());
    if (server.isOnline && !this.isRenewing) this.guard(this.renew());
  }

  private async renew(): Promise<void> {
    this.isRenewing = true;
    const trouble = await this.epoch.renew().finally(() => (this.isRenewing = false));
    if (trouble) this.replaceEpoch(trouble);
    else this.announceSoon();
  }

  private hearReport(report: Report): void {
    try {
      this.workerSet.hear(report);
    } catch (error) {
      this.fail(error);
    }
  }

  private hearPresence(presence: Presence): void {
    const { epoch, run } = this;
    const before = this.roster.hear(presence);
    if (presence.closeError instanceof FlowError) this.closeErrors.push(presence.closeError);
    this.rosterChanged.notify();
    if (this.state !== "open") return;
    if (presence.failure) return run.host.fail(presence.failure);
    if (presence.state === "working" && before !== "working") {
      this.waitLimit.reset();
      this.workerSet.workerJoined();
    }
    if (presence.isNamesake && presence.state === "refused" && before !== "refused") this.warn(refusalOf(presence));
    if (!presence.wantsParams || epoch.params !== "unwanted") return;
    epoch.params = "wanted";
    this.guard(
      epoch.store.saveParams(run.params).then(() => {
        epoch.params = "stored";
        this.announceSoon();
      }),
    );
  }

  private problem(): string {
    const { address, lastError, isOnline } = this.server;
    if (!isOnline || this.isRenewing)
      return `Redis at ${address.shown} cannot be reached${lastError && `: ${lastError}`}`;
    const refusals = this.roster.thatAre("refused").sort((a, b) => Number(b.isNamesake) - Number(a.isNamesake));
    const advice = refusals[0]
      ? refusalOf(refusals[0])
      : `Start one with: millrace worker FLOW --cluster ${address.shown}`;
    return `No worker takes the flow "${this.run.program.root.address}". ${advice}`;
  }

  private warn(message: string): void {
    this.run.host.log({ level: "warn", node: this.run.program.root.address, message });
  }

  /** Commands wait while the server is away, so one that fails was refused. */
  private guard(command: Promise<unknown>): void {
    command.catch((error) => this.refused(error));
  }

  private refused(error: unknown): void {
    this.fail(this.server.failure(error));
  }
}

function refusalOf({ name, refusal }: Presence): string {
  return `The worker ${name} takes no work: ${refusal}`;
}
