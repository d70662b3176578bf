import { clearInterval, setInterval } from "node:timers";
import { portableError } from "../../../codec/codec.js";
import { FlowError } from "../../../errors/flow-error.js";
import { messageOf } from "../../../errors/message.js";
import type { Program } from "../../../flow/program.js";
import { BatchConsumer } from "../batch-queue.js";
import { CHANNEL, PROTOCOL, type Announcement, type Presence } from "../protocol.js";
import { addReport } from "../reports.js";
import type { Server } from "../server.js";
import { EpochStore } from "../epoch-store.js";
import { beatMs, Condition } from "../time.js";
import type { Capacity } from "./capacity.js";
import { JobRunner } from "./job-runner.js";
import { Reporter } from "./reporter.js";
import { programFor, type Refusal, type FlowFile } from "./flow-file.js";

/** What the memberships of one worker share. */
export interface WorkerContext {
  readonly id: string;
  readonly name: string;
  readonly server: Server;
  readonly capacity: Capacity;
  readonly flowFile: FlowFile;
}

/** One worker's part in one epoch of a run, from the first announcement until it has left. */
export class Membership {
  /** Never rejects. */
  readonly done: Promise<void>;
  private readonly store: EpochStore;
  private readonly changed = new Condition();
  private presence: Presence;
  private jobRunner: JobRunner | undefined;
  private params: Promise<{ value: unknown }> | undefined;
  private goal: "work" | "drain" | "end" = "work";
  private unheardBeats = 0;
  private isBeating = false;

  constructor(
    private readonly worker: WorkerContext,
    private announcement: Announcement,
  ) {
    const { id, name, server, capacity, flowFile } = worker;
    this.store = new EpochStore(server, announcement.epoch, announcement.leaseMs);
    this.presence = {
      id,
      name,
      state: "joining",
      threads: flowFile.threads,
      capacity: capacity.limit,
      wantsParams: false,
    };
    this.done = this.serve();
  }

  hear(announcement: Announcement): void {
    this.announcement = announcement;
    if (announcement.hasEnded) this.goal = "end";
    else this.jobRunner?.hear(announcement);
    this.changed.notify();
  }

  /** Finishes the jobs that it has, and leaves. */
  drain(): void {
    if (this.goal === "work") this.goal = "drain";
    this.changed.notify();
  }

  /** Leaves without finishing anything. */
  end(): void {
    this.goal = "end";
    this.changed.notify();
  }

  private async serve(): Promise<void> {
    const heart = setInterval(() => void this.beat(), beatMs(this.announcement.leaseMs));
    let closeError: unknown;
    try {
      void this.tell({});
      const program = await this.qualify();
      if (program) closeError = await this.work(program);
    } catch (error) {
      this.fail(this.worker.server.failure(error));
    }
    // One that has refused or failed stays, to say so to a coordinator that missed it.
    await this.changed.until(() => this.goal !== "work");
    clearInterval(heart);
    // Whoever writes last must erase last, and that may be a worker which was paused when the run ended.
    await Promise.all([this.store.sweep().catch(() => {}), this.tell({ state: "left", closeError })]);
  }

  /** The program to run, unless the epoch is over or is not for this worker. */
  private async qualify(): Promise<Program | undefined> {
    if (this.announcement.protocol !== PROTOCOL) {
      return this.refuse({ refusal: "it has another release of Millrace.", isNamesake: true });
    }
    const manifest = await this.store.manifest();
    if (!manifest) this.end();
    if (!manifest || this.goal !== "work") return undefined;
    const found = programFor(this.worker.flowFile, manifest);
    return "refusal" in found ? this.refuse(found) : found;
  }

  private refuse(why: Refusal): undefined {
    this.worker.flowFile.say(`Taking no work from run ${this.store.id}: ${why.refusal}`);
    void this.tell({ state: "refused", ...why });
  }

  /** Resolves to what went wrong with closing the resources, if anything did. */
  private async work(program: Program): Promise<unknown> {
    const { name, server, capacity, flowFile } = this.worker;
    const { store } = this;
    const fail = (error: unknown): void => this.fail(error);
    const onRefused = (error: unknown): void => fail(server.failure(error));
    const reporter = new Reporter((notes) => addReport(server, store, { worker: name, notes }), onRefused);
    const threads = await flowFile.openThreads(program, () => (this.params ??= this.fetchParams()), {
      log: (entry) => reporter.log(entry),
      measured: (reply) => reporter.measured(reply),
      flushed: () => capacity.changed.notify(),
      fail,
    });
    const context = { program, threads, capacity, reporter };
    const consumer = new BatchConsumer(server, store.keys, this.announcement.leaseMs);
    const jobRunner = (this.jobRunner = new JobRunner(context, consumer, this.announcement, onRefused));
    flowFile.say(`Joined run ${store.id} of "${program.root.address}"`);
    void this.tell({ state: "working" });

    await this.changed.until(() => this.goal !== "work");
    void this.tell({ state: "leaving" });
    if (this.goal === "drain") await Promise.race([jobRunner.drain(), this.changed.until(() => this.goal === "end")]);
    const closing = threads.close().catch(portableError);
    await Promise.all([jobRunner.close(), reporter.close()]);
    const closeError = await closing;
    flowFile.say(`Left run ${store.id}`);
    return closeError;
  }

  /** A run's input is often its whole data, and few steps ask for it. So it is stored only once one does. */
  private async fetchParams(): Promise<{ value: unknown }> {
    void this.tell({ wantsParams: true });
    await this.changed.until(() => this.announcement.hasParams);
    const stored = await this.store.params();
    // The epoch is over, and its threads are about to end. To fail the step instead could pass for its outcome.
    if (!stored) return new Promise(() => this.end());
    if ("refusal" in stored) throw new Error(stored.refusal);
    return stored;
  }

  private async beat(): Promise<void> {
    const { leaseMs } = this.announcement;
    if (this.isBeating) return;
    this.isBeating = true;
    try {
      const [listeners, stands] = await Promise.all([this.tell({}), this.store.sweep(), this.jobRunner?.renewLeases()]);
      // A coordinator that is only busy stays subscribed. One that was killed does not.
      this.unheardBeats = listeners === 0 ? this.unheardBeats + 1 : 0;
      if (this.unheardBeats * beatMs(leaseMs) > leaseMs) await this.store.erase();
      if (!stands) this.end();
    } catch (error) {
      if (this.goal !== "end") this.fail(this.worker.server.failure(error));
    }
    this.isBeating = false;
  }

  private fail(error: unknown): void {
    if (this.presence.failure) return;
    const { name, flowFile } = this.worker;
    flowFile.say(`Run ${this.store.id} fails: ${messageOf(error)}`);
    const { code = "WORKER_FAILED", cause } = error instanceof FlowError ? error : { cause: error };
    const failure = new FlowError(code, `On the worker ${name}: ${messageOf(error)}`, { cause });
    void this.tell({ failure: portableError(failure) });
  }

  /** Gives the number of those who listen, if it is known. */
  private tell(change: Partial<Presence>): Promise<number | undefined> {
    this.presence = { ...this.presence, ...change };
    return this.worker.server.channels.publish(CHANNEL.presence(this.store.id), this.presence).catch(() => undefined);
  }
}
