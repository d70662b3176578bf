import type { Failure, Update } from "../src/inspector/protocol.js";
import { formatCount, plural, printable, printableLines } from "../src/support/text.js";
import { byId, element, setText } from "./dom.js";

/** The failures that are kept: those that nothing handled, then the others, each oldest first. */
export class FailureList {
  private readonly entries = new Map<number, { readonly node: string; readonly view: HTMLDetailsElement }>();
  private total = 0;

  constructor() {
    for (const id of ["unhandled", "handled"]) byId(id).replaceChildren();
  }

  take({ kept, added, failureCount }: Update): void {
    this.total = failureCount;
    const staying = new Set(kept);
    for (const [id, { view }] of this.entries) {
      // What someone is reading stays.
      if (staying.has(id) || view.open || view.contains(document.activeElement)) continue;
      view.remove();
      this.entries.delete(id);
    }
    for (const failure of added) {
      const home = byId(failure.handled ? "handled" : "unhandled");
      const view = home.appendChild(entryFor(failure));
      view.open = !failure.handled && home.childElementCount === 1;
      this.entries.set(failure.id, { node: failure.node, view });
    }
  }

  /** Shows those at an address or beneath it, or all. */
  filter(address: string | undefined): void {
    let shown = 0;
    for (const { node, view } of this.entries.values()) {
      const isShown = address === undefined || node === address || node.startsWith(`${address}/`);
      if (view.hidden === isShown) view.hidden = !isShown;
      if (isShown) shown++;
    }
    const { total } = this;
    setText(byId("failures-title"), total === 0 ? "No failures" : plural(total, "failure"));
    const where = address === undefined ? "" : " at this node";
    const which = this.entries.size < total ? ", from the first and the latest" : "";
    const note = shown === 0 ? `none${where}` : `showing ${formatCount(shown)}${where}${which}`;
    setText(byId("failures-note"), shown < total ? note : "");
  }
}

function entryFor(failure: Failure): HTMLDetailsElement {
  const { message, attempts, handled } = failure;
  const tags = [attempts > 1 && plural(attempts, "attempt"), handled && "handled"].filter(Boolean).join(", ");
  const summary = element("summary", "", element("span", "message", printable(message)), element("span", "note", tags));
  const view = element("details", "", summary);
  // Most are never opened.
  view.addEventListener("toggle", () => view.append(factsOf(failure)), { once: true });
  return view;
}

function factsOf({ node, code, message, attempts, input, stack }: Failure): HTMLElement {
  const facts = {
    Node: node,
    Code: code,
    Attempts: String(attempts),
    Input: input,
    ...(stack ? { Stack: stack } : { Message: message }),
  };
  const terms = Object.entries(facts).flatMap(([name, text]) => [
    element("dt", "", name),
    element("dd", "", element("pre", "", ...printableLines(text).split(/^/m).map(withQuietFrames))),
  ]);
  return element("dl", "", ...terms);
}

/** Lets the user's own frames of a stack stand out from those of Node and of packages. */
function withQuietFrames(line: string): Node | string {
  return /^\s+at .*(node:|node_modules)/.test(line) ? element("span", "note", line) : line;
}
