import { preview } from "../errors/message.js";
import { unknownOptions } from "../errors/option-rules.js";
import type { Arrow, ArrowKind, ArrowSettings } from "./arrow.js";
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

const BREAKER = ["failures", "probeMs", "maxOpenMs"] as const;

const SELECTS = new Set<ArrowKind>(["branch", "mapJoin", "collect", "graphJoin", "mapDispatch", "gather"]);

type Findings = (string | undefined)[];

/** Everything that is wrong with one site on its own. */
export function problemsAt({ arrow, plan, kind }: Site): string[] {
  const problems: Findings = [...arrowProblems(arrow), ...(arrow.behaviour ? nodeProblems(arrow.behaviour) : [])];
  const { name, schema, options } = plan.definition;
  if (kind === "end" && name !== undefined) problems.push(nameProblem(name));
  if (kind === "end") problems.push(...unknownOptions(options, ["input"], "flow"));
  if (kind === "input" && schema && typeof schema["~standard"]?.validate !== "function") {
    problems.push(`input must be a Standard Schema, such as one from Zod or Valibot, but is ${preview(schema)}`);
  }
  return problems.filter((problem) => problem !== undefined);
}

function arrowProblems({ kind, options, select, children }: Arrow): Findings {
  return [
    ...unknownOptions(options, ARROW_OPTIONS[kind], kind === "step" ? "step(node)" : kind),
    options.name === undefined ? undefined : nameProblem(options.name),
    options.as === undefined || typeof options.as === "string" ? undefined : `as must be a property name`,
    SELECTS.has(kind) ? functionProblem(`the first argument of ${kind}`, select, true) : undefined,
    functionProblem("until", options.until, kind === "loop"),
    ...flagProblems(options),
    collectorProblem("into", options.into),
    collectorProblem("onError", options.onError),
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
    nameProblem(name),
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
  if (typeof cache !== "object")
    return [`cache must be true, or an object such as { version: 2 }, but is ${preview(cache)}`];
  const { key, version = "", maxAgeMs } = cache;
  return [
    ...unknownOptions(cache, ["key", "version", "maxAgeMs"], "cache"),
    functionProblem("cache.key", key),
    typeof version === "string" || typeof version === "number"
      ? undefined
      : `cache.version must be text or a number, but is ${preview(version)}`,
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

function flagProblems(
  options: Partial<Record<"offload" | "pure" | "share" | "ordered" | "remember", unknown>>,
): Findings {
  return (["offload", "pure", "share", "ordered", "remember"] as const)
    .filter((flag) => options[flag] !== undefined && typeof options[flag] !== "boolean")
    .map((flag) => `${flag} must be true or false, but is ${preview(options[flag])}`);
}

function collectorProblem(option: string, given: ArrowSettings["into"]): string | undefined {
  if (given === undefined || typeof given === "function" || typeof given?.open === "function") return undefined;
  return `${option} must be a collector, such as toArray(), or a function that gives one, but is ${preview(given)}`;
}

function nameProblem(name: unknown): string | undefined {
  return typeof name === "string" && name !== "" ? undefined : `a name must be some text, but is ${preview(name)}`;
}

function functionProblem(what: string, given: unknown, required = false): string | undefined {
  if (typeof given === "function" || (given === undefined && !required)) return undefined;
  if (given instanceof Source) return `${what} must be a function, but is a source. Write: () => source`;
  return `${what} must be a function, but is ${preview(given)}`;
}

/** A function of the run's input is checked when the run starts. */
function literalProblem(name: NumericName, given: unknown): string | undefined {
  return typeof given === "function" ? undefined : numberProblem(name, given);
}
