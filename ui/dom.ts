// Users' values reach the page only through these, as text nodes. The picture comes escaped from `toSvg`.

export function byId(id: string): HTMLElement {
  return document.getElementById(id)!;
}

export function element<Tag extends keyof HTMLElementTagNameMap>(
  tag: Tag,
  className = "",
  ...children: (Node | string)[]
): HTMLElementTagNameMap[Tag] {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children);
  return made;
}

export function svgElement(tag: string, attributes: Record<string, string | number>): SVGElement {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, String(value));
  return made;
}

/** Leaves text that is unchanged alone, which spares a layout and keeps a selection in it. */
export function setText(target: Element, text: string): void {
  if (target.textContent !== text) target.textContent = text;
}

/** Hides the element if there is no text. */
export function showText(target: HTMLElement, text: string | undefined): void {
  target.hidden = !text;
  setText(target, text ?? "");
}

/** Fills a `dl` with the facts that have any text. */
export function showFacts(list: HTMLElement, all: Record<string, string>): void {
  const facts = Object.entries(all).filter(([, text]) => text !== "");
  if (list.textContent === facts.flat().join("")) return;
  list.replaceChildren(...facts.flatMap(([name, text]) => [element("dt", "", name), element("dd", "", text)]));
}

/** Whether the user has selected text in it, which replacing its children would lose. */
export function holdsSelection(target: Element): boolean {
  const selection = getSelection();
  return selection !== null && !selection.isCollapsed && target.contains(selection.anchorNode);
}
