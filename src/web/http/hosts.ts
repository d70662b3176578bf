import { LONGEST_DELAY_MS } from "../../components/arguments.js";
import { claim, type Claim, type Permit } from "../../components/resources/ledger.js";
import { KeyedQuotas, type Quota, type QuotaLimits } from "../../components/resources/quota.js";
import { formatDuration } from "../../support/text.js";
import type { Awaitable } from "../../support/thenable.js";
import type { WebOptions } from "../options.js";
import type { Caller } from "./caller.js";

/** The limits and pauses of each host. They outlast a run, as those of a `limiter` do. */
export class Hosts {
  private readonly limits: QuotaLimits;
  private readonly quotas: KeyedQuotas;
  /** By the `Crawl-delay` that they keep. */
  private readonly spacings = new Map<number, KeyedQuotas>();

  constructor({ concurrency = 8, rate }: WebOptions) {
    this.limits = { concurrency, rate };
    this.quotas = new KeyedQuotas(this.limits);
  }

  /**
   * Waits for the host's next turn. The caller starts the permit and releases it. While it waits, `withdrawals` holds a
   * function that gives up its place, and the result is then `undefined`.
   */
  turn(host: string, spacingMs: number, caller: Caller, withdrawals?: Set<() => void>): Awaitable<Permit | undefined> {
    const quota = this.quotas.get(host);
    const claims: Claim[] = [{ quota, cost: 1 }];
    if (spacingMs > 0) claims.push({ quota: this.spacing(spacingMs).get(host), cost: 1 });
    let wake!: (permit: Permit | undefined) => void;
    const permit = claim(claims, () => {
      withdrawals?.delete(withdraw);
      wake(permit);
    });
    if (permit.granted) return permit;
    function withdraw(): void {
      withdrawals?.delete(withdraw);
      permit.release();
      wake(undefined);
    }
    withdrawals?.add(withdraw);
    return caller
      .wait<Permit | undefined>((end) => (wake = end), quota.isPaused(), this.adviceFor(quota, spacingMs))
      .catch((error: unknown) => {
        withdraw();
        throw error;
      });
  }

  pause(host: string, ms: number): void {
    this.quotas.get(host).pause(Math.min(ms, LONGEST_DELAY_MS));
  }

  /** Names the limit that a request has to wait for. */
  private adviceFor(quota: Quota, spacingMs: number): string {
    const { concurrency, rate } = this.limits;
    const isFull = quota.isFull(1);
    if (quota.isPaused()) return "A host has asked for a pause. A lower rate for webClient may avoid that";
    if (!isFull && spacingMs > (rate ? rate.perMs / rate.count : 0))
      return `The Crawl-delay of ${formatDuration(spacingMs)} in robots.txt sets the pace`;
    const limit =
      rate && !isFull ? `rate of ${rate.count} in ${formatDuration(rate.perMs)}` : `concurrency of ${concurrency}`;
    return `webClient's ${limit} for each host sets the pace. Raise that, if the site allows`;
  }

  private spacing(perMs: number): KeyedQuotas {
    let quotas = this.spacings.get(perMs);
    if (!quotas) this.spacings.set(perMs, (quotas = new KeyedQuotas({ rate: { count: 1, perMs } })));
    return quotas;
  }
}
