/** Holds the errors that stopped a scheduler. If nobody hears of them, they are thrown as the process ends. */
export class Failures {
  private errors: unknown[] = [];
  private heard = 0;

  add(error: unknown): void {
    if (this.errors.push(error) === this.heard + 1) process.once("beforeExit", this.throwIfAny);
  }

  /** Throws the error itself, or an `AggregateError` if there are several. */
  readonly throwIfAny = (): void => {
    const { errors } = this;
    if (errors.length === 0) return;
    this.heard = errors.length;
    process.off("beforeExit", this.throwIfAny);
    throw errors.length === 1 ? errors[0] : new AggregateError(errors, `${errors.length} tasks failed`);
  };

  forgetHeard(): void {
    this.errors = this.errors.slice(this.heard);
    this.heard = 0;
  }
}
