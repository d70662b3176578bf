import type { Arrow } from "../flow/arrow.js";
import { compile, END } from "../flow/compile.js";
import type { Runnable } from "../flow/node.js";
import { Plan, Program, Site } from "../flow/program.js";
import { Channel } from "./channel.js";
import type { StreamOptions } from "./options.js";
import { Session, type Job } from "./session.js";
import { StreamReader } from "./stream-reader.js";

/**
 * Runs one flow for each input, and yields the results in the order of the inputs. Inputs are pulled only as fast as
 * results are read, and leaving the loop cancels the flows in flight.
 */
export function stream<In, Out>(
  flow: Runnable<In, Out>,
  inputs: (Iterable<NoInfer<In>> | AsyncIterable<NoInfer<In>>) & object,
  { concurrency, ...options }: StreamOptions = {},
): AsyncIterableIterator<Out> {
  const channel = new Channel();
  const openSession = (): Session => {
    const program = compile(flow);
    const join = { concurrency, into: channel };
    const wrapper = wrap(program, {
      kind: "mapJoin",
      options: join,
      children: [],
      select: () => inputs,
      gate: channel,
    });
    return new Session({ program, wrapper, input: undefined, inputs }, options, false);
  };
  return new StreamReader(channel, options, openSession) as AsyncIterableIterator<Out>;
}

/** A flow of one join around the program, which keeps its own positions and addresses. */
function wrap(program: Program, arrow: Arrow): NonNullable<Job["wrapper"]> {
  const { root, plans, sites } = program;
  const plan = new Plan(root.definition, root.address, undefined);
  const [join, end] = [arrow, END].map((each, n) => new Site(sites.length + n, root.address, each, plan));
  join.children = [root];
  join.next = end;
  plan.sites.push(join, end);
  plan.first = join;
  return { plan, program: new Program(root, plans, [...sites, join, end]) };
}
