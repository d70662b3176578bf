import type { FailureText } from "../engine/watch/failure-text.js";
import { withoutSecrets } from "../support/secrets.js";
import type { Failure } from "./protocol.js";

/** Of a node's failures, this many of the first are kept, and as many of the latest. */
const EACH_END = 50;
/** Past this no group grows, though each still gets its first. */
const MAX_KEPT = 2000;

let lastId = 0;

/**
 * A bounded list of failures. They are grouped by node, and by whether they were handled, so that a flood of one kind
 * crowds out neither another node's nor the one that stopped the run.
 */
export class FailureLog {
  private readonly groups = new Map<string, Failure[]>();
  private size = 0;

  add(row: FailureText): void {
    const key = groupOf(row);
    const group = this.groups.get(key) ?? this.groups.set(key, []).get(key)!;
    const isFull = group.length >= 2 * EACH_END || (this.size >= MAX_KEPT && group.length > 0);
    if (isFull && group.length === 1) return;
    if (isFull) group.splice(Math.ceil(group.length / 2), 1);
    else this.size++;
    const [message, input, stack] = [row.message, row.input, row.stack].map(withoutSecrets);
    group.push({ ...row, id: ++lastId, message, input, stack });
  }

  /** Whether the group has its first failures and its latest already, so that one more only replaces another. */
  hasEnough(failure: Pick<FailureText, "node" | "handled">): boolean {
    const kept = this.groups.get(groupOf(failure))?.length ?? 0;
    return kept >= (this.size >= MAX_KEPT ? 1 : 2 * EACH_END);
  }

  /** Oldest first. */
  all(): Failure[] {
    return [...this.groups.values()].flat().sort((a, b) => a.id - b.id);
  }
}

function groupOf({ node, handled }: Pick<FailureText, "node" | "handled">): string {
  return `${handled} ${node}`;
}
