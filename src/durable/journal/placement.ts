/** Finds, for stored flows, their place in a flow that has been edited. Nothing is guessed. */
import type { EntryRow } from "../sqlite/entry-log.js";
import { identityOf, mainPath, type Edit, type PlanPair } from "./edit.js";
import { flowNotesOf, snapshotOfFlowNotes, UNSAVED, type FlowNotes } from "./flow-notes.js";

/** Why a flow has no place, as a phrase about it. */
export class Unplaceable extends Error {}

/** The roles of entries that show that a flow has begun the arrow at their site. */
const BEGUN = new Set(["flow", "join", "sent", "graph"]);

/** Told how far a flow is known to have come beyond its last save: the site of its last arrow, or of its end. */
export type OnBegun = (site: number) => void;

/**
 * Gives the rows with the sites that they have now, or throws {@link Unplaceable}. Parents come before their children.
 * `top` says what those rows lie beneath whose parent is not among them; one on its `own` is of the plan `ownPlan`.
 */
export function place(
  rows: readonly EntryRow[],
  edit: Edit,
  top: "instance" | "join" | "own",
  onBegun?: OnBegun,
  ownPlan?: number,
): EntryRow[] {
  const byId = new Map(rows.map((row) => [row.id, row]));
  const begun = new Map<number, number[]>();
  for (const { role, parent, site } of rows) {
    if (BEGUN.has(role) && byId.get(parent)?.role === "flow" && !begun.get(parent)?.push(site))
      begun.set(parent, [site]);
  }
  // Children that have ended stay stored until their parent's next save, though it may have begun a later arrow.
  const leftBehind = new Set<number>();
  return rows.map((row) => {
    const parent = byId.get(row.parent)?.role ?? top;
    const { role, site, index } = row;
    const isOfArrow = parent === "flow" && BEGUN.has(role);
    if (leftBehind.has(row.parent) || (isOfArrow && begun.get(row.parent)!.some((other) => other > site)))
      leftBehind.add(row.id);
    const placed = isOfArrow || role === "supply" ? { ...row, site: arrowNow(edit, site) } : { ...row };
    if (role === "backlog" || (role === "flow" && parent === "join")) placed.site = planNow(edit, site).now.first;
    if (role !== "flow") return placed;
    const first =
      parent === "own" ? ownPlan! : isOfArrow ? childPlan(edit, site, index) : parent === "join" ? site : edit.old.root;
    const arrows = begun.get(row.id) ?? [];
    const pair = planNow(edit, first);
    if (leftBehind.has(row.id)) onBegun?.(pair.old.end);
    else if (arrows.length > 0) onBegun?.(Math.max(...arrows));
    return { ...placed, ...placeFlow(row, edit, pair, arrows) };
  });
}

/** An arrow that holds stored work. It may have gained `onError`, since that is how a failing join is mended. */
function arrowNow(edit: Edit, site: number): number {
  const { address, traits } = edit.old.nodes[site];
  const now = edit.sites.get(site);
  if (now === undefined)
    throw new Unplaceable(`is in ${address}, which is gone, or shares its address with nodes that were edited`);
  const words = edit.now.nodes[now].traits.split(" ");
  if (edit.isUnchanged(site) || words.filter((word) => word !== "onError").join(" ") === traits) return now;
  throw new Unplaceable(`is in ${address}, whose options have changed from "${traits}" to "${words.join(" ")}"`);
}

function planNow({ plans, old }: Edit, first: number): PlanPair {
  const pair = plans.get(first);
  if (!pair) throw new Unplaceable(`is in ${old.nodes[first].address}, which is gone`);
  return pair;
}

/** The index of a fork's or a branch's child is part of its entry's key, and of its `context.id`. */
function childPlan(edit: Edit, site: number, index: number): number {
  const { kind, children, address } = edit.old.nodes[site];
  const which = kind === "forkJoin" || kind === "branch" ? index : 0;
  const [name, first] = children[which];
  if (edit.now.nodes[edit.sites.get(site)!].children[which]?.[0] === name) return first;
  throw new Unplaceable(`is in the child "${name}" of ${address}, which is gone or has moved among the others`);
}

