import fc from "fast-check";
import { flow, run, toArray, type Context, type RunOptions } from "millrace";
import { expect, it } from "vitest";
import { crashesOf, filesIn, quiet, restore, workspace, type Files } from "../journal/support.js";
import { asText } from "./support.js";

// For a longer search: EDIT_RUNS=5000 EDIT_SEED=7 vitest run test/again/random-edits --testTimeout 0
const { EDIT_RUNS = 30, EDIT_SEED = 1 } = process.env;
const SEARCH = { numRuns: Number(EDIT_RUNS), seed: Number(EDIT_SEED), includeErrorInReport: true, endOnFailure: true };

const KINDS = [
  "step",
  "step",
  "step",
  "pure",
  "call",
  "mapJoin",
  "forkJoin",
  "gather",
  "branch",
  "loop",
  "recover",
] as const;

interface Node {
  readonly kind: (typeof KINDS)[number];
  readonly name: string;
  readonly plans: Node[][];
}

const textOf = (plan: Node[]): string =>
  plan.map(({ kind, name, plans }) => `${kind} ${name}${plans.map((each) => `(${textOf(each)})`).join("")}`).join(", ");

type Random = (below: number) => number;

/** Makes and edits flows. No two nodes of a plan have one name. */
class Author {
  private names = 0;
  private readonly removed: Node[] = [];

  constructor(private readonly random: Random) {}

  plan(depth: number): Node[] {
    return Array.from({ length: 1 + this.random(3) }, () => this.node(depth));
  }

  private node(depth: number): Node {
    const kind = KINDS[this.random(depth < 2 ? KINDS.length : 4)];
    const count = /forkJoin|branch/.test(kind) ? 2 : Number(!/step|pure|recover/.test(kind));
    return { kind, name: `n${this.names++}`, plans: Array.from({ length: count }, () => this.plan(depth + 1)) };
  }

  /** A copy in which a node or two is added, removed, moved or put back. */
  edit(original: Node[]): Node[] {
    const root = structuredClone(original);
    for (let edits = 1 + this.random(2); edits > 0; edits--) {
      const plans = [root];
      for (const plan of plans) plans.push(...plan.flatMap((node) => node.plans));
      const plan = plans[this.random(plans.length)];
      const take = () => plan.splice(this.random(plan.length), 1);
      const put = (nodes: Node[]) => plan.splice(this.random(plan.length + 1), 0, ...nodes);
      const edit = this.random(4);
      const absent = this.removed.filter(({ name }) => !JSON.stringify(root).includes(`"${name}"`));
      if (edit === 0 && plan.length > 1) this.removed.push(...take());
      else if (edit === 1) put(take());
      else put([(edit === 2 && structuredClone(absent.pop())) || this.node(1)]);
    }
    return root;
  }
}

/** `path` says which item of which joins this is, and `work` lists the calls that went into it. */
interface Value {
  readonly path: string;
  readonly work: string[];
}

/** Makes one value of what a join or a fork gave. */
function merged(given: any): Value {
  if ("path" in given) return given;
  if ("results" in given) return merged(given.results);
  const parts = Object.values(given).map(merged);
  const path = Array.isArray(given) ? parts[0].path.slice(0, -1) : parts[0].path;
  return { path, work: [...new Set(parts.flatMap(({ work }) => work))].sort() };
}

type OnCall = (call: string, id: string) => void;

/** With `catches`, the joins that can be reopened have `onError`. */
function build(name: string, address: string, plan: Node[], onCall: OnCall, catches = false): any {
  return plan.reduce((built: any, { kind, name, plans }) => {
    const here = `${address}/${name}`;
    const [child, other] = plans.map((each, n) =>
      build(name + n, here + n, each, onCall, catches && !/mapJoin|gather|loop/.test(kind)),
    );
    const items = (given: unknown) => ["a", "b"].map((item) => ({ ...merged(given), path: merged(given).path + item }));
    const step = (given: unknown, { id }: Context) => {
      const { path, work } = merged(given);
      const call = `${here} on ${path}`;
      if (work.includes(call)) throw new Error(`${call} ran twice`);
      if (kind === "step") onCall(call, id);
      return { path, work: [...work, call].sort() };
    };
    if (kind === "recover") return built.recover(name, () => "never", { when: () => false });
    if (kind === "loop") return built.loop(child, { until: () => true });
    if (kind === "branch")
      return built.branch((given: unknown) => (merged(given).path.endsWith("a") ? "child" : "other"), { child, other });
    if (kind === "call") return built.call(child);
    if (kind === "forkJoin") return built.forkJoin({ child, other });
    if (kind === "mapJoin" || kind === "gather")
      return built[kind](items, child, { concurrency: 1, ...(catches && { onError: toArray() }) });
    return built.step(name, step, { pure: kind === "pure" });
  }, flow(name));
}

