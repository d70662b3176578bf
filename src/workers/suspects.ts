import type { RemoteCall } from "../engine/core/remote.js";

/** A call fails once it was among the suspects for so many deaths. For the last of them it runs alone. */
export const MAX_DEATHS = 3;

/** The calls that were running when a worker died. They run again one at a time, to find the one that is to blame. */
export class Suspects {
  private waiting: RemoteCall[] = [];
  private readonly deaths = new Map<RemoteCall, number>();

  /** A call with no more deaths than `forgiven` to its name runs again among the others. */
  constructor(private readonly forgiven: number) {}

  get isEmpty(): boolean {
    return this.waiting.length === 0;
  }

  /** Counts one more death against the call, and returns how many there are. */
  accuse(call: RemoteCall): number {
    const deaths = (this.deaths.get(call) ?? 0) + 1;
    this.deaths.set(call, deaths);
    return deaths;
  }

  /** Keeps the call to run alone, if it is a suspect. */
  detain(call: RemoteCall): boolean {
    if ((this.deaths.get(call) ?? 0) <= this.forgiven) return false;
    this.waiting.push(call);
    return true;
  }

  take(): RemoteCall | undefined {
    return this.waiting.shift();
  }

  /** Removes the waiting calls that pass the test, and returns them. */
  extract(test: (call: RemoteCall) => boolean): RemoteCall[] {
    const extracted = this.waiting.filter(test);
    this.waiting = this.waiting.filter((call) => !test(call));
    return extracted;
  }

  forget(call: RemoteCall): void {
    if (this.deaths.size > 0) this.deaths.delete(call);
  }
}
