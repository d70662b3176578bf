import { MessageChannel, receiveMessageOnPort, type Transferable } from "node:worker_threads";
import type { WorkerExit } from "../../components/threads/pool-worker.js";
import { PoolThread } from "../../components/threads/process-pool.js";
import { messageOf } from "../../errors/message.js";
import { ownFile } from "../../support/own-file.js";
import type { Board } from "../board.js";
import { Heartbeat } from "./heartbeat.js";
import type { FromThread, LinkEvent, ParamsAnswer, ThreadSetup, ToThread, Traffic } from "./protocol.js";

/** How often `check` is called. Silence is counted in checks, so that the coordinator's own pauses do not count. */
export const CHECK_MS = 50;
/** How long a thread may be silent because of a run that has ended, and because of no call at all. */
const SILENCE_MS = { afterRun: 250, unexplained: 3000 };

/** One run's use of a thread. */
export interface ThreadUser {
  /** Whether the run has ended or moved on, and only its resources are left to close. */
  readonly isLeaving: boolean;
  /** Whether the thread has begun to close them, which may take any time. */
  readonly isClosing: boolean;
  /** Whether the thread has calls, or resources to close, for it. */
  readonly hasWork: boolean;
  /** Whether a function of the run is known to be on the thread's stack, and whether one could be. */
  readonly isRunning: boolean;
  readonly mayBeRunning: boolean;
  receive(traffic: Traffic): void;
  hear(event: LinkEvent): void;
  /** Gives up the thread, and sends its calls again. With `isolate`, the run shares no further thread. */
  move(isolate: boolean): void;
  /** Offers the calls that have not started to an idle thread. Returns whether it could. */
  offerCalls(): boolean;
  /** The thread has ended. `how` completes "A worker …". */
  lost(how: string, cause: unknown, blame: "own" | "unknown" | "other"): void;
}

/** The coordinator's end of a thread that runs offloaded steps, for any number of runs. */
export class StepThread {
  /** By link id, oldest first. */
  readonly users = new Map<number, ThreadUser>();
  /** The keys of the flows that it has loaded. */
  readonly flows = new Set<string>();
  /** Boards are reused, since they are large and would be freed only once both threads had collected their garbage. */
  readonly spareBoards: Board[] = [];
  readonly heartbeat = new Heartbeat();
  /** Whether a function of a run that has ended may be left on it. */
  hasStragglers = false;
  /** Whether its event loop has not turned for so long that runs avoid it. */
  isBlocked = false;
  /** The one run that can be what blocks it. */
  blocker: ThreadUser | undefined;
  hasEnded = false;
  private readonly thread: PoolThread<never>;
  private readonly channel = new MessageChannel();
  private readonly paramsChannel = new MessageChannel();
  private readonly paramsSent = new Int32Array(new SharedArrayBuffer(4));
  private lastBeat = 0;
  private silentMs = 0;

  /** `onIdle` is called when the thread has run out of work, lost a user or ended. */
  constructor(private readonly onIdle: (thread: StepThread) => void) {
    const { channel, paramsChannel, paramsSent, heartbeat } = this;
    const setup: ThreadSetup = {
      port: channel.port2,
      heartbeat: heartbeat.cells,
      paramsPort: paramsChannel.port2,
      paramsSent,
    };
    channel.port1.on("message", (event: FromThread | Traffic) => this.hear(event)).unref();
    this.thread = new PoolThread(ownFile("steps.worker.js"), "StepHost", setup, (exit) => this.exited(exit));
    this.thread.host.catch((error: { code?: string }) => {
      // If the thread died, `exited` can say more.
      if (error.code !== "WORKER_LOST") void this.end(`did not start (${messageOf(error)})`, error);
    });
  }

  /** How many runs it has work for. */
  get load(): number {
    let load = 0;
    for (const user of this.users.values()) if (user.hasWork) load++;
    return load;
  }