it("goes on rightly after random edits, with the same ids, or is refused and changes nothing", async () => {
  const { folder, journal } = workspace();
  const input = { path: "", work: [] };
  const seen = { "went on": 0, accepted: 0, unplaceable: 0 };
  const workOf = async (plan: Node[]) => merged(await run(build("root", "", plan, Boolean), input)).work;

  const property = fc.asyncProperty(fc.infiniteStream(fc.noBias(fc.nat())), async (numbers) => {
    const random: Random = (below) => numbers.next().value % below;
    const author = new Author(random);
    const ids = new Map<string, string>();
    let finished = new Set<string>();

    async function attempt(plan: Node[], files: Files, options: RunOptions) {
      const called = new Set(finished);
      const onCall: OnCall = (call, id) => {
        if (called.has(call)) throw new Error(`${call} ran again after its commit`);
        if ((ids.get(call) ?? id) !== id) throw new Error(`${call} has another id`);
        if (!ids.has(call) && [...ids.values()].includes(id)) throw new Error(`${call} has the id of another call`);
        called.add(call);
        ids.set(call, id);
      };
      restore(folder, files);
      const job = () => run(build("root", "", plan, onCall), input, { journal, observer: quiet, ...options });
      return crashesOf(folder, job, () => new Set(called)).catch(({ cause: { reason } }) => {
        if (reason.code !== "JOURNAL_MISMATCH") throw reason;
        expect(asText(filesIn(folder))).toEqual(asText(files));
        return reason.message as string;
      });
    }

    let plan = author.plan(0);
    let files: Files = new Map();
    let isAccepted = false;
    const story: string[] = [];
    const versions: string[][] = [];
    for (let round = 0; round < 4; round++) {
      const edited = round === 0 ? plan : author.edit(plan);
      let outcome = await attempt(edited, files, {});
      const needsFlag = typeof outcome === "string" && outcome.includes("--accept-changes");
      if (typeof outcome === "string") outcome = await attempt(edited, files, { acceptChanges: true });
      if (typeof outcome === "string") {
        expect([needsFlag, outcome]).toEqual([false, expect.stringContaining("Undo that edit")]);
        seen.unplaceable++;
        continue;
      }
      if (outcome.settled.status === "rejected") throw outcome.settled.reason;
      if (round > 0) seen[needsFlag ? "accepted" : "went on"]++;
      isAccepted ||= needsFlag;
      story.push(`${textOf(edited)} after [${[...finished].join()}]${needsFlag ? ", accepted" : ""}`);
      versions.push(await workOf((plan = edited)));
      const { work } = merged(outcome.settled.value);
      const due = isAccepted ? versions.reduce((a, b) => a.filter((call) => b.includes(call))) : versions.at(-1)!;
      const allowed = isAccepted ? versions.flat() : due;
      const faults = [...due.filter((call) => !work.includes(call)), ...work.filter((call) => !allowed.includes(call))];
      expect(faults, story.join("\n")).toEqual([]);
      // Early commits more often, or most flows would have ended.
      const crash = random(1 + random(outcome.crashes.length));
      ({ files, note: finished } = outcome.crashes[crash]);
      // A crash can come as late as the next commit, and no later call has been made.
      const made = outcome.crashes[crash + 1]?.note ?? finished;
      for (const call of ids.keys()) if (!made.has(call)) ids.delete(call);
    }
  });
  await fc.assert(property, SEARCH);
  for (const count of Object.values(seen)) expect(count).toBeGreaterThan(Number(EDIT_RUNS) / 10);
});

it("mends a random flow with retryFailed, from a crash after any commit", async () => {
  const { folder, journal } = workspace();
  const input = { path: "", work: [] };
  let retried = 0;
  const property = fc.asyncProperty(fc.infiniteStream(fc.noBias(fc.nat())), async (numbers) => {
    const random: Random = (below) => numbers.next().value % below;
    const plan = new Author(random).plan(0);
    const job = (onCall: OnCall, options: RunOptions) =>
      run(build("root", "", plan, onCall, true), input, { observer: quiet, ...options });
    // Only the last item of a join fails, so that the flow has something to go on with.
    const flaky: OnCall = (call) => {
      if (/ on b+$/.test(call) && random(3) === 0) throw new Error("flaky");
    };
    const retry = { journal, retryFailed: true, acceptChanges: true };
    restore(folder, new Map());
    // A join in a loop has no onError, and fails the run.
    await job(flaky, { journal }).catch(() => {});
    await job(flaky, retry).catch(() => {});
    const expected = merged(await job(Boolean, {}));
    const { crashes } = await crashesOf(folder, () => job(Boolean, retry));
    retried += Number(crashes.length > 3);
    for (const { files } of crashes) {
      restore(folder, files);
      expect(merged(await job(Boolean, retry)), textOf(plan)).toEqual(expected);
    }
  });
  await fc.assert(property, SEARCH);
  expect(retried).toBeGreaterThan(Number(EDIT_RUNS) / 10);
});
