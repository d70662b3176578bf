import type { FlowDetail, FlowList, ServedFlow } from "../src/inspector/protocol.js";
import { formatCount, printable, printableLines } from "../src/support/text.js";
import { byId, element, setText, showFacts, showText } from "./dom.js";

const STATES = ["queued", "running", "sleeping", "waiting", "stranded", "failed", "cancelled", "done"] as const;
const REFRESH_MS = 1000;

/** A service's flows: a page of those in one state, or the one with the id that is asked for. */
export class FlowBrowser {
  private readonly idField = byId("flow-id") as HTMLInputElement;
  private readonly buttons = new Map<ServedFlow["state"] | undefined, HTMLButtonElement>();
  private state: ServedFlow["state"] | undefined;
  private after: string | undefined;
  private listed: readonly ServedFlow[] = [];
  private timer: ReturnType<typeof setTimeout> | undefined;
  /** Answers can overtake each other, and only that to the latest question counts. */
  private asked = 0;

  constructor(private readonly onFound: (addresses: readonly string[]) => void) {
    for (const state of [undefined, ...STATES]) {
      const button = byId("flow-states").appendChild(element("button"));
      button.addEventListener("click", () => this.list(state, undefined));
      this.buttons.set(state, button);
    }
    this.idField.addEventListener("input", () => void this.refresh());
    byId("flow-next").addEventListener("click", () => this.list(this.state, this.listed.at(-1)?.id));
  }

  setEnabled(isEnabled: boolean): void {
    byId("flows").hidden = !isEnabled;
    void this.refresh();
  }

  private list(state: ServedFlow["state"] | undefined, after: string | undefined): void {
    Object.assign(this, { state, after });
    this.idField.value = "";
    void this.refresh();
  }

  private async refresh(): Promise<void> {
    clearTimeout(this.timer);
    const asked = ++this.asked;
    if (byId("flows").hidden) return;
    const id = this.idField.value;
    const answers = await Promise.all([
      ask<FlowList>("flows", { state: this.state, after: this.after }),
      id === "" ? undefined : ask<FlowDetail | null>("flow", { id }),
    ]).catch(() => undefined);
    if (asked !== this.asked) return;
    // With no answer the last one stays. The heading says when the server or the journal has gone.
    if (answers) this.show(...answers);
    this.timer = setTimeout(() => void this.refresh(), REFRESH_MS);
  }

  private show({ counts, flows, hasMore }: FlowList, found: FlowDetail | null | undefined): void {
    for (const [state, button] of this.buttons) {
      const count = state ? (counts[state] ?? 0) : Object.values(counts).reduce((sum, each) => sum + each, 0);
      setText(button, `${state ?? "all"} ${formatCount(count)}`);
      button.hidden = count === 0 && state !== undefined && state !== this.state;
      button.ariaPressed = String(state === this.state);
    }
    const isListing = found === undefined;
    showText(byId("flow-note"), found === null ? "No flow has this id." : isListing && !flows[0] ? "None." : "");
    byId("flow-list").hidden = !isListing;
    byId("flow-next").hidden = !isListing || !hasMore;
    byId("flow-facts").hidden = !found;
    if (found) showFacts(byId("flow-facts"), factsOf(found));
    this.onFound(found?.at ?? []);
    if (JSON.stringify(flows) === JSON.stringify(this.listed)) return;
    this.listed = flows;
    byId("flow-list").replaceChildren(...flows.map((flow) => this.entryFor(flow)));
  }

  private entryFor({ id, state, note }: ServedFlow): HTMLElement {
    const cells = [id, state, note].map((text, n) => element("span", n > 0 ? "note" : "", printable(text)));
    const button = element("button", "", ...cells);
    button.addEventListener("click", () => {
      this.idField.value = id;
      void this.refresh();
    });
    return element("li", "", button);
  }
}

async function ask<Answer>(path: string, query: Record<string, string | undefined>): Promise<Answer> {
  const given = Object.entries(query).filter((pair): pair is [string, string] => pair[1] !== undefined);
  const response = await fetch(`${path}?${new URLSearchParams(given)}`);
  if (!response.ok) throw new Error(await response.text());
  return (await response.json()) as Answer;
}

function factsOf({ state, since, note, at, input, result, error }: FlowDetail): Record<string, string> {
  const facts = {
    State: `${state} since ${since}`,
    [state === "stranded" ? "Problem" : "Waits"]: note,
    "Stands at": at.join("\n"),
    Input: input,
    Result: result,
    Error: error,
  };
  return Object.fromEntries(Object.entries(facts).map(([name, text]) => [name, printableLines(text)]));
}
