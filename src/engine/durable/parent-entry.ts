import { snapshot } from "../../codec/codec.js";
import type { Site } from "../../flow/program.js";
import { Entry } from "./entry.js";
import type { FlowEntry } from "./flow-entry.js";

/** An entry with flows beneath it. */
export class ParentEntry<Notes extends object> extends Entry<Notes> {
  /** The stored entry of that child, or else a new one. */
  flowAt(site: number, index: number): FlowEntry {
    return this.child<FlowEntry>("flow", site, index);
  }

  /** Stores a new child with its input, which is kept to the end if `keep`. Throws, and changes nothing, if it is refused. */
  admit(site: number, index: number, first: Site, item: unknown, keep: boolean): FlowEntry {
    const stored = snapshot(item, "item");
    const entry = this.flowAt(site, index);
    entry.beginWith(first, stored, keep);
    return entry;
  }

  forgetFlow(site: number, index: number): void {
    this.find("flow", site, index)?.drop();
  }

  /** In order of index. */
  storedFlows(site?: number): FlowEntry[] {
    return this.restored ? this.childrenIn<FlowEntry>("flow").filter((flow) => (site ?? flow.site) === flow.site) : [];
  }
}
