import type { Failure, Update } from "../src/inspector/protocol.js";
import { formatCount, plural, printable, printableLines } from "../src/support/text.js";
import { byId, element, setText, showText } from "./dom.js";

/** How many of a kind show until all are asked for. The style sheet hides the rest. */
const AT_FIRST = 3;

interface Entry {
  readonly failure: Failure;
  readonly view: HTMLDetailsElement;
}

/** The failures that are kept, by kind: those that nothing handled, then the others, each oldest first. */
export class FailureList {
  private readonly entries = new Map<number, Entry>();
  private readonly groups = new Map<number, Group>();
  private total = 0;
  /** Set when the next update brings the whole list anew. */
  private isStale = true;

  startOver(): void {
    this.isStale = true;
  }

  take({ kept, added, failureCount, kindCounts }: Update): void {
    const wasOpen = this.isStale ? this.clear() : undefined;
    this.total = failureCount;
    const staying = new Set(kept);
    for (const [id, { view }] of this.entries) {
      // What someone is reading stays.
      if (staying.has(id) || view.open || view.contains(document.activeElement)) continue;
      view.remove();
      this.entries.delete(id);
    }
    for (const failure of added) {
      const isFirstUnhandled = !failure.handled && byId("unhandled").childElementCount === 0;
      if (!this.groups.has(failure.kind)) this.groups.set(failure.kind, new Group(failure));
      const view = entryFor(failure);
      view.open = isFirstUnhandled || wasOpen?.delete(identityOf(failure)) === true;
      this.groups.get(failure.kind)!.add(view);
      this.entries.set(failure.id, { failure, view });
    }
    for (const [kind, group] of this.groups) group.update(kindCounts[kind]);
  }

  /** Gives the failures that were open. */
  private clear(): Set<string> {
    const open = [...this.entries.values()].filter(({ view }) => view.open).map(({ failure }) => identityOf(failure));
    for (const id of ["unhandled", "handled"]) byId(id).replaceChildren();
    this.entries.clear();
    this.groups.clear();
    this.isStale = false;
    return new Set(open);
  }

  /** Shows those at these addresses, or all. */
  filter(addresses: ReadonlySet<string> | undefined): void {
    let [counted, shown] = [0, 0];
    for (const { node, view, count } of this.groups.values()) {
      const isShown = addresses?.has(node) ?? true;
      if (view.hidden === isShown) view.hidden = !isShown;
      counted += count;
      if (isShown) shown += count;
    }
    const { total } = this;
    setText(byId("failures-title"), total === 0 ? "No failures" : plural(total, "failure"));
    const notes = [
      addresses && total > 0 && `${shown === 0 ? "none" : formatCount(shown)} at this node`,
      counted < total && `of the first ${formatCount(counted)}, which the journal keeps`,
    ];
    setText(byId("failures-note"), notes.filter(Boolean).join(", "));
  }
}

/** The failures of one kind. */
class Group {
  readonly node: string;
  readonly view: HTMLElement;
  count = 0;
  private readonly title = element("h3");
  private readonly more = element("button");

  constructor({ node, handled }: Failure) {
    this.node = node;
    this.view = byId(handled ? "handled" : "unhandled").appendChild(element("div", "kind", this.title, this.more));
    this.more.addEventListener("click", () => {
      this.view.classList.toggle("whole");
      this.update(this.count);
    });
  }

  add(entry: HTMLElement): void {
    this.more.before(entry);
  }

  update(count: number): void {
    this.count = count;
    const kept = this.view.querySelectorAll("details").length;
    const rest = kept < count ? `Show ${formatCount(kept)}, from the first and the latest` : `Show all ${kept}`;
    showText(this.title, count > 1 ? `${formatCount(count)} alike${this.node && ` at ${printable(this.node)}`}` : "");
    showText(this.more, kept <= AT_FIRST ? "" : this.view.classList.contains("whole") ? "Show fewer" : rest);
  }
}

function identityOf({ message, input }: Failure): string {
  return `${message}\n${input}`;
}

function entryFor(failure: Failure): HTMLDetailsElement {
  const { node, message, attempts, handled, input } = failure;
  const tags = [attempts > 1 && plural(attempts, "attempt"), handled && "handled"].filter(Boolean).join(", ");
  // The name is enough here, and a whole address could leave no room for the message.
  const brief = message.startsWith(node) ? message.slice(node.lastIndexOf("/") + 1) : message;
  const summary = element("summary", "", element("span", "message", oneLine(brief)), element("span", "note", tags));
  if (input !== "undefined") summary.append(element("span", "given", oneLine(input)));
  const view = element("details", "", summary);
  // Most are never opened.
  view.addEventListener("toggle", () => view.append(factsOf(failure)), { once: true });
  return view;
}

function oneLine(text: string): string {
  return printable(text.replace(/\n\s*/g, " "));
}

function factsOf({ node, code, message, attempts, input, stack, place }: Failure): HTMLElement {
  const facts = {
    Message: message,
    At: place,
    Node: node,
    Code: code,
    Attempts: attempts > 0 && String(attempts),
    Input: input !== "undefined" && input,
    Stack: stack,
  };
  const terms = Object.entries(facts).flatMap(([name, text]) => {
    if (!text) return [];
    const lines = printableLines(text).split(/^/m).map(withQuietFrames);
    return [element("dt", "", name), element("dd", "", element("pre", "", ...lines))];
  });
  return element("dl", "", ...terms);
}

/** Lets the user's own frames of a stack stand out from those of Node and of packages. */
function withQuietFrames(line: string): Node | string {
  return /^\s+at .*(node:|node_modules)/.test(line) ? element("span", "note", line) : line;
}
