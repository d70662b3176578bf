/** Why a component, port or scheduler refused or failed. */
export type ComponentErrorCode =
  | "UNHANDLED_EVENT"
  | "INVALID_ARGUMENT"
  | "ALREADY_CONNECTED"
  | "WRONG_THREAD"
  | "NOT_STARTED"
  | "CLOSED"
  | "TIMEOUT"
  | "WORKER_LOST";

/** A failure of the component layer itself. What a component or task throws is passed on as it is. */
export class ComponentError extends Error {
  override readonly name: string = "ComponentError";
  readonly code: ComponentErrorCode;

  constructor(code: ComponentErrorCode, message: string, options?: ErrorOptions) {
    super(message, options);
    this.code = code;
  }
}

export function isClosedError(error: unknown): boolean {
  return error instanceof ComponentError && error.code === "CLOSED";
}
