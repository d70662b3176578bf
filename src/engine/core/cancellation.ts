import { FlowError } from "../../errors/flow-error.js";
import { someCause } from "../../errors/message.js";

/** One failure or cancellation, shared by all the flows that it stops. It keeps the errors that they raise meanwhile. */
export class Cancellation {
  readonly errors: FlowError[];
  /** Set once the errors have been passed on; it takes any that come later. */
  onLateError: ((error: FlowError) => void) | undefined = undefined;
  private abortReason: FlowError | undefined = undefined;

  constructor(first: FlowError) {
    this.errors = [first];
  }

  /** The `reason` of the signals that this aborts. */
  get reason(): FlowError {
    const [cause] = this.errors;
    return (this.abortReason ??=
      cause.code === "CANCELLED"
        ? cause
        : new FlowError("CANCELLED", `stopped because of ${cause.message}`, { cause }));
  }

  note(error: FlowError): void {
    if (isEchoOfAbort(error) || error === this.errors[0]) return;
    if (this.onLateError) this.onLateError(error);
    else this.errors.push(error);
  }
}

/** A step that gives up because its signal aborted has not failed. */
export function isEchoOfAbort(thrown: unknown): boolean {
  return someCause(
    thrown,
    (error) => error.name === "AbortError" || (error instanceof FlowError && error.code === "CANCELLED"),
  );
}
