import { preview } from "../errors/message.js";
import {
  BOOLEAN,
  FUNCTION,
  OBJECT,
  problemWith,
  PROPERTY_NAME,
  type Rule,
  SCHEMA,
  TEXT,
  unknownOptions,
} from "../errors/option-rules.js";
import type { Arrow, ArrowKind } from "./arrow.js";
import { Limiter } from "./limiter.js";
import type { Behaviour, NodeKind } from "./node.js";
import { numberProblem, shareOf, type NumericName } from "./numeric.js";
import type { Site } from "./program.js";
import { Source } from "./source.js";

const POLICIES = ["concurrency", "limit", "retry", "share"];
const STEP = [...POLICIES, "timeoutMs", "offload", "pure", "cache"];
const NODE_OPTIONS: Record<NodeKind, readonly string[]> = {
  plain: [...STEP, "as"],
  filter: STEP,
  distinct: ["remember"],
  stateful: [...POLICIES, "key"],
  batched: [...STEP, "size", "waitMs"],
};

const DEPENDENT = ["name", "share", "as"];
const JOIN = [...DEPENDENT, "concurrency", "onError", "maxFailures"];
const DISPATCH = ["name", "share", "concurrency"];
const ARROW_OPTIONS: Record<ArrowKind, readonly string[]> = {
  input: [],
  end: [],
  step: ["as"],
  call: DEPENDENT,
  branch: DEPENDENT,
  forkJoin: DEPENDENT,
  loop: [...DEPENDENT, "until"],
  recover: ["name", "share", "when"],
  mapJoin: [...JOIN, "into", "ordered", "pure", "offload"],
  collect: [...DEPENDENT, "into", "onError", "maxFailures"],
  graphJoin: [...JOIN, "duration"],
  gather: [...JOIN, "into", "distinctBy", "pure", "maxDepth", "maxItems", "priority"],
  sleep: ["name"],
  waitFor: ["name", "as", "timeoutMs"],
  dispatch: DISPATCH,
  mapDispatch: DISPATCH,
};

const WHY_NOT_STATEFUL: Record<string, string> = {
  offload: "its state stays with the run",
  timeoutMs: "an abandoned call could change the state while the next one runs",
  pure: "its result depends on the calls before it",
  cache: "its result depends on the calls before it",
};

const FLAGS = ["offload", "pure", "share", "ordered", "remember"] as const;

const CACHE: Rule = ["true, or an object such as { version: 2 }", OBJECT[1]];
const VERSION: Rule = ["text or a number", (value) => typeof value === "string" || typeof value === "number"];
const COLLECTOR: Rule = [
  "a collector, such as toArray(), or a function that gives one",
  (value) => typeof value === "function" || typeof (value as { open?: unknown } | null)?.open === "function",
];

const BREAKER = ["failures", "probeMs", "maxOpenMs"] as const;

const SELECTS = new Set<ArrowKind>(["branch", "mapJoin", "collect", "graphJoin", "mapDispatch", "gather"]);

type Findings = (string | undefined)[];

/** Everything that is wrong with one site on its own. */
export function problemsAt({ arrow, plan, kind }: Site): string[] {
  const problems: Findings = [...arrowProblems(arrow), ...(arrow.behaviour ? nodeProblems(arrow.behaviour) : [])];
  const { name, schema, options } = plan.definition;
  if (kind === "end") problems.push(ifGiven("a name", name, TEXT), ...unknownOptions(options, ["input"], "flow"));
  if (kind === "input" && schema) problems.push(problemWith("input", schema, SCHEMA));
  return problems.filter((problem) => problem !== undefined);
}

function arrowProblems({ kind, options, select, children }: Arrow): Findings {
  return [
    ...unknownOptions(options, ARROW_OPTIONS[kind], kind === "step" ? "step(node)" : kind),
    ifGiven("a name", options.name, TEXT),
    ifGiven("as", options.as, PROPERTY_NAME),
    SELECTS.has(kind) ? functionProblem(`the first argument of ${kind}`, select, true) : undefined,
    functionProblem("until", options.until, kind === "loop"),
    ...flagProblems(options),
    ifGiven("into", options.into, COLLECTOR),
    ifGiven("onError", options.onError, COLLECTOR),
    functionProblem("when", options.when),
    functionProblem("distinctBy", options.distinctBy),
    functionProblem("priority", options.priority),
    ...(["concurrency", "maxDepth", "maxItems", "timeoutMs"] as const).map((name) =>
      literalProblem(name, options[name]),
    ),
    shareOf(options.maxFailures) === undefined ? literalProblem("maxFailures", options.maxFailures) : undefined,
    options.maxFailures === undefined || options.onError
      ? undefined
      : "maxFailures needs onError: without it, one failure fails the join",
    kind !== "sleep" || typeof select === "function"
      ? undefined
      : `sleep needs milliseconds, a Date, or a function that gives either, but got ${preview(select)}`,
    kind === "branch" && children.length === 0 ? "branch needs at least one child" : undefined,
  ];
}

