import { LiveRun } from "../../inspector/live-run.js";
import type { Inspector } from "../../inspector/server.js";
import { EXIT } from "../exit.js";
import type { FlowJob } from "../flow-command.js";
import { openInspector, serveUntil } from "../inspector-server.js";
import type { Reporter } from "../report/reporter.js";

const LINGER_MS = 60_000;

/** `--ui`: serves the inspector while `perform` runs the flow, and returns the run's exit code. */
export async function runInspected(
  job: FlowJob,
  port: number | true,
  perform: (job: FlowJob) => Promise<number>,
): Promise<number> {
  const { input, reporter, observers } = job;
  const run = new LiveRun(input);
  const inspector = await openInspector(run, port === true ? undefined : port);
  const { url } = inspector;
  reporter.tell("inspector", `Inspector: ${url}`, { url });
  try {
    const code = await perform({ ...job, observers: [run, ...observers] });
    if (run.hasStarted && code !== EXIT.interrupted && isAttended()) await linger(inspector, reporter);
    return code;
  } finally {
    await inspector.close();
  }
}

/** A script, or the next program of a pipe, must not be kept waiting. An open page keeps the last state either way. */
function isAttended(): boolean {
  return [process.stdin, process.stdout, process.stderr].every(({ isTTY }) => isTTY) && !process.env.CI;
}

function linger(inspector: Inspector, reporter: Reporter): Promise<void> {
  let watchedMs = performance.now();
  const stopped = serveUntil(() => {
    if (inspector.isWatched) watchedMs = performance.now();
    return performance.now() - watchedMs > LINGER_MS;
  });
  reporter.tell("notice", `The inspector stays at ${inspector.url} until Ctrl-C, or a minute with no page open.`);
  return stopped;
}
