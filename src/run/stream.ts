import { AsyncResource } from "node:async_hooks";
import type { Arrow } from "../flow/arrow.js";
import type { Collector } from "../flow/collector.js";
import { compile, END } from "../flow/compile.js";
import type { Runnable } from "../flow/node.js";
import type { Failure } from "../flow/options.js";
import { Plan, Program, Site } from "../flow/program.js";
import { problemsAt } from "../flow/site-problems.js";
import { LiveSource } from "../flow/source.js";
import { FlowError } from "../errors/flow-error.js";
import { andThen } from "../support/thenable.js";
import { Channel } from "./channel.js";
import type { StreamOptions } from "./options.js";
import { SingleRun } from "./single-run.js";
import { StreamReader } from "./stream-reader.js";

/**
 * Runs one flow for each input, and yields the results, by default in the order of the inputs. Inputs are pulled only as
 * fast as results are read, and leaving the loop cancels the flows in flight.
 */
export function stream<In, Out>(
  flow: Runnable<In, Out>,
  inputs: (Iterable<NoInfer<In>> | AsyncIterable<NoInfer<In>>) & object,
  { concurrency, ordered, onError, ...options }: StreamOptions<NoInfer<In>> = {},
): AsyncIterableIterator<Out> {
  const channel = new Channel(options.journal !== undefined || inputs instanceof LiveSource);
  const context = new AsyncResource("millrace");
  const join = {
    concurrency,
    ordered,
    into: channel,
    onError: typeof onError === "function" ? calling(onError) : onError,
  };
  const arrow: Arrow = {
    kind: "mapJoin",
    options: join,
    children: [],
    select: () => inputs,
    gate: channel,
  };
  const makeRun = (): SingleRun =>
    new SingleRun(
      { program: compile(flow), stream: { inputs, wrap: (program) => wrap(program, arrow) }, context },
      options,
      false,
    );
  return new StreamReader(channel, options, context, makeRun) as AsyncIterableIterator<Out>;
}

/** A collector that keeps nothing, so that a journal need not either. */
function calling<In>(onError: (failure: Failure<In>) => unknown): Collector<Failure<In>, void> {
  const collection = {
    add: (failure: Failure<In>) => andThen(onError(failure), () => {}),
    checkpoint: () => null,
    finish() {},
  };
  return { open: () => collection };
}

/** A flow of one join around the program, which keeps its own positions and addresses. Its two sites come last. */
function wrap(program: Program, arrow: Arrow): Program {
  const { root, plans, sites } = program;
  const plan = new Plan(root.definition, root.address, undefined);
  const [join, end] = [arrow, END].map((each, n) => new Site(sites.length + n, root.address, each, plan));
  const [problem] = problemsAt(join);
  if (problem) throw new FlowError("INVALID_OPTION", problem);
  join.children = [root];
  join.next = end;
  plan.sites.push(join, end);
  plan.first = join;
  return new Program(root, plans, [...sites, join, end]);
}
