import type { Run } from "../../engine/core/run.js";
import type { Site } from "../../flow/program.js";

/** A value of this size that has mostly grown over so many writes costs quadratic time. */
const GROWING = { bytes: 20_000, writes: 200 };
/** By then a node has spent about a second on storing a value, growing or not. */
const LARGE = { bytes: 50_000, writes: 1000 };

const ADVICE = {
  loop: "Pass on only what the next turn needs: give the pages to a mapJoin from a generator or a Source, or dispatch each under a gather",
  step: "Divide it with key, or use distinct for keys that have been seen",
};

/** Warns, once for each, of a loop or a stateful node whose stored value is large or keeps growing. */
export class GrowthWatch {
  private readonly sizes = new Map<Site, { last: number; writes: number; rises: number }>();

  constructor(private readonly run: Run) {}

  note(site: Site, bytes: number): void {
    if (bytes < GROWING.bytes) return;
    const size = this.sizes.get(site) ?? { last: 0, writes: 0, rises: 0 };
    this.sizes.set(site, size);
    // The states of many keys pass here in any order, and those rise only by chance.
    size.rises += Math.sign(bytes - size.last);
    size.last = bytes;
    const grows = ++size.writes >= GROWING.writes && size.rises >= size.writes / 2;
    if (!grows && (size.writes < LARGE.writes || bytes < LARGE.bytes)) return;
    size.writes = -Infinity;
    const [what, when] = site.kind === "loop" ? ["value", "turn"] : ["state", "call"];
    const cost = grows ? `It grows at each ${when}, so the time grows with the square of the job. ` : "";
    const problem = `its ${what} is ${Math.round(bytes / 1000)} KB, and a journal stores it whole at each ${when}`;
    this.run.log({
      level: "warn",
      node: site.address,
      message: `${problem}. ${cost}${ADVICE[site.kind as keyof typeof ADVICE]}`,
    });
  }
}
