/** Random flows as JSON. `build.js` says what each part means. */
import fc from "fast-check";

export type Part = { kind: string; [detail: string]: unknown };
export type Spec = Part[];

const oneOf = fc.constantFrom;
const seldom = <T>(given: fc.Arbitrary<T>, freq = 4) =>
  fc.oneof({ arbitrary: fc.constant(undefined), weight: freq - 1 }, { arbitrary: given, weight: 1 });
const flag = (freq?: number) => seldom(fc.constant(true), freq);
const part = (kind: string, details: Record<string, fc.Arbitrary<unknown>>) =>
  fc.record({ kind: fc.constant(kind), ...details });

const delay = oneOf(undefined, undefined, "promise", "thenable", "immediate", "timer");
const concurrency = seldom(oneOf(1, 2, 3), 3);
const failsOneIn = seldom(oneOf(1, 3, 5), 8);
const as = flag();

const policies = {
  delay,
  concurrency,
  offload: flag(2),
  pure: flag(),
  limit: seldom(oneOf(["single"], ["keyed"], ["single", "keyed"]), 6),
  timeout: flag(8),
};
const flaky = seldom(fc.record({ attempts: oneOf(1, 2, 3, 3), failures: oneOf(0, 1, 1, 2) }), 6);

const leaf = fc.oneof(
  { weight: 4, arbitrary: part("step", { ...policies, failsOneIn, flaky, as }) },
  { weight: 3, arbitrary: part("mutate", { ...policies, failsOneIn, flaky }) },
  { weight: 1, arbitrary: part("filter", { ...policies, dropsOneIn: oneOf(2, 3, 7) }) },
  { weight: 1, arbitrary: part("batched", { ...policies, failsOneIn, as, size: oneOf(1, 2, 100) }) },
  { weight: 1, arbitrary: part("late", { ...policies, oneIn: oneOf(2, 5, 50), spins: flag(), attempts: oneOf(1, 2) }) },
  { weight: 1, arbitrary: part("tickets", { delay, concurrency, count: oneOf(1, 3) }) },
  { weight: 1, arbitrary: part("recover", { when: oneOf(undefined, true, false) }) },
);

const items = {
  most: oneOf(0, 1, 2, 3, 4),
  source: oneOf("array", "array", "generator", "async", "promise", "source"),
};
const collected = { into: oneOf(undefined, undefined, "count", "sum", "groups", "slow"), as };
const join = { concurrency, onError: flag(2) };

/** Changes its input, often fails, and recovers. Chance alone would seldom put these in a row. */
const recovering = fc.tuple(
  part("mutate", { ...policies, failsOneIn: oneOf(1, 3) }),
  part("recover", { when: oneOf(undefined, false), body: seldom(fc.array(leaf, { maxLength: 2 }), 2) }),
  part("recover", {}),
);

function specOf(depth: number): fc.Arbitrary<Spec> {
  if (depth === 0) return fc.array(leaf, { maxLength: 3 });
  const body = specOf(depth - 1);
  const form = oneOf("flow", "callback");
  const bodies = (minLength: number) => fc.array(body, { minLength, maxLength: 3 });
  const arrow = fc.oneof(
    part("call", { body, form, as }),
    part("call", { body: recovering, form, as }),
    part("branch", { bodies: bodies(1), form, as, delay }),
    part("loop", { body, turns: oneOf(1, 2, 3), as, delay }),
    part("recover", { body, when: oneOf(undefined, true, false) }),
    part("forkJoin", { bodies: bodies(0), form, as }),
    part("mapJoin", { body, form, ...items, ...join, ...collected, unordered: flag() }),
    part("mapJoin", { body, form, ...items, ...join, ...collected, unordered: flag(), travels: flag(2) }),
    part("collect", { ...items, ...collected }),
    part("graphJoin", { body, ...join, as, needs: fc.array(fc.nat(15), { maxLength: 5 }) }),
    part("dispatch", { body, form, concurrency }),
    part("mapDispatch", { body, form, ...items, concurrency }),
    part("gather", { body, form, ...items, ...join, ...collected }),
    part("tree", { body, ...join, height: oneOf(1, 2) }),
    part("crawl", { body, ...join, ...collected, distinct: flag(2) }),
  );
  return fc.array(fc.oneof(leaf, arrow), { minLength: depth > 1 ? 1 : 0, maxLength: 3 });
}

/** A flow nested up to three deep, and the seed of its input. */
export const cases = fc
  .record({ spec: fc.oneof(specOf(1), specOf(2), specOf(3)), seed: fc.nat(1000) })
  .map((each) => JSON.parse(JSON.stringify(each)) as { spec: Spec; seed: number });

const crowdedLeaf = fc.oneof(leaf, part("batched", { ...policies, failsOneIn, size: oneOf(7, 100, 1000) }));
const crowdedBody = fc.array(crowdedLeaf, { minLength: 1, maxLength: 2 });
const crowdedChild = fc.array(
  fc.oneof(
    crowdedLeaf,
    part("forkJoin", { bodies: fc.array(crowdedBody, { minLength: 2, maxLength: 3 }) }),
    part("mapJoin", { body: crowdedBody, ...items, ...join }),
    part("loop", { body: crowdedBody, turns: oneOf(2) }),
    part("mapDispatch", { body: crowdedBody, ...items }),
  ),
  { minLength: 1, maxLength: 3 },
);

/** One fan-out with more children than it has room for, so that they queue, wait for batches and come back. */
export const crowdedCases = fc
  .record({
    kind: oneOf("mapJoin", "gather"),
    body: crowdedChild,
    most: oneOf(70, 300),
    source: items.source,
    into: oneOf("sum", "slow"),
    onError: oneOf(true, true, true, undefined),
    concurrency: seldom(oneOf(5, 100)),
    travels: flag(2),
  })
  .map((only) => JSON.parse(JSON.stringify({ spec: [only], seed: 2 })) as { spec: Spec; seed: number });

const quick = { delay: oneOf(undefined, undefined, "promise", "thenable"), pure: fc.constant(true) };
const quickLeaf = fc.oneof(
  part("step", { ...quick, failsOneIn: seldom(oneOf(5, 50), 3), as }),
  part("mutate", { ...quick, failsOneIn }),
  part("filter", { ...quick, dropsOneIn: oneOf(3, 7) }),
  part("recover", { when: oneOf(undefined, true, false) }),
);
const quickBody = fc.array(quickLeaf, { minLength: 1, maxLength: 2 });
const quickBodies = fc.array(quickBody, { minLength: 1, maxLength: 2 });
const quickArrow = fc.oneof(
  part("call", { body: quickBody, as }),
  part("branch", { bodies: quickBodies, as }),
  part("forkJoin", { bodies: quickBodies, as }),
  part("loop", { body: quickBody, turns: oneOf(2) }),
  part("mapJoin", { body: quickBody, most: oneOf(2), source: oneOf("array", "generator"), onError: flag(2) }),
);

/** A join with `offload` and many quick items, which workers take in slices. */
export const travellingCases = fc
  .record({
    kind: fc.constant("mapJoin"),
    body: fc.array(fc.oneof(quickLeaf, quickArrow), { minLength: 1, maxLength: 3 }),
    most: oneOf(300),
    source: oneOf("array", "generator", "source"),
    into: collected.into,
    onError: oneOf(true, true, true, undefined),
    unordered: flag(),
    travels: fc.constant(true),
  })
  .map((only) => JSON.parse(JSON.stringify({ spec: [only], seed: 2 })) as { spec: Spec; seed: number });
