import { safeText } from "../engine/watch/failure-text.js";
import type { Span } from "../engine/watch/observer.js";
import { messageOf } from "../errors/message.js";

const MAX_MESSAGE = 200;

/** The flows at one address, which a viewer shows as a process. */
interface Group {
  readonly pid: number;
  lanes: number;
  readonly free: number[];
}

/** A row of the timeline, which a viewer shows as a thread. It holds one flow at a time, and that flow's step. */
interface Lane {
  readonly group: Group;
  readonly tid: number;
  readonly owner: Span;
  step: Span | undefined;
}

/** Lays spans out as events of the Trace Event Format, in which the slices of one row must nest. */
export class Timeline {
  private readonly groups = new Map<string, Group>();
  private readonly open = new Map<Span, Lane>();
  private readonly names = new Map<string, string>();

  constructor(private readonly emit: (event: string) => void) {}

  start(span: Span): void {
    const lane = span.kind === "step" && span.parent ? this.open.get(span.parent) : undefined;
    if (!lane || lane.step) return void this.open.set(span, this.takeLane(span));
    lane.step = span;
    this.open.set(span, lane);
  }

  end(span: Span, endMs = span.endMs!): void {
    const lane = this.open.get(span);
    if (!lane) return;
    this.open.delete(span);
    if (lane.owner === span) {
      if (lane.step) this.end(lane.step, endMs);
      lane.group.free.push(lane.tid);
    } else {
      lane.step = undefined;
    }
    const start = microseconds(span.startMs);
    const where = `"pid":${lane.group.pid},"tid":${lane.tid},"ts":${start},"dur":${microseconds(endMs) - start}`;
    this.emit(`{"ph":"X","cat":"${span.kind}","name":${this.nameOf(span)},${where}${argumentsOf(span)}}`);
  }

  /** Ends what is still running, so that it shows as unfinished. */
  endAll(): void {
    const nowMs = performance.now();
    for (const span of this.open.keys()) this.end(span, nowMs);
  }

  /** A mark across all rows. */
  mark(name: string): void {
    this.emit(JSON.stringify({ ph: "i", s: "g", name, pid: 1, tid: 1, ts: microseconds(performance.now()) }));
  }

  private takeLane(owner: Span): Lane {
    let group = this.groups.get(owner.node);
    if (!group) {
      this.groups.set(owner.node, (group = { pid: this.groups.size + 1, lanes: 0, free: [] }));
      this.emit(JSON.stringify({ ph: "M", name: "process_name", pid: group.pid, args: { name: owner.node } }));
    }
    if (group.free.length > 0) return { group, tid: group.free.pop()!, owner, step: undefined };
    const tid = ++group.lanes;
    this.emit(JSON.stringify({ ph: "M", name: "thread_name", pid: group.pid, tid, args: { name: "flow" } }));
    return { group, tid, owner, step: undefined };
  }

  private nameOf({ node }: Span): string {
    return (
      this.names.get(node) ?? this.names.set(node, JSON.stringify(node.slice(node.lastIndexOf("/") + 1))).get(node)!
    );
  }
}

/** Only what is out of the ordinary, to keep the file small. */
function argumentsOf({ outcome, attempt, offloaded, error }: Span): string {
  if (outcome === "done" && attempt <= 1 && !offloaded) return "";
  const args = {
    outcome: outcome ?? "unfinished",
    attempt: attempt > 1 ? attempt : undefined,
    offloaded: offloaded || undefined,
    error: outcome === "failed" ? safeText(messageOf(error), MAX_MESSAGE) : undefined,
  };
  return `,"args":${JSON.stringify(args)}`;
}

function microseconds(ms: number): number {
  return Math.floor(ms * 1000);
}
