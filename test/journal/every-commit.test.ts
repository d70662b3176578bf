import fc from "fast-check";
import { run, type Context } from "millrace";
import { expect, it } from "vitest";
import { expectAgreement, predict } from "../model/agree.js";
import { build } from "../model/build.js";
import { cases, type Spec } from "../model/specs.js";
import { digest, valueOf } from "../model/values.js";
import { crashesOf, quiet, restore, workspace, type Files } from "./support.js";

// For a longer search: CRASH_RUNS=5000 CRASH_SEED=7 vitest run test/journal/every-commit --testTimeout 0
const { CRASH_RUNS = 50, CRASH_SEED = 1, CRASH_MOST_COMMITS = 60 } = process.env;

/** What the steps of one process, and of those before it, have seen. */
class Witness {
  readonly inputs: Map<string, string>;
  readonly finished: Set<string>;
  readonly faults: string[] = [];

  constructor(earlier?: Pick<Witness, "inputs" | "finished">) {
    this.inputs = new Map(earlier?.inputs);
    this.finished = new Set(earlier?.finished);
  }

  onCall = (name: string, { id }: Context, value: unknown) => {
    if (value === undefined) return;
    const call = `${name} on ${digest(value)}`;
    if (this.finished.has(id)) this.faults.push(`${call} ran again after its commit`);
    if ((this.inputs.get(id) ?? call) !== call) this.faults.push(`${call} has the id of ${this.inputs.get(id)}`);
    this.inputs.set(id, call);
  };

  /** Every call that has succeeded, whatever its id. */
  work() {
    return [...this.finished].map((id) => this.inputs.get(id)).sort();
  }

  onReturn = (_name: string, { id }: Context) => void this.finished.add(id);
}

/** Runs from `files`, checks the outcome, and gives each crash on the way. */
async function runFrom(folder: string, spec: Spec, seed: number, files: Files, earlier?: Witness) {
  restore(folder, files);
  const witness = new Witness(earlier);
  let failures = 0;
  const options = { journal: `${folder}/run.db`, threads: 0, observer: { ...quiet, onFailure: () => void failures++ } };
  const job = () => run(build(spec, witness as any), valueOf(seed), options);
  const { settled, crashes } = await crashesOf(folder, job, () => new Witness(witness));
  if (witness.faults.length > 0) throw new Error(witness.faults.join("; "));
  // A crash that leaves one commit can come as late as the next, so the calls started until then have been made.
  const known = (n: number) => new Witness({ ...crashes[n].note, inputs: (crashes[n + 1]?.note ?? witness).inputs });
  return {
    settled,
    failures,
    work: witness.work(),
    crashes: crashes.map(({ files }, n) => ({ files, witness: known(n) })),
  };
}

it("resumes a random flow from every commit, to the same outcome, repeating no committed step", async () => {
  const { folder } = workspace();
  let resumes = 0;
  const property = fc.asyncProperty(cases, fc.nat(), async ({ spec, seed }, pick) => {
    const prediction = await predict(spec, seed);
    const unbroken = await runFrom(folder, spec, seed, new Map());
    expectAgreement(unbroken.settled, prediction);
    // The work grows with the square of this.
    fc.pre(unbroken.crashes.length <= Number(CRASH_MOST_COMMITS));
    for (const [n, { files, witness }] of unbroken.crashes.entries()) {
      const resumed = await runFrom(folder, spec, seed, files, witness);
      expectAgreement(resumed.settled, prediction);
      // A failure cancels flows, and how far they get is a race.
      if (unbroken.failures === 0) expect(resumed.work).toEqual(unbroken.work);
      resumes++;
      if ((pick + n) % 4 !== 0) continue;
      const again = resumed.crashes[pick % resumed.crashes.length];
      expectAgreement((await runFrom(folder, spec, seed, again.files, again.witness)).settled, prediction);
    }
  });
  await fc.assert(property, { numRuns: Number(CRASH_RUNS), seed: Number(CRASH_SEED), includeErrorInReport: true });
  expect(resumes).toBeGreaterThan(3 * Number(CRASH_RUNS));
});
