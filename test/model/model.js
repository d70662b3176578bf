/** The rules of flows with nothing else: one thing at a time, and every function gets a copy of its input. */
import { copy } from "./values.js";

const NOTHING = Symbol("no result");

/** `causes` has the message of each step whose failure could be the one that is reported. */
class Failure {
  constructor(causes, code = "STEP_FAILED") {
    this.causes = causes;
    this.code = code;
  }
}

const outcomeOf = (promise) => promise.catch((error) => (error instanceof Failure ? error : Promise.reject(error)));
const keep = (value, as, result) => (as && result !== NOTHING ? { ...value, [as]: result } : result);

class Flow {
  constructor(arrows = []) {
    this.arrows = arrows;
  }

  add(run, { as } = {}) {
    return new Flow([...this.arrows, { run: async (value, scope) => keep(value, as, await run(copy(value), scope)) }]);
  }

  async run(input, scope) {
    let value = input;
    for (const { run, recover } of this.arrows) {
      if (value === NOTHING) break;
      if (value instanceof Failure) value = recover ? await outcomeOf(recover(value, copy(input), scope)) : value;
      else if (run) value = await outcomeOf(run(value, scope));
    }
    if (value instanceof Failure) throw value;
    return value;
  }

  step(first, second, options) {
    return first instanceof Flow ? this.call(first, second) : this.call(node(first, second, options));
  }

  filter(name, test, options) {
    return this.add(async (value, scope) => ((await node(name, test, options).run(value, scope)) ? value : NOTHING));
  }

  call(child, options) {
    return this.add((value, scope) => flowOf(child).run(value, scope), options);
  }

  branch(select, children, options) {
    return this.add((value, scope) => flowOf(children[select(value)]).run(value, scope), options);
  }

  loop(child, options) {
    return this.add(async (value, scope) => {
      do value = await child.run(value, scope);
      while (value !== NOTHING && !options.until(value));
      return value;
    }, options);
  }

  recover(_name, handler, { when = () => true }) {
    const recover = async (failure, input, scope) => {
      if (!when(failure)) throw failure;
      return handler instanceof Flow ? handler.run(input, scope) : handler(failure, input);
    };
    return new Flow([...this.arrows, { recover }]);
  }

  forkJoin(children, options) {
    return this.add(async (value, scope) => {
      const join = new Join(scope, {});
      const entries = [];
      for (const [name, child] of Object.entries(children)) entries.push([name, await join.run(child, value)]);
      join.finish([]);
      return entries.some(([, result]) => result === NOTHING) ? NOTHING : Object.fromEntries(entries);
    }, options);
  }

  mapJoin(items, child, options) {
    return this.add(async (value, scope) => {
      const join = new Join(scope, options);
      const results = [];
      for await (const item of await items(value, scope.context())) results.push(await join.run(child, item));
      return join.collect(results);
    }, options);
  }

  collect(items, into, options) {
    return this.mapJoin(items, new Flow(), { ...options, into });
  }

  /** Takes the vertices to be listed in topological order. */
  graphJoin(graphOf, child, options) {
    return this.add(async (value, scope) => {
      const join = new Join(scope, options);
      const graph = graphOf(value);
      const results = new Map();
      const lost = new Set();
      for (const { id } of graph.vertices()) {
        const needs = Array.from(graph.vertex(id).predecessors(), (need) => need.id);
        const input = { vertex: { id }, inputs: new Map([...results].filter(([need]) => needs.includes(need))) };
        const skipped = needs.some((need) => lost.has(need));
        const result = skipped ? join.fail(input, new Failure([], "SKIPPED")) : await join.run(child, input);
        if (result instanceof Failure) lost.add(id);
        else if (result !== NOTHING) results.set(id, result);
      }
      return join.finish(results);
    }, options);
  }

  dispatch(child) {
    return this.mapDispatch((value) => [value], child);
  }

  mapDispatch(items, child) {
    return this.add(async (value, scope) => {
      for await (const input of await items(copy(value))) scope.dispatched.push({ child: flowOf(child), input });
      return value;
    });
  }

