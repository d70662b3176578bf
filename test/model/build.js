/** Turns a spec into a flow. Plain JavaScript, so that a worker or a child process can import it as it is. */
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { setImmediate, setTimeout } from "node:timers/promises";
import { pathToFileURL } from "node:url";
import * as millrace from "millrace";
import { Graph } from "millrace/graph";
import { digest, scribble, valueOf } from "./values.js";

const DELAYS = {
  promise: async (then) => then(),
  thenable: (then) => ({ then: (resolve, reject) => void Promise.resolve().then(then).then(resolve, reject) }),
  immediate: (then) => setImmediate().then(then),
  timer: (then, n) => (n % 3 === 0 ? setTimeout(1) : setImmediate()).then(then),
};

class ListSource extends millrace.Source {
  constructor(list) {
    super();
    this.list = list;
    this.digest = digest(list);
  }

  fingerprint() {
    return String(this.digest);
  }

  open(next = 0) {
    const read = async () => {
      const from = next;
      next += 2;
      const items = this.list.slice(from, next);
      return items.length === 0 ? undefined : { items, cursorAfter: (index) => from + index + 1 };
    };
    return { read, close() {} };
  }
}

const SOURCES = {
  array: (list) => list,
  generator: (list) => list.values(),
  promise: async (list) => list,
  source: (list) => new ListSource(list),
  async *async(list) {
    for (const item of list) yield await setImmediate(item);
  },
};

const SHORT_TIMEOUT_MS = 1;

async function outlast({ signal }, spins) {
  await (spins ? null : setTimeout(60_000, undefined, { signal }));
  for (const end = performance.now() + 2 * SHORT_TIMEOUT_MS; performance.now() < end;);
}

/** A join that has both kinds of failure gives the code of whichever came first. */
const kindOf = ({ code }) => (code === "TIMEOUT" ? "STEP_FAILED" : code);
const upTo = (count) => Array.from({ length: count }, (_, n) => n);
const byDigest = (list) => list.toSorted((a, b) => digest(a) - digest(b));
const oneIn = (odds, n) => odds !== undefined && n % odds === 0;

/**
 * Builds the flow from `library`, which is Millrace or the model. Its input is `valueOf(seed)`, and its result depends
 * on no timing. `onCall(name, context, value)` hears each call of a generated step, in whichever thread runs it; only
 * a single step that is not pure gives its value.
 * `onReturn(name, context)` hears each success whose result a journal must store.
 */
