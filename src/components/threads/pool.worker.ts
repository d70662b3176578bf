/** The program of a pool's worker: hosts components and runs tasks. */
import { setTimeout as sleep } from "node:timers/promises";
import { parentPort, workerData } from "node:worker_threads";
import { portableError } from "../../codec/codec.js";
import { errorClassesIn, registerErrorClasses } from "../../codec/error-classes.js";
import { preview } from "../../errors/message.js";
import { BasicComponent } from "../basic-component.js";
import { ComponentError } from "../component-error.js";
import { setThreadScheduler } from "../schedulers/current.js";
import { QueueScheduler } from "../schedulers/queue-scheduler.js";
import { withImportLock } from "./import-lock.js";
import { joinParent, onPacket } from "./network.js";
import { pack, type Payload, transfersOf, unpack } from "./payload.js";
import type { Call, Command, Failure, Question, Reply, Request, WorkerSetup } from "./protocol.js";
import { HOLDING_WORK } from "./protocol.js";
import { residents } from "./residents.js";
import "./shared-connection.js";

type Exports = Record<string, unknown>;

/** This worker's share of the pool. */
class WorkerScheduler extends QueueScheduler {
  private marked = 0;

  report(): number {
    return this.phase === "new" && this.isHoldingWork() ? HOLDING_WORK : this.progress;
  }

  mark(): void {
    this.marked = this.queued;
    this.begin("paused", 0);
  }

  obey({ command }: Command): void {
    if (command === "start") this.start();
    else this.begin("paused", command === "round" ? Math.min(this.marked, this.queued) : 0);
  }
}

const setup = workerData as WorkerSetup;
const parent = parentPort!;
const scheduler: WorkerScheduler = new WorkerScheduler({
  onError(error) {
    if (setup.stopOnError) scheduler.obey({ kind: "command", command: "pause" });
    const failure: Failure = { kind: "failure", payload: packError(error) };
    parent.postMessage(failure, transfersOf(failure.payload));
  },
});
const modules = new Map<string, Exports>();
const withErrorClasses = new Set<string>();

function packError(error: unknown): Payload {
  return pack(portableError(error), "error");
}

async function load(url: string): Promise<Exports> {
  const exports = await withImportLock(() => import(url) as Promise<Exports>);
  registerErrorClasses(exports, url);
  if (errorClassesIn(exports).length > 0) withErrorClasses.add(url);
  modules.set(url, exports);
  return exports;
}

async function invoke({ module, name, args }: Call): Promise<unknown> {
  const exports = modules.get(module) ?? (await load(module));
  const target = exports[name];
  if (typeof target !== "function") {
    const problem = `${module} exports no function or class named ${preview(name)}`;
    throw new ComponentError("INVALID_ARGUMENT", `${problem}. It exports: ${Object.keys(exports).join(", ")}`);
  }
  const values = unpack(args) as unknown[];
  return target.prototype instanceof BasicComponent
    ? Reflect.construct(target, values)
    : Reflect.apply(target, undefined, values);
}

async function spawn(call: Call): Promise<unknown> {
  const component = await invoke(call);
  if (component instanceof BasicComponent) return component;
  const problem = `${call.name} in ${call.module} gave ${preview(component)}`;
  throw new ComponentError("INVALID_ARGUMENT", `${problem}. It must be a BasicComponent class, or return a component.`);
}

/** Output counts as work: what a worker has not yet handed over is lost when it ends. */
async function progressWhenIdle(): Promise<number> {
  for (;;) {
    await scheduler.idle();
    const writing = process.stdout.writableLength + process.stderr.writableLength > 0;
    if (!writing && !residents().some(({ mailbox }) => mailbox.expectsLetters)) return scheduler.report();
    await sleep(1);
  }
}

function answer(question: Question): unknown {
  if (question.ask === "progress") return progressWhenIdle();
  if (question.ask === "mark") return scheduler.mark();
  return question.ask === "spawn" ? spawn(question.call) : invoke(question.call);
}

async function serve({ id, question }: Request): Promise<void> {
  const reply = (failed: boolean, payload: Payload): void => {
    const errorsFrom =
      "call" in question && withErrorClasses.has(question.call.module) ? question.call.module : undefined;
    parent.postMessage({ kind: "reply", id, failed, payload, errorsFrom } satisfies Reply, transfersOf(payload));
  };
  try {
    reply(false, pack(await answer(question), "result"));
  } catch (error) {
    reply(true, packError(error));
  }
}

setThreadScheduler(scheduler);
if (setup.started) scheduler.start();
onPacket<Request>("request", (request) => void serve(request));
onPacket<Command>("command", (command) => scheduler.obey(command));
joinParent(setup.parent, parent);