  gather(items, given, options) {
    return this.add(async (value, outer) => {
      const gathered = flowOf(given);
      const scope = new Scope(outer.run);
      await new Flow().mapDispatch(items, gathered).run(value, scope);
      const join = new Join(scope, options);
      const seen = new Set();
      const results = [];
      for (const { child, input } of scope.dispatched) {
        const key = child === gathered && options.distinctBy ? options.distinctBy(input) : {};
        if (seen.has(key)) continue;
        seen.add(key);
        const result = await join.run(child, input);
        if (child === gathered) results.push(result);
      }
      // A gather that fails takes what was dispatched with it.
      join.dispatchedBefore = Infinity;
      return join.collect(results);
    }, options);
  }
}

/** The owner of dispatched flows: a gather or the run. */
class Scope {
  dispatched = [];

  constructor(run) {
    this.run = run;
  }

  context(attempt = 1) {
    return { attempt, id: String(++this.run.ids) };
  }
}

/** Runs every child even after a failure, to learn each failure that the engine may report. */
class Join {
  failures = [];

  constructor(scope, options) {
    Object.assign(this, { scope, options, dispatchedBefore: scope.dispatched.length });
    this.retriedBefore = scope.run.retried.length;
  }

  async run(child, input) {
    const outcome = await outcomeOf(flowOf(child).run(input, this.scope));
    return outcome instanceof Failure ? this.fail(input, outcome) : outcome;
  }

  fail(input, error) {
    this.failures.push({ input, error });
    return error;
  }

  collect(outcomes) {
    const { into = (results) => results } = this.options;
    return this.finish(into(outcomes.filter((each) => each !== NOTHING && !(each instanceof Failure))));
  }

  finish(results) {
    const { failures, options, scope } = this;
    if (options.onError) return { results, failures: options.onError(failures) };
    if (failures.length === 0) return results;
    if (scope.dispatched.length > this.dispatchedBefore) scope.run.racy = true;
    // A sibling's attempt that fails while the join is stopping is reported instead of retried.
    throw new Failure([
      ...failures.flatMap(({ error }) => error.causes),
      ...scope.run.retried.slice(this.retriedBefore),
    ]);
  }
}

const flowOf = (child) => (child instanceof Flow ? child : child(new Flow()));

function node(_name, fn, { retry } = {}) {
  return new Flow().add(async (value, scope) => {
    for (let attempt = 1; ; attempt++) {
      try {
        return await fn(copy(value), scope.context(attempt));
      } catch (error) {
        if (attempt >= (retry?.attempts ?? 1)) throw new Failure([error.message]);
        scope.run.retried.push(error.message);
      }
    }
  });
}

/** As much of Millrace's interface as `build` uses. A collector is a function of the whole list. */
export const library = {
  flow: () => new Flow(),
  node,
  limiter: () => undefined,
  /** Stands for a call that outlasts its timeout. */
  timeOut(name) {
    throw new Error(name);
  },
  batched: (name, fn) =>
    node(name, (value) => {
      const [result] = fn([value]);
      if (result instanceof Error) throw result;
      return result;
    }),
  stateful(name, createState, fn, { key }) {
    const states = new Map();
    return node(name, (value) => {
      if (!states.has(key(value))) states.set(key(value), createState());
      return fn(states.get(key(value)), value);
    });
  },
  count: () => (list) => list.length,
  reduce: (seed, fold) => (list) => list.reduce(fold, seed()),
  groupBy: (key, collector) => (list) =>
    new Map(list.map(key).map((group) => [group, collector(group)(list.filter((item) => key(item) === group))])),
};

/**
 * What a run of the flow must give: the root's outcome, and that of each dispatched flow that the run owns. An outcome
 * is `{ result }`, `{ causes }` or `{ nothing }`. `racy` says that timing decides, because a join failed while its
 * children were dispatching.
 */
export async function interpret(flow, input) {
  const scope = new Scope({ ids: 0, racy: false, retried: [] });
  const outcomes = [];
  scope.dispatched.push({ child: flow, input });
  for (const { child, input } of scope.dispatched) {
    const outcome = await outcomeOf(child.run(input, scope));
    if (outcome instanceof Failure) outcomes.push({ causes: outcome.causes });
    else outcomes.push(outcome === NOTHING ? { nothing: true } : { result: outcome });
  }
  return { root: outcomes[0], dispatched: outcomes.slice(1), racy: scope.run.racy };
}
