import type { RemoteHost } from "../../../engine/core/remote.js";
import { FlowError } from "../../../errors/flow-error.js";
import { formatDuration } from "../../../support/text.js";

const WAIT_MS = { forFirstWorker: 10_000, later: 300_000 };
const WARN_AFTER_MS = 2000;

/** Warns when items have waited a while for a worker or the server, and fails the run when they have waited too long. */
export class WaitLimit {
  private waitedMs = 0;
  private hasWarned = false;
  private limitMs: number;

  constructor(
    private readonly host: RemoteHost,
    private readonly node: string,
    private readonly statedMs: number | undefined,
  ) {
    this.limitMs = statedMs ?? WAIT_MS.forFirstWorker;
  }

  /** There is a worker. */
  reset(): void {
    this.waitedMs = 0;
    this.hasWarned = false;
    this.limitMs = this.statedMs ?? WAIT_MS.later;
  }

  wait(ms: number, problem: string): void {
    const { host, node, limitMs } = this;
    this.waitedMs += ms;
    if (this.waitedMs >= limitMs) {
      return host.fail(new FlowError("CLUSTER_FAILED", `Gave up after ${formatDuration(limitMs)}. ${problem}`));
    }
    if (this.hasWarned || this.waitedMs < WARN_AFTER_MS) return;
    this.hasWarned = true;
    const waiting = limitMs === Infinity ? "Waiting" : `Waiting up to ${formatDuration(limitMs)}`;
    host.log({ level: "warn", node, message: `${waiting}. ${problem}` });
  }
}