  isSharedBy(user: ThreadUser): boolean {
    for (const other of this.users.values()) if (other !== user && (other.hasWork || !other.isLeaving)) return true;
    return false;
  }

  post(event: ToThread | Traffic, transfer?: readonly Transferable[]): void {
    this.channel.port1.postMessage(event, transfer);
  }

  answerParams(answer: ParamsAnswer): void {
    this.paramsChannel.port1.postMessage(answer, answer.message?.transfer);
    Atomics.store(this.paramsSent, 0, 1);
    Atomics.notify(this.paramsSent, 0);
  }

  /** Called when a user leaves or has left. The process stays alive while resources are being closed. */
  usersChanged(): void {
    const isClosing = [...this.users.values()].some((user) => user.isLeaving && user.hasWork);
    this.channel.port1[isClosing ? "ref" : "unref"]();
    this.onIdle(this);
  }

  /** Frees other runs from a thread that one has blocked for `patienceMs`, and ends a thread that nobody wants back. */
  check(patienceMs: number): void {
    const { last } = this.heartbeat;
    const isSilent = last === this.lastBeat && last !== Infinity && this.users.size > 0;
    this.lastBeat = last;
    this.silentMs = isSilent ? this.silentMs + CHECK_MS : 0;
    this.isBlocked = this.silentMs >= patienceMs;
    this.blocker = undefined;
    if (this.silentMs < SILENCE_MS.afterRun) return;
    const users = [...this.users.values()];
    const running = users.filter((user) => user.isRunning);
    const suspects = running.length > 0 ? running : users.filter((user) => user.mayBeRunning);
    const abandoned = suspects.find((user) => !user.isClosing);
    if (suspects.length === 0) {
      if (this.silentMs >= SILENCE_MS.unexplained)
        void this.end("was blocked by something that a step had left running");
    } else if (suspects.every((user) => user.isLeaving) && abandoned) {
      void this.end("was blocked by a run that had ended", undefined, abandoned);
    } else if (this.isBlocked) {
      if (suspects.length === 1) [this.blocker] = suspects;
      for (const user of users) if (user !== this.blocker && user.hasWork) user.move(suspects.includes(user));
    }
  }

  /** Ends the thread, even a stuck one, and tells its users. */
  async end(how = "was ended", cause?: unknown, culprit?: ThreadUser): Promise<void> {
    if (this.hasEnded) return;
    this.hasEnded = true;
    const ending = this.thread.end();
    this.channel.port1.close();
    this.paramsChannel.port1.close();
    const users = [...this.users.values()];
    culprit ??= users.find((user) => user.isRunning) ?? users.find((user) => !this.isSharedBy(user));
    this.users.clear();
    this.onIdle(this);
    for (const user of users) user.lost(how, cause, user === culprit ? "own" : culprit ? "other" : "unknown");
    await ending;
  }

  private hear(event: FromThread | Traffic): void {
    if (!("type" in event)) {
      this.users.get(event[0])?.receive(event);
      if (this.load === 0) this.onIdle(this);
    } else if (event.type === "output") process[event.stream].write(event.bytes);
    else if (this.users.has(event.link)) this.users.get(event.link)!.hear(event);
    // A timer that a step has left may still ask.
    else if (event.type === "wants-params") this.answerParams({});
  }

  private exited({ reason, exitCode, error }: WorkerExit): void {
    for (let last; (last = receiveMessageOnPort(this.channel.port1));) this.hear(last.message as FromThread);
    const how = {
      "out-of-memory": "ran out of memory",
      error: `crashed on an uncaught error (${messageOf(error.cause)})`,
      exit: `exited with code ${exitCode}`,
      terminated: "was terminated",
    }[reason];
    // No run is left to hear of it.
    if ([...this.users.values()].every((user) => user.isLeaving && !user.hasWork)) process.emitWarning(error);
    void this.end(how, error.cause);
  }
}