export function build(
  spec,
  { name: title = "random", library = millrace, delays = true, onCall = () => {}, onReturn = () => {} } = {},
) {
  const { flow, node, stateful, batched, limiter, count, reduce, groupBy } = library;
  const limiters = {
    single: limiter({ concurrency: 1 }),
    keyed: limiter({ concurrency: 2, key: (value) => digest(value) % 2 }),
  };
  let names = 0;
  const after = (delay, n, then) => (delay && delays ? DELAYS[delay](then, n) : then());
  const sum = (measure) =>
    reduce(
      () => 0,
      (total, item) => total + measure(item),
    );
  const collectors = {
    count: count(),
    sum: sum(digest),
    groups: groupBy((item) => digest(item) % 2, count),
    slow: reduce(
      () => 0,
      (total, item) => after("immediate", 0, () => total + digest(item)),
    ),
  };

  const chain = (start, parts) =>
    parts.reduce((to, part) => PARTS[part.kind](to, part, `${part.kind}${++names}`), start);

  /** Built at once in either form, so that names do not depend on when a callback is called. */
  function child(parts, form, name) {
    const built = chain(flow(name), parts);
    return form === "callback" ? (empty) => empty.call(built) : built;
  }

  const children = ({ bodies, form }, name) =>
    Object.fromEntries(bodies.map((body, n) => [`${name}_${n}`, child(body, form, `${name}_${n}`)]));

  const arrowOptions = (part, name) => ({
    name,
    as: part.as && "kept",
    concurrency: part.concurrency,
    into: collectors[part.into],
    // Which child of a join fails first is a race, so only what every failure has in common is kept.
    onError: part.onError && sum(({ input, error }) => digest([inputOf(input), kindOf(error)])),
  });
  const inputOf = (input) => (input?.vertex ? input.vertex.id : input);

  const stepOptions = ({ concurrency, offload, pure, limit, timeout, flaky }) => ({
    concurrency,
    offload,
    pure,
    limit: limit?.map((name) => limiters[name]),
    timeoutMs: timeout && 50_000,
    retry: flaky && { attempts: flaky.attempts, delayMs: 0 },
  });

  function stepFunction({ delay, failsOneIn, flaky, pure, timeout }, name, make) {
    return (value, context) => {
      onCall(name, context, pure ? undefined : value);
      const n = digest([name, value]);
      return after(delay, n, () => {
        const result = make(value, n);
        if (oneIn(failsOneIn, n) || context.attempt <= flaky?.failures) throw new Error(name);
        // A step with a timeout has a signal, so its result is not trusted once it has been cancelled.
        if (!pure && !timeout) onReturn(name, context);
        return result;
      });
    };
  }

  /** With `lends`, the first item is the parent's value itself, which the child may change. */
  function items({ most, source }, lends) {
    return (value) => {
      const n = digest(value);
      const list = upTo(n % 4 === 0 ? n % (most + 1) : most).map((at) => (lends && at === 0 ? value : valueOf(n + at)));
      return SOURCES[source](list);
    };
  }

  /** Follows a join that collects in no set order. */
  function sorted(to, part, name) {
    if (part.into) return to;
    const inJoined = (joined) => (part.onError ? { ...joined, results: byDigest(joined.results) } : byDigest(joined));
    return to.step(`${name}_sort`, (value) => (part.as ? { ...value, kept: inJoined(value.kept) } : inJoined(value)));
  }

  /** `as` spreads the value, so it has to be a plain object. */
  const boxed = (to, part, name) => (part.as ? to.step(`${name}_box`, (value) => ({ value })) : to);
  const withAs = (add) => (to, part, name) => add(boxed(to, part, name), part, name);

  const PARTS = {
    step: withAs((to, part, name) => {
      const fn = stepFunction(part, name, (_, n) => valueOf(n));
      return to.step(node(name, fn, stepOptions(part)), { as: part.as && "kept" });
    }),
    mutate: (to, part, name) => to.step(name, stepFunction(part, name, scribble), stepOptions(part)),
    filter: (to, part, name) =>
      to.filter(
        name,
        stepFunction(part, name, (_, n) => !oneIn(part.dropsOneIn, n)),
        stepOptions(part),
      ),
    batched: withAs((to, part, name) => {
      const serve = (n) => (oneIn(part.failsOneIn, n) ? new Error(name) : valueOf(n));
      const fn = (values, context) => {
        onCall(name, context);
        return after(part.delay, values.length, () => values.map((value) => serve(digest([name, value]))));
      };
      const options = { ...stepOptions(part), size: part.size, waitMs: 1 };
      return to.step(batched(name, fn, options), { as: part.as && "kept" });
    }),
    /** Some values go to a step that always outlasts its timeout. No other step has a short one, so load changes nothing. */
    late(to, part, name) {
      const fn = (_, context) => (onCall(name, context), library.timeOut?.(name) ?? outlast(context, part.spins));
      const retry = { attempts: part.attempts, delayMs: 0 };
      const late = flow(`${name}_late`).step(name, fn, { ...stepOptions(part), timeoutMs: SHORT_TIMEOUT_MS, retry });
      const select = (value) => (oneIn(part.oneIn, digest([name, value])) ? "late" : "prompt");
      return to.branch(select, { late, prompt: flow(`${name}_prompt`) }, { name });
    },
    /** Each join draws from a counter of its own, so it gets 1, 2, 3 unless state is lost, repeated or raced on. */
    tickets(to, { count, delay, concurrency }, name) {
      const draw = (state, { n }) => {
        const ticket = state.drawn + 1;
        return after(delay, n, () => ({ n, ticket: (state.drawn = ticket) }));
      };
      const counter = stateful(name, () => ({ drawn: 0 }), draw, { key: ({ id }) => id });
      const requests = (value, { id }) => upTo(count).map(() => ({ id, n: digest(value) }));
      return sorted(to.mapJoin(requests, counter, { concurrency }), {}, name);
    },
    recover: (to, { body, when }, name) =>
      to.recover(name, body ? child(body, "flow", name) : (error, input) => ({ code: kindOf(error), input }), {
        when: when === undefined ? undefined : () => when,
      }),
    call: withAs((to, part, name) => to.call(child(part.body, part.form, name), arrowOptions(part, name))),
    branch: withAs((to, part, name) => {
      const select = (value) => after(part.delay, 1, () => `${name}_${digest(value) % part.bodies.length}`);
      return to.branch(select, children(part, name), arrowOptions(part, name));
    }),
    loop(to, part, name) {
      const turn = flow(name)
        .call(child(part.body, "flow", `${name}_body`), { as: "made" })
        .step("turn", ({ turns, made }) => ({ turns: turns + 1, made }));
      const until = ({ turns }) => after(part.delay, 1, () => turns === part.turns);
      return to
        .step(`${name}_start`, (made) => ({ turns: 0, made }))
        .loop(turn, { ...arrowOptions(part, name), until });
    },
    forkJoin: withAs((to, part, name) => to.forkJoin(children(part, name), arrowOptions(part, name))),
    mapJoin: withAs((to, part, name) => {
      const options = { ...arrowOptions(part, name), ordered: !part.unordered, offload: part.travels };
      const joined = to.mapJoin(items(part, true), child(part.body, part.form, name), options);
      return part.unordered ? sorted(joined, part, name) : joined;
    }),
    collect: withAs((to, part, name) => {
      const { into, ...options } = arrowOptions(part, name);
      return to.collect(items(part, false), into, options);
    }),
    /** `needs[v]` has a bit for each earlier vertex that `v` needs. */
    graphJoin: withAs((to, part, name) => {
      const needs = (v) => upTo(v).filter((earlier) => part.needs[v] & (1 << earlier));
      const graph = (value) => {
        const first = digest(value);
        const builder = Graph.builder({ directed: true });
        for (const v of upTo(part.needs.length)) builder.addVertex(first + v);
        for (const v of upTo(part.needs.length)) for (const need of needs(v)) builder.addEdge(first + need, first + v);
        return builder.build();
      };
      const unpack = flow(name).step("unpack", ({ vertex, inputs }) => ({ id: vertex.id, inputs }));
      return to.graphJoin(graph, unpack.call(child(part.body, "flow", `${name}_body`)), arrowOptions(part, name));
    }),
    dispatch: (to, part, name) => to.dispatch(child(part.body, part.form, name), arrowOptions(part, name)),
    mapDispatch: (to, part, name) =>
      to.mapDispatch(items(part, true), child(part.body, part.form, name), arrowOptions(part, name)),
    gather: withAs((to, part, name) => {
      const joined = to.gather(items(part, true), child(part.body, part.form, name), arrowOptions(part, name));
      return sorted(joined, part, name);
    }),
    /** Recursion by dependent arrows. */
    tree(to, part, name) {
      const below = ({ height, n }) => upTo(height > 0 ? 2 : 0).map((at) => ({ height: height - 1, n: n * 2 + at }));
      const tree = flow(name)
        .call(child(part.body, "flow", `${name}_body`), { as: "own" })
        .mapJoin(below, () => tree, { ...arrowOptions(part, "below"), as: "below" });
      return to.step(`${name}_start`, (value) => ({ height: part.height, n: digest(value) })).call(tree);
    },
    /** Recursion by dispatch: over links with cycles if `distinct`, and otherwise over links that lead only down. */
    crawl: withAs((to, part, name) => {
      const links = ({ page }) => (part.distinct ? [(page + 1) % 4, (page * 2) % 4] : upTo(page));
      const visit = flow(name)
        .call(child(part.body, "flow", `${name}_body`), { as: "own" })
        .mapDispatch(
          (value) => links(value).map((page) => ({ page, site: value.site })),
          () => visit,
        );
      const options = { ...arrowOptions(part, name), distinctBy: part.distinct && (({ page }) => page) };
      return sorted(
        to.gather((value) => [{ page: 2, site: digest(value) }], visit, options),
        part,
        name,
      );
    }),
  };

  return chain(flow(title), spec);
}

let modules = 0;

export const nameOf = (index) => `random${index}`;

/** Writes a module for workers that exports the flow of each spec, under `nameOf` its index, and gives its URL. */
export function writeModule(specs, folder) {
  const file = join(folder, `flows-${++modules}.mjs`);
  const line = (spec, n) => `export const ${nameOf(n)} = build(${JSON.stringify(spec)}, { name: "${nameOf(n)}" });\n`;
  writeFileSync(file, `import { build } from ${JSON.stringify(import.meta.url)};\n${specs.map(line).join("")}`);
  return pathToFileURL(file);
}
