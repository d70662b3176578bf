import { digest } from "../../support/digest.js";

/** A place in the tree of a run that gives a name to the flows beneath it. */
export interface Lineage {
  readonly above: Lineage | undefined;
  familyName: string | undefined;
  /** What tells it from any other place, once `above` has its name; `undefined` if it can go by that name. */
  path(): string | undefined;
}

/** A hash of the path from the run to here, so it is the same on resume. Depth costs no stack. */
export function familyOf(place: Lineage): string {
  if (place.familyName !== undefined) return place.familyName;
  const unnamed: Lineage[] = [];
  for (let at: Lineage | undefined = place; at && at.familyName === undefined; at = at.above) unnamed.push(at);
  for (const each of unnamed.reverse()) {
    const path = each.path();
    each.familyName = path === undefined ? each.above!.familyName : digest(path);
  }
  return place.familyName!;
}
