import { leavesOf } from "../errors/combine.js";
import type { FlowError } from "../errors/flow-error.js";
import type { Arrow } from "../flow/arrow.js";
import { compile, END } from "../flow/compile.js";
import type { Runnable } from "../flow/node.js";
import { Plan, Program, Site } from "../flow/program.js";
import { Channel } from "./channel.js";
import type { StreamOptions } from "./options.js";
import { cancellation, Session, type Job } from "./session.js";

/**
 * Runs one flow for each input, and yields the results in the order of the inputs. Inputs are pulled only as fast as
 * results are read, and leaving the loop cancels the flows in flight.
 */
export async function* stream<In, Out>(
  flow: Runnable<In, Out>,
  inputs: (Iterable<NoInfer<In>> | AsyncIterable<NoInfer<In>>) & object,
  { concurrency, ...options }: StreamOptions = {},
): AsyncGenerator<Out, void, undefined> {
  const program = compile(flow);
  const channel = new Channel();
  const join = { concurrency, into: channel };
  const wrapper = wrap(program, { kind: "mapJoin", options: join, children: [], select: () => inputs, gate: channel });
  const session = new Session({ program, wrapper, input: undefined, inputs }, options, false);
  let end: { error?: FlowError } | undefined;
  const ended = session
    .run()
    .then(
      () => (end = {}),
      (error: FlowError) => (end = { error }),
    )
    .finally(() => channel.notify());
  // After a failure the results before it are still handed over, unless a resumed run will do that.
  const handsOver = (): boolean => !options.signal?.aborted && (options.journal === undefined || !channel.stopped);
  let readToEnd = false;
  try {
    while (!end || (channel.size > 0 && handsOver())) {
      if (channel.size > 0 && handsOver()) {
        yield channel.take() as Out;
        channel.markRead();
      } else await channel.changed();
    }
    readToEnd = true;
  } finally {
    if (!readToEnd) await leaveEarly(session, ended);
  }
  if (end.error) throw end.error;
  if (channel.size > 0) throw cancellation(options.signal!.reason);
}

/** The reader has what it wanted, so failures of flows that it will never read are logged, not thrown. */
async function leaveEarly(session: Session, ended: Promise<{ error?: FlowError }>): Promise<void> {
  session.cancel();
  const { error } = await ended;
  for (const each of leavesOf(error)) session.execution.reportLate(each);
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
