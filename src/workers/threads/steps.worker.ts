import { receiveMessageOnPort } from "node:worker_threads";
import { decodeMessage, portableError } from "../../codec/codec.js";
import { BasicComponent } from "../../components/basic-component.js";
import { EncodedEvent } from "../../components/threads/payload.js";
import { FlowError } from "../../errors/flow-error.js";
import { messageOf } from "../../errors/message.js";
import { Board } from "../board.js";
import { Executor } from "../executor.js";
import { findProgram } from "../find-program.js";
import { loadModule, type ModuleExports } from "../module-loader/load-module.js";
import { guardRuns } from "../run-guard.js";
import type { ParamsAnswer, ThreadSetup, ToThread } from "./protocol.js";

/** Loads the user's module, and returns the component that runs its offloaded steps on this thread. */
export async function openStepHost(setup: ThreadSetup): Promise<BasicComponent<ToThread>> {
  const { coordinator } = setup;
  forwardOutput(setup);
  const moduleExports = await importFlowModule(setup);
  let executor: Executor | undefined = new Executor({
    program: findProgram(moduleExports, setup.file, setup.flow),
    mode: "thread",
    board: new Board(setup.board),
    params: paramsOnDemand(setup),
    send: (message) => coordinator.enqueueEvent(new EncodedEvent(message)),
  });
  const exportsErrors = Object.values(moduleExports).some(
    (value) => typeof value === "function" && value.prototype instanceof Error,
  );
  coordinator.enqueueEvent({ type: "ready", exportsErrors });

  return new BasicComponent<ToThread>()
    .on("encoded", ({ message }) => executor?.receive(message))
    .on("close", () => {
      coordinator.enqueueEvent({ type: "closing" });
      void executor!
        .close()
        .then((errors) => coordinator.enqueueEvent({ type: "closed", errors: errors.map(portableError) }));
      // On a kept thread this component lives until the coordinator collects its garbage. The run's input must not.
      executor = undefined;
    });
}

/** A module that runs its flow on import would have each worker start more workers, without end. */
async function importFlowModule({ file, flow, coordinator }: ThreadSetup): Promise<ModuleExports> {
  let isImporting = true;
  guardRuns(
    file,
    ({ fingerprint }, offloads) =>
      fingerprint === flow.fingerprint ? isImporting || offloads : isImporting && offloads,
    (error) => coordinator.enqueueEvent({ type: "failed", error }),
  );
  try {
    return await loadModule(file);
  } catch (thrown) {
    const cause = portableError(thrown);
    throw new FlowError("WORKER_FAILED", `A worker could not import ${file}: ${messageOf(thrown)}`, { cause });
  } finally {
    isImporting = false;
  }
}

/** A run's input is often its whole data, and few steps ask for it. So the first that does waits while it is sent. */
function paramsOnDemand({ coordinator, paramsPort, paramsSent }: ThreadSetup): () => unknown {
  let known: { value: unknown; refusal: string | undefined } | undefined;
  return () => {
    if (!known) {
      coordinator.enqueueEvent({ type: "wants-params" });
      Atomics.wait(paramsSent, 0, 0);
      const answer = receiveMessageOnPort(paramsPort);
      if (!answer) throw new FlowError("CANCELLED", "params() was first called after its run had ended");
      const { message, refusal } = answer.message as ParamsAnswer;
      known = { value: message && decodeMessage(message), refusal };
    }
    if (known.refusal) throw new FlowError("NOT_SERIALIZABLE", known.refusal);
    return known.value;
  };
}

/** Node holds a worker's output back until the main thread asks for more, and drops it when the worker is ended. */
function forwardOutput({ coordinator }: ThreadSetup): void {
  for (const stream of ["stdout", "stderr"] as const) {
    process[stream]._writev = (chunks, done) => {
      const bytes = Buffer.concat(chunks.map(({ chunk, encoding }) => Buffer.from(chunk as string, encoding)));
      coordinator.enqueueEvent({ type: "output", stream, bytes });
      done();
    };
  }
}
