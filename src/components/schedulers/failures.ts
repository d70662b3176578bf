/** Holds the errors that stopped a scheduler. If nobody takes them, they are thrown as the process ends. */
export class Failures {
  private errors: unknown[] = [];

  get any(): boolean {
    return this.errors.length > 0;
  }

  add(error: unknown): void {
    if (this.errors.push(error) === 1) process.once("beforeExit", this.throwIfAny);
  }

  /** Throws what is held, once: the error itself, or an `AggregateError` if there are several. */
  readonly throwIfAny = (): void => {
    const { errors } = this;
    if (errors.length === 0) return;
    this.errors = [];
    process.off("beforeExit", this.throwIfAny);
    throw errors.length === 1 ? errors[0] : new AggregateError(errors, `${errors.length} tasks failed`);
  };
}
