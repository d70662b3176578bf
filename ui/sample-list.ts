import { SAMPLES_KEPT, type RunInfo, type Sample, type Update } from "../src/inspector/protocol.js";
import { formatDuration, printable, printableLines } from "../src/support/text.js";
import { byId, element, holdsSelection, setText } from "./dom.js";
import type { Figures } from "./figures.js";

/** The selected node's recent inputs and results, newest first. */
export class SampleList {
  private readonly recent = new Map<number, Sample[]>();
  private shown: { readonly node: number; readonly samples: readonly Sample[] | undefined } | undefined;

  constructor(private readonly run: RunInfo) {}

  take({ samples }: Update): void {
    for (const sample of samples) {
      for (const node of sample.nodes) {
        this.recent.set(node, [sample, ...(this.recent.get(node) ?? [])].slice(0, SAMPLES_KEPT));
      }
    }
  }

  show(node: Figures | undefined): void {
    if (!node) return;
    const list = byId("samples");
    const samples = this.recent.get(node.id);
    if (this.shown?.node === node.id && (this.shown.samples === samples || holdsSelection(list))) return;
    this.shown = { node: node.id, samples };
    setText(byId("samples-note"), this.noteFor(node, samples?.[0]));
    list.replaceChildren(...(samples ?? []).map(entryFor));
  }

  private noteFor({ kind }: Figures, latest: Sample | undefined): string {
    const { isLive, outline } = this.run;
    if (!isLive) return "Inputs and results are sampled only under millrace run --ui.";
    if (!latest) return "No values sampled here yet. Items that go to workers in bulk are seen only with --follow.";
    if (kind !== "step") return "Recent inputs and results of its children";
    if (latest.nodes.length === 1) return "Recent inputs and results";
    const [first, last] = [latest.nodes[0], latest.nodes.at(-1)!].map((id) => printable(outline[id].name));
    return `Recent inputs of ${first} and results of ${last}, which run together on a worker`;
  }
}

function entryFor({ input, outcome, result, ms }: Sample): HTMLElement {
  return element(
    "li",
    "",
    element("pre", "", printableLines(input)),
    element("span", "note", "→"),
    outcome === "filtered" ? element("span", "note", outcome) : element("pre", outcome, printableLines(result)),
    element("span", "note", outcome === "cached" ? outcome : formatDuration(ms)),
  );
}
