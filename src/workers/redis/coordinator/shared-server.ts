import { setImmediate } from "node:timers";
import { outsideRuns } from "../../../support/root-context.js";
import type { Address } from "../address.js";
import { Server } from "../server.js";

const byAddress = new Map<string, SharedServer>();

/** The connections that a process's runs on one server share, side by side or one straight after another. */
export class SharedServer {
  private runs = 0;

  private constructor(
    private readonly key: string,
    readonly opened: Promise<Server>,
  ) {
    opened.catch(() => this.withdraw());
  }

  /** If `opened` resolves, `release` must follow. */
  static acquire(address: Address): SharedServer {
    const key = JSON.stringify(address.clientOptions());
    const shared =
      byAddress.get(key) ??
      new SharedServer(
        key,
        outsideRuns(() => Server.open(address)),
      );
    byAddress.set(key, shared);
    shared.runs++;
    return shared;
  }

  /** Unless the server `isSound`, the next run connects and examines it afresh. */
  release(isSound: boolean): void {
    if (!isSound) this.withdraw();
    setImmediate(() => {
      if (--this.runs > 0) return;
      this.withdraw();
      void this.opened.then((server) => server.close());
    });
  }

  private withdraw(): void {
    if (byAddress.get(this.key) === this) byAddress.delete(this.key);
  }
}
