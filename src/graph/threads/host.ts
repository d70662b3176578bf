import { portableError } from "../../codec/codec.js";
import { BasicComponent } from "../../components/basic-component.js";
import { BUILT_INS } from "../algorithms/index.js";
import { GraphError } from "../errors.js";
import { type AnyProcessor, construct, Processor, type ProcessorClass } from "../processor.js";
import { VertexStream } from "../stream.js";
import type { Assignment, ProcessorSetup } from "./protocol.js";

const BATCH = 1024;

/** Lives on a worker, where it streams the vertices of each assignment to its own copy of the processor. */
export class ProcessorHost extends BasicComponent<Assignment> {
  private readonly setup: ProcessorSetup;
  private readonly processor: AnyProcessor;

  /** `exports` are those of the setup's module, if it has one. */
  constructor(setup: ProcessorSetup, exports: object = BUILT_INS) {
    super();
    this.setup = setup;
    this.processor = construct(findClass(setup, exports), setup.configuration);
  }

  override processEvent(assignment: Assignment): void {
    const { replyTo } = this.setup;
    try {
      replyTo.enqueueEvent({ slot: assignment.slot, state: this.carryOut(assignment) });
    } catch (error) {
      replyTo.enqueueEvent({ error: portableError(error) });
    } finally {
      this.processor.reset();
    }
  }

  private carryOut({ vertices, state, whole }: Assignment): object {
    const { processor } = this;
    const { graph, visited } = this.setup;
    const stream = new VertexStream(graph);
    processor.session = state && { graph, state };
    processor.execute(stream);
    for (let at = 0; at < vertices.length; at += BATCH) {
      const batch = vertices.subarray(at, at + BATCH);
      stream.addBatch(batch);
      Atomics.add(visited, 0, batch.length);
    }
    if (whole) stream.sink.close();
    // Throws if the processor has counted in a field, which would stay behind on this thread.
    processor.freshCopy();
    return processor.session!.state;
  }
}

function findClass({ className, module }: ProcessorSetup, exports: object): ProcessorClass {
  const found = Object.values(exports).find(
    (value: unknown) => typeof value === "function" && value.prototype instanceof Processor && value.name === className,
  ) as ProcessorClass | undefined;
  if (found) return found;
  throw new GraphError("INVALID_PROCESSOR", `${module} must export the class ${className} for it to run on threads`);
}
