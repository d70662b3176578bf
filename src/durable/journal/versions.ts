import { isDeepStrictEqual } from "node:util";
import type { Store } from "../sqlite/store.js";
import { Edit } from "./edit.js";
import type { Outline } from "./outline.js";

/** Every outline that a journal's flow has had. What is packed away keeps its version, and is placed when it is unpacked. */
export class Versions {
  /** That of the flow being run, and that of the journal's entries as it was opened. */
  current: number;
  readonly stored: number;
  outline: Outline;
  private readonly edits = new Map<number, Edit>();

  constructor(
    private readonly store: Store,
    outline: Outline,
  ) {
    const stored = store.getMeta<number>("version");
    this.current = this.stored = stored ?? 0;
    this.outline = stored === undefined ? outline : this.read(stored);
    if (stored === undefined) this.write();
    else if (!isDeepStrictEqual({ ...this.outline, labels: [] }, { ...outline, labels: [] }))
      this.add(this.labelled(outline));
  }

  /** `undefined` if that version is the current one. */
  editFrom(version: number): Edit | undefined {
    if (version === this.current) return undefined;
    if (!this.edits.has(version)) this.edits.set(version, new Edit(this.read(version), this.outline));
    return this.edits.get(version);
  }

  /** Gives these sites numbers that were never used, and so new `context.id`s, states and counts. */
  relabel(sites: ReadonlySet<number>): void {
    let next = this.unusedLabel();
    this.add({ ...this.outline, labels: this.outline.labels.map((label, site) => (sites.has(site) ? next++ : label)) });
  }

  *all(): Generator<Outline> {
    for (let version = this.current; version >= 0; version--) yield this.read(version);
  }

  /** A node that comes back gets the number that it last had. */
  private labelled(outline: Outline): Outline {
    const labels = new Map<number, number>();
    const taken = new Set<number>();
    for (const old of this.all()) {
      for (const [was, is] of new Edit(old, outline).sites) {
        if (labels.has(is) || taken.has(old.labels[was])) continue;
        labels.set(is, old.labels[was]);
        taken.add(old.labels[was]);
      }
      if (labels.size === outline.nodes.length) break;
    }
    let next = this.unusedLabel();
    return { ...outline, labels: outline.nodes.map((_, site) => labels.get(site) ?? next++) };
  }

  private unusedLabel(): number {
    let highest = -1;
    for (const { labels } of this.all()) for (const label of labels) highest = Math.max(highest, label);
    return highest + 1;
  }

  private add(outline: Outline): void {
    this.outline = outline;
    this.current++;
    this.edits.clear();
    this.write();
  }

  private read(version: number): Outline {
    return this.store.getMeta<Outline>(`outline ${version}`)!;
  }

  private write(): void {
    this.store.setMeta(`outline ${this.current}`, this.outline);
    this.store.setMeta("version", this.current);
  }
}
