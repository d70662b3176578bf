/** Decides whether a run may go on with another input, another structure or other code than its journal holds. */
import { isDeepStrictEqual } from "node:util";
import { decode } from "../../codec/codec.js";
import type { Run } from "../../engine/core/run.js";
import { FlowError } from "../../errors/flow-error.js";
import { preview } from "../../errors/message.js";
import { digest } from "../../support/digest.js";
import { formatCount } from "../../support/text.js";
import type { EntryRow } from "../sqlite/entry-log.js";
import { countsOf, type CountRow } from "./counts.js";
import { mainPath, type Edit } from "./edit.js";
import type { Journal } from "./journal.js";
import { place, Unplaceable } from "./placement.js";

const AFRESH = "start afresh with --fresh or another journal";

/** Turns an `Unplaceable` into the error for the user, and gives anything else back as it is. */
export function unplaceable(path: string, thrown: unknown, changes: readonly string[] = []): unknown {
  if (!(thrown instanceof Unplaceable)) return thrown;
  const edits = changes.length > 0 ? ` (${changes.slice(0, 5).join("; ")})` : "";
  const message = `${path} holds a run of a flow with another structure${edits}, and cannot go on: a stored flow ${thrown.message}`;
  return new FlowError("JOURNAL_MISMATCH", `${message}. Undo that edit, or ${AFRESH}`);
}

/** Gives the rows with the sites that they have now, and what items have got past that has been edited. */
export function placeRun(
  journal: Journal,
  rows: EntryRow[],
  edit: Edit,
  counts: readonly CountRow[],
): { rows: EntryRow[]; passed: string[] } {
  const { store } = journal;
  const differences = edit.differences();
  const begun: number[] = [];
  let placed;
  try {
    placed = place(rows, edit, "instance", (site) => begun.push(site));
  } catch (thrown) {
    const edits = differences.flatMap(({ changes }) => changes);
    throw unplaceable(store.path, thrown, edits);
  }
  const byLabel = new Map(counts.map((row) => [row[0], countsOf(row)]));
  const isUpgraded = store.getMeta<boolean>("upgraded") === true;
  const passed = differences.flatMap(({ pair, from, changes }) => {
    const { done = 0, failed = 0 } = byLabel.get(edit.old.labels[from]) ?? {};
    const were = mainPath(edit.old, pair.old);
    // A flow that is in an arrow has got past a node put before it, and not past a change of its options.
    const isInPlace = edit.sites.get(from) === mainPath(edit.now, pair.now)[were.indexOf(from)];
    const later = were.filter((site) => (isInPlace ? site > from : site >= from));
    const items = done + failed + begun.filter((site) => later.includes(site)).length;
    const count = isUpgraded ? "items may have" : items === 1 ? "1 item has" : `${formatCount(items)} items have`;
    return items > 0 || isUpgraded ? `${changes.join(", ")}, and ${count} got past that` : [];
  });
  return { rows: placed, passed };
}

/** Bytes first: Node's comparison overflows the stack on deep maps, and Node 20 finds no invalid date equal to itself. */
export function inputChange(storedBytes: Uint8Array | undefined, bytes: Uint8Array): string[] {
  if (!storedBytes || Buffer.compare(storedBytes, bytes) === 0) return [];
  const [stored, now] = [storedBytes, bytes].map(decode);
  return isDeepStrictEqual(stored, now) ? [] : [`it began with another input: ${preview(stored)}, not ${preview(now)}`];
}

export function notAccepted(path: string, changes: readonly string[]): FlowError {
  const advice = `To go on, with finished work as it was, use --accept-changes. Or undo the change, or ${AFRESH}`;
  return new FlowError("JOURNAL_MISMATCH", `${path} holds a run that has changed: ${changes.join("; ")}. ${advice}`);
}

/** Warns of steps whose function has been edited since items passed them. */
export function warnOfEditedCode({ store, versions, counts }: Journal, run: Run): void {
  const stored = store.getMeta<Map<number, string>>("code");
  const code = new Map<number, string>();
  for (const { id, fn, address } of run.program.sites) {
    if (!fn) continue;
    const label = versions.outline.labels[id];
    const hash = digest(String(fn).replace(/\s+/g, "")).slice(0, 12);
    const { done } = counts.settled[id];
    code.set(label, hash);
    if ((stored?.get(label) ?? hash) === hash || done === 0) continue;
    const message = `its function has been edited since ${formatCount(done)} ${done === 1 ? "item" : "items"} passed it, whose results stay as they were`;
    run.log({ level: "warn", node: address, message });
  }
  if (!isDeepStrictEqual(stored, code)) store.setMeta("code", code);
}
