import { LONGEST_DELAY_MS } from "../../components/arguments.js";

/** A timeout of any length, on the global timers so that tests can fake them. */
export class Timer {
  private handle: NodeJS.Timeout | undefined;

  constructor(
    ms: number,
    private readonly onTime: () => void,
  ) {
    this.wait(ms);
  }

  clear(): void {
    clearTimeout(this.handle);
  }

  /** Lets the process exit before it fires. */
  unref(): void {
    this.handle?.unref();
  }

  private wait(ms: number): void {
    const next = ms > LONGEST_DELAY_MS ? () => this.wait(ms - LONGEST_DELAY_MS) : this.onTime;
    this.handle = setTimeout(next, Math.min(ms, LONGEST_DELAY_MS));
  }
}
