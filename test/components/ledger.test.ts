import fc from "fast-check";
import { afterEach, beforeEach, describe, expect, it, vi } from "vitest";
import { claim, type Permit } from "../../src/components/resources/ledger.js";
import { KeyedQuotas, Quota } from "../../src/components/resources/quota.js";

const range = (length: number) => Array.from({ length }, (_, n) => n);
const one = (...quotas: Quota[]) => quotas.map((quota) => ({ quota, cost: 1 }));

/** Calls `use` when the claim is granted, now or later. */
function whenGranted(claims: Parameters<typeof claim>[0], use: (permit: Permit) => void = () => {}) {
  const permit = claim(claims, use);
  if (permit.granted) use(permit);
  return permit;
}

beforeEach(() => void vi.useFakeTimers());
afterEach(() => void vi.useRealTimers());

describe("rates", () => {
  it("count a window from the start, not from the grant", () => {
    const quota = new Quota({ rate: { count: 1, perMs: 1000 } });
    const [first, second] = [whenGranted(one(quota)), whenGranted(one(quota))];
    vi.advanceTimersByTime(5000);
    first.start();
    vi.advanceTimersByTime(999);
    expect(second.granted).toBe(false);
    vi.advanceTimersByTime(1);
    expect([second.granted, vi.getTimerCount()]).toEqual([true, 0]);
  });

  it("survive a pause longer than a timer can be, and leave no timer after a withdrawal", () => {
    const quota = new Quota({});
    quota.pause(2 ** 32);
    whenGranted(one(quota)).release();
    expect(vi.getTimerCount()).toBe(0);
    const permit = whenGranted(one(quota));
    vi.advanceTimersByTime(2 ** 32 - 1);
    expect(permit.granted).toBe(false);
    vi.advanceTimersByTime(1);
    expect(permit.granted).toBe(true);
  });

  it("survive the clock going backwards", () => {
    const quota = new Quota({ rate: { count: 1, perMs: 100 } });
    vi.advanceTimersByTime(1e6);
    whenGranted(one(quota)).release();
    vi.useRealTimers().useFakeTimers();
    const permit = whenGranted(one(quota));
    vi.advanceTimersByTime(100);
    expect(permit.granted).toBe(true);
  });
});

describe("waiting", () => {
  it("for one key holds up no other key that shares a quota", () => {
    const [shared, keys] = [new Quota({ concurrency: 1 }), new KeyedQuotas({ rate: { count: 1, perMs: 1000 } })];
    const holder = whenGranted(one(shared));
    const log: string[] = [];
    for (const key of "aaaaaaaabc") whenGranted(one(shared, keys.get(key)), (p) => (log.push(key), p.release()));
    holder.release();
    expect(log.join("")).toBe("abc");
    vi.runAllTimers();
  });

  it("ends for a claim on two quotas that small claims keep busy", () => {
    const quotas = [new Quota({ concurrency: 1 }), new Quota({ concurrency: 1 })];
    const holders = quotas.map((quota) => whenGranted(one(quota)));
    const both = whenGranted(one(...quotas));
    for (let turn = 0; turn < 20 && !both.granted; turn++) {
      const last = holders[turn % 2];
      holders[turn % 2] = whenGranted(one(quotas[turn % 2]));
      last.release();
    }
    expect(both.granted).toBe(true);
  });

  it("is first in, first out for 100,000 claims that release at once", () => {
    const [quota, keys] = [new Quota({ concurrency: 1 }), new KeyedQuotas({ concurrency: 1 })];
    const holder = whenGranted(one(quota));
    const order: number[] = [];
    for (const n of range(1e5)) whenGranted(one(quota, keys.get(n % 5e4)), (p) => (order.push(n), p.release()));
    holder.release();
    expect([order.length, order.every((n, index) => n === index)]).toEqual([1e5, true]);
  });
});

it("forgets idle keys, but not those in use or just got", () => {
  const keys = new KeyedQuotas({ concurrency: 1 });
  const [idle, held, paused] = ["idle", "held", "paused"].map((key) => keys.get(key));
  paused.pause(1000);
  whenGranted(one(held));
  const justGot = range(500).map((n) => keys.get(n));
  expect(justGot.every((quota, n) => keys.get(n) === quota)).toBe(true);
  expect([keys.get("held") === held, keys.get("paused") === paused, keys.get("idle") === idle]).toEqual([
    true,
    true,
    false,
  ]);
});

it("grants any mix of claims in the end, and never beyond a limit", () => {
  const limits = fc.record({ concurrency: fc.integer({ min: 4, max: 6 }), count: fc.integer({ min: 4, max: 30 }) });
  const job = fc.record({
    needs: fc.array(fc.tuple(fc.nat(2), fc.nat(2)), { minLength: 1, maxLength: 2 }),
    at: fc.nat(60),
    startsAfter: fc.nat(5),
    lasts: fc.nat(20),
    withdrawn: fc.option(fc.nat(40), { freq: 2 }),
    pauses: fc.constantFrom(0, 0, 0, 0, 15),
  });
  const jobs = fc.array(job, { maxLength: 80, size: "max" });
  const property = fc.property(fc.tuple(limits, limits, limits), jobs, (sizes, work) => {
    const quotas = sizes.map(({ concurrency, count }) => new Quota({ concurrency, rate: { count, perMs: 50 } }));
    const [held, starts] = [[0, 0, 0], range(3).map((): number[] => [])];
    let ended = 0;
    for (const { needs, at, startsAfter, lasts, withdrawn, pauses } of work) {
      let ran = false;
      const use = (permit: Permit) => {
        ran = true;
        for (const [q, cost] of needs) expect((held[q] += cost)).toBeLessThanOrEqual(sizes[q].concurrency);
        setTimeout(() => {
          permit.start();
          for (const [q, cost] of needs) starts[q].push(...range(cost).map(() => performance.now()));
        }, startsAfter);
        setTimeout(
          () => {
            for (const [q, cost] of needs) held[q] -= cost;
            ended++;
            quotas[needs[0][0]].pause(pauses);
            permit.release();
          },
          startsAfter + lasts + 2,
        );
      };
      setTimeout(() => {
        const permit = whenGranted(
          needs.map(([q, cost]) => ({ quota: quotas[q], cost })),
          use,
        );
        if (withdrawn !== null) setTimeout(() => ran || (ended++, permit.release()), withdrawn);
      }, at);
    }
    vi.runAllTimers();
    expect(ended).toBe(work.length);
    starts.forEach((times, q) => expect(times.filter((t, n) => times[n + sizes[q].count] - t < 50)).toEqual([]));
  });
  fc.assert(property, { seed: 1, numRuns: 300 });
});