function nodeProblems({ kind, name, fn, options, createState }: Behaviour): Findings {
  const { retry } = options;
  const clashes = kind === "stateful" ? Object.keys(WHY_NOT_STATEFUL) : [];
  const others = Object.fromEntries(Object.entries(options).filter(([option]) => !clashes.includes(option)));
  return [
    problemWith("a name", name, TEXT),
    functionProblem("the step's function", fn, true),
    functionProblem("the function that makes the state", createState, kind === "stateful"),
    functionProblem("key", options.key),
    ...flagProblems(options),
    ...unknownOptions(others, NODE_OPTIONS[kind], kind === "plain" ? "a step" : kind),
    ...clashes
      .filter((option) => options[option as keyof typeof options])
      .map((option) => `a stateful node cannot have ${option}: ${WHY_NOT_STATEFUL[option]}`),
    ...(["concurrency", "timeoutMs", "size", "waitMs"] as const).map((option) =>
      literalProblem(option, options[option]),
    ),
    ...(retry === undefined ? [] : retryProblems(retry)),
    ...[options.limit ?? []].flat().flatMap(limiterProblems),
    ...cacheProblems(options.cache ?? false),
  ];
}

function cacheProblems(cache: NonNullable<Behaviour["options"]["cache"]>): Findings {
  if (typeof cache === "boolean") return [];
  if (typeof cache !== "object") return [problemWith("cache", cache, CACHE)];
  const { key, version, maxAgeMs } = cache;
  return [
    ...unknownOptions(cache, ["key", "version", "maxAgeMs"], "cache"),
    functionProblem("cache.key", key),
    ifGiven("cache.version", version, VERSION),
    numberProblem("cache.maxAgeMs", maxAgeMs),
  ];
}

function retryProblems(retry: NonNullable<Behaviour["options"]["retry"]>): Findings {
  if (typeof retry !== "object" || retry === null) return [`retry must be an object, such as { attempts: 3 }`];
  const numbers = ["attempts", "delayMs", "maxDelayMs"] as const;
  return [
    ...unknownOptions(retry, [...numbers, "when"], "retry"),
    ...numbers.map((option) => literalProblem(`retry.${option}`, retry[option])),
    functionProblem("retry.when", retry.when),
  ];
}

function limiterProblems(limiter: unknown): Findings {
  if (!(limiter instanceof Limiter)) return [`limit takes what limiter({ ... }) returns, but got ${preview(limiter)}`];
  const { concurrency, rate, key, total, breaker = {} } = limiter.options;
  const isWholeRate = rate?.count !== undefined && rate.perMs !== undefined;
  return [
    ...unknownOptions(
      limiter.options,
      ["concurrency", "rate", "key", "cost", "total", "actualCost", "breaker"],
      "limiter",
    ),
    rate === undefined || isWholeRate ? undefined : "a limiter's rate needs both count and perMs",
    literalProblem("limit.concurrency", concurrency),
    literalProblem("limit.rate.count", rate?.count),
    literalProblem("limit.rate.perMs", rate?.perMs),
    literalProblem("limit.total", total),
    functionProblem("a limiter's key", key),
    functionProblem("actualCost", Reflect.get(limiter.options, "actualCost")),
    typeof breaker === "object" && breaker !== null ? undefined : "breaker must be an object, such as { failures: 5 }",
    ...unknownOptions(Object(breaker) as object, BREAKER, "breaker"),
    ...BREAKER.map((name) => literalProblem(`limit.breaker.${name}`, breaker?.[name])),
  ];
}

function flagProblems(options: Partial<Record<(typeof FLAGS)[number], unknown>>): Findings {
  return FLAGS.map((flag) => ifGiven(flag, options[flag], BOOLEAN));
}

function ifGiven(name: string, given: unknown, rule: Rule): string | undefined {
  return given === undefined ? undefined : problemWith(name, given, rule);
}

function functionProblem(what: string, given: unknown, required = false): string | undefined {
  if (given instanceof Source) return `${what} must be a function, but is a source. Write: () => source`;
  return (required ? problemWith : ifGiven)(what, given, FUNCTION);
}

/** A function of the run's input is checked when the run starts. */
function literalProblem(name: NumericName, given: unknown): string | undefined {
  return typeof given === "function" ? undefined : numberProblem(name, given);
}
