import { countPassed, type SiteCounts, type Tally } from "../../engine/core/tally.js";
import type { Program, Site } from "../../flow/program.js";

/** Counted here, as flows are saved or forgotten, so that nothing that a resumed run repeats is counted twice. */
const SETTLED = ["done", "failed", "filtered"] as const;
/** These change in the same turn as the entries that they count, so the run's own tallies are stored. */
const LIVE = ["retries", "cached", "read", "collected", "itemsFiltered", "itemsFailed", "tooDeep", "tooMany"] as const;

export type Settled = Record<(typeof SETTLED)[number], number>;
export type StoredCounts = Settled & Pick<Tally, (typeof LIVE)[number]>;
/** A site's label, and then its counts in the order above. */
export type CountRow = readonly number[];
/** What one move of a flow has added: a label, and the counter that rose by one there. */
export type Counted = readonly [label: number, counter: keyof Settled];

export function countsOf([, ...values]: CountRow): StoredCounts {
  return Object.fromEntries([...SETTLED, ...LIVE].map((name, n) => [name, values[n] ?? 0])) as StoredCounts;
}

export function rowOf(label: number, counts: Partial<StoredCounts>): CountRow {
  return [label, ...[...SETTLED, ...LIVE].map((name) => counts[name] ?? 0)];
}

/** The counts of every site, exact as of each commit. */
export class Counts {
  readonly settled: Settled[];
  private captured: Counted[] | undefined = undefined;
  private siteOfLabel: Map<number, number> | undefined = undefined;

  constructor(
    private readonly program: Program,
    private readonly tallies: readonly Tally[],
    private readonly labels: () => readonly number[],
    rows: readonly CountRow[],
  ) {
    this.settled = program.sites.map(() => ({ done: 0, failed: 0, filtered: 0 }));
    for (const row of rows) {
      const site = this.siteOf(row[0]);
      if (site !== undefined) this.load(site, row);
    }
  }

  rows(): CountRow[] {
    const labels = this.labels();
    const rows = [];
    for (let site = 0; site < labels.length; site++) {
      const { done, failed, filtered } = this.settled[site];
      const tally = this.tallies[site];
      if (done + failed + tally.retries + tally.read + tally.tooDeep + tally.tooMany === 0) continue;
      rows.push([labels[site], done, failed, filtered, ...LIVE.map((name) => tally[name])]);
    }
    return rows;
  }

  /** A flow has passed the sites from one up to another, and has perhaps ended there. */
  move(from: Site, to: Site, ending?: keyof Settled): void {
    for (let site = from; site.id < to.id && site.next !== site; site = site.next) this.add(site.id, "done");
    if (ending !== undefined) this.add(to.id, ending);
    if (ending === "filtered") this.add(to.id, "done");
  }

  private add(site: number, counter: keyof Settled): void {
    this.settled[site][counter]++;
    this.captured?.push([this.labels()[site], counter]);
  }

  /** Adds what a worker counted for flows that had no entries. */
  addSlice(counts: readonly SiteCounts[]): void {
    const tallies: Partial<Tally>[] = [];
    for (const [site, amounts] of counts) {
      const sums = (tallies[site] ??= {});
      for (const name of ["arrived", "failed", "filtered", "cancelled"] as const)
        sums[name] = (sums[name] ?? 0) + (amounts[name] ?? 0);
    }
    countPassed(this.program.sites, tallies).forEach((passed, site) => {
      const { failed = 0, filtered = 0 } = tallies[site] ?? {};
      const settled = this.settled[site];
      settled.done += passed + filtered;
      settled.failed += failed;
      settled.filtered += filtered;
    });
  }

  /** Gives what `work` has counted, so that it can be taken back. */
  capture(work: () => void): Counted[] {
    const outer = this.captured;
    const captured = (this.captured = []);
    try {
      work();
      return captured;
    } finally {
      this.captured = outer;
      outer?.push(...captured);
    }
  }

  takeBack(counted: readonly Counted[]): void {
    for (const [label, counter] of counted) {
      const site = this.siteOf(label);
      if (site !== undefined) this.settled[site][counter]--;
    }
  }

  /** The site starts again from nothing. */
  reset(site: number): void {
    this.load(site, []);
    this.siteOfLabel = undefined;
  }

  private load(site: number, row: CountRow): void {
    const { done, failed, filtered, ...live } = countsOf(row);
    this.settled[site] = { done, failed, filtered };
    Object.assign(this.tallies[site], live);
  }

  private siteOf(label: number): number | undefined {
    return (this.siteOfLabel ??= new Map(this.labels().map((each, site) => [each, site]))).get(label);
  }
}
