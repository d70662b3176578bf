import { LONGEST_DELAY_MS } from "../../components/arguments.js";
import { claim, type Claim, type Permit } from "../../components/resources/ledger.js";
import { KeyedQuotas } from "../../components/resources/quota.js";
import type { Awaitable } from "../../support/thenable.js";
import type { WebOptions } from "../options.js";
import type { Caller } from "./caller.js";

/** The limits and pauses of each host. They outlast a run, as those of a `limiter` do. */
export class Hosts {
  private readonly quotas: KeyedQuotas;
  /** By the `Crawl-delay` that they keep. */
  private readonly spacings = new Map<number, KeyedQuotas>();

  constructor({ concurrency = 8, rate }: WebOptions) {
    this.quotas = new KeyedQuotas({ concurrency, rate });
  }

  /** Waits for the host's next turn. The caller starts the permit and releases it. */
  turn(host: string, spacingMs: number, caller: Caller): Awaitable<Permit> {
    const quota = this.quotas.get(host);
    const claims: Claim[] = [{ quota, cost: 1 }];
    if (spacingMs > 0) claims.push({ quota: this.spacing(spacingMs).get(host), cost: 1 });
    let wake!: (permit: Permit) => void;
    const permit = claim(claims, () => wake(permit));
    if (permit.granted) return permit;
    return caller
      .wait<Permit>((end) => (wake = end), quota.isPaused())
      .catch((error: unknown) => {
        permit.release();
        throw error;
      });
  }

  pause(host: string, ms: number): void {
    this.quotas.get(host).pause(Math.min(ms, LONGEST_DELAY_MS));
  }

  private spacing(perMs: number): KeyedQuotas {
    let quotas = this.spacings.get(perMs);
    if (!quotas) this.spacings.set(perMs, (quotas = new KeyedQuotas({ rate: { count: 1, perMs } })));
    return quotas;
  }
}