function placeFlow(
  row: EntryRow,
  edit: Edit,
  pair: PlanPair,
  begun: readonly number[],
): Pick<EntryRow, "position" | "notes"> {
  const notes: FlowNotes = flowNotesOf(row);
  let { position } = row;
  if (position >= UNSAVED) {
    const stood = position === UNSAVED ? pair.old.first : position;
    const next = nextSite(edit, pair, stood, begun, notes);
    const needsInput = pair.now.nodes.some((site) => site >= next && edit.now.nodes[site].kind === "recover");
    const hasFinishedAny = pair.old.nodes.some((site) => site < stood);
    // One that has finished nothing still holds its input, and starts from the very beginning if that has not been checked.
    const starts = !hasFinishedAny && stood === pair.old.first;
    if (needsInput && !notes.input && !starts) {
      if (hasFinishedAny)
        throw new Unplaceable(
          `has not kept its input, which the new recover in ${edit.now.nodes[pair.now.end].address} needs`,
        );
      notes.input = row.value!;
    }
    if (position !== UNSAVED) position = starts && begun.length === 0 ? pair.now.first : next;
  }
  if (notes.failing) notes.failing = { ...notes.failing, site: arrowNow(edit, notes.failing.site) };
  notes.at = notes.at?.flatMap(([name, site, note]) =>
    edit.sites.has(site) ? [[name, edit.sites.get(site)!, note] as const] : [],
  );
  return { position, notes: snapshotOfFlowNotes(notes) };
}

/**
 * A flow carries on after the last node that it finished. That node and the one in flight must still be there, no node
 * that it finished may now lie ahead, and none that lay ahead may now lie behind.
 */
function nextSite(edit: Edit, pair: PlanPair, stood: number, begun: readonly number[], notes: FlowNotes): number {
  const { old, now, sites } = edit;
  const nameOf = (site: number): string => old.nodes[site].address;
  const present = (site: number, relation: string): number => {
    if (!sites.has(site))
      throw new Unplaceable(
        `${relation} ${nameOf(site)}, which is gone, or shares its address with nodes that were edited`,
      );
    return sites.get(site)!;
  };
  const [were, are] = [mainPath(old, pair.old), mainPath(now, pair.now)];
  const after = (site: number): number => are.find((other) => other > site)!;
  const finished = were.filter((site) => site < stood);
  const ahead = were.filter((site) => site >= stood);
  const inFlight = old.nodes[stood].kind === "recover" ? stood : ahead[0];
  const waitedAt = (notes.at ?? []).map(([, site]) => site);
  for (const site of waitedAt) present(site, "is at");
  let next = present(inFlight, "is at");
  const last = finished.length > 0 ? present(finished.at(-1)!, "has just finished") : -1;
  if (begun.length === 0 && inFlight === ahead[0]) {
    next = after(last);
    // It may have come by a recover instead.
    const recovers = pair.old.nodes.filter((site) => site > (finished.at(-1) ?? -1) && site < stood && sites.has(site));
    if (recovers.some((site) => after(sites.get(site)!) !== next))
      throw new Unplaceable(`may have come to ${nameOf(inFlight)} by a recover or not, and those ways now differ`);
  }
  const identities = (wanted: (site: number) => boolean): Set<string> => {
    const matched = new Set(sites.values());
    return new Set(are.filter((site) => wanted(site) && !matched.has(site)).map((site) => identityOf(now.nodes[site])));
  };
  const [newAhead, newBehind] = [identities((site) => site >= next), identities((site) => site < next)];
  const liesIn = (site: number, isThere: (now: number) => boolean, unmatched: Set<string>): boolean =>
    sites.has(site) ? isThere(sites.get(site)!) : unmatched.has(identityOf(old.nodes[site]));
  const repeated = finished.find((site) => liesIn(site, (at) => at >= next, newAhead));
  const again = repeated === undefined ? notes.gone?.find((identity) => newAhead.has(identity)) : nameOf(repeated);
  if (again !== undefined)
    throw new Unplaceable(`has finished ${again.replace(/^step /, "")}, which now lies ahead of it`);
  const lastBegun = Math.max(...begun);
  const skipped = ahead.find((site) =>
    liesIn(site, (at) => at < (site > lastBegun && begun.length > 0 ? sites.get(lastBegun)! : next), newBehind),
  );
  if (skipped !== undefined) throw new Unplaceable(`has yet to run ${nameOf(skipped)}, which now lies behind it`);
  const gone = finished.filter((site) => !sites.has(site)).map((site) => identityOf(old.nodes[site]));
  if (gone.length > 0) notes.gone = [...(notes.gone ?? []), ...gone];
  return next;
}
