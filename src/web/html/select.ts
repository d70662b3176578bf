import type * as Serializer from "dom-serializer";
import type { AnyNode, Element } from "domhandler";
import { onFirstUse } from "../libraries.js";
import { canonicalHref } from "../url.js";
import { checkLinkRoom, collapsed, detached, pageOf, resolveLink, type Markup } from "./markup.js";
import { query } from "./query.js";
import { elementTree, pageTree, type Tree } from "./trees.js";

/** An element as plain data. Give it to {@link select} to look inside it. */
export interface Selected {
  /** In lower case. */
  tag: string;
  attributes: Record<string, string | undefined>;
  /** Its text and that of its descendants, less scripts and styles. One space stands for any gap that a browser shows. */
  text: string;
  /** Its markup, its own tags included. */
  html: string;
  /** Its `href` or `src`, resolved and normalised. */
  link: string | undefined;
  /** What its links are resolved against. */
  base: string | undefined;
  /** The charset of its page, in which the queries of its links are escaped. */
  charset: string | undefined;
}

const serializer = onFirstUse<typeof Serializer>("dom-serializer");

/** What a browser sets apart from the text around it: blocks, list items, parts of tables, options and line breaks. */
const SET_APART = new Set(
  `address article aside blockquote body br caption center dd details dialog dir div dl dt fieldset figcaption figure
  footer form h1 h2 h3 h4 h5 h6 header hgroup hr legend li listing main menu nav ol optgroup option p plaintext pre search
  section summary table td th title tr ul xmp`.split(/\s+/),
);
/** Their content is not shown as text. */
const UNSHOWN = new Set(["script", "style", "template", "iframe", "noembed", "noframes"]);

/** The elements that match a CSS selector, in document order: of a page, of HTML text, or inside an earlier match. */
export function select(from: Markup | Selected, selector: string): Selected[] {
  const tree = treeOf(from);
  const found = query("selectAll", selector, tree.root);
  checkLinkRoom(found.length, tree.base);
  return found.map((element) => describe(element, tree));
}

/** The first element that matches a CSS selector, if any does. */
export function selectOne(from: Markup | Selected, selector: string): Selected | undefined {
  const tree = treeOf(from);
  const element = query("selectOne", selector, tree.root);
  return element ? describe(element, tree) : undefined;
}

function treeOf(from: Markup | Selected): Tree {
  const isSelected = typeof from === "object" && from !== null && "tag" in from && "html" in from;
  return isSelected ? elementTree({ text: from.html, url: from.base, charset: from.charset }) : pageTree(pageOf(from));
}

function describe(element: Element, tree: Tree): Selected {
  const attributes: Selected["attributes"] = {};
  for (const name in element.attribs) attributes[name] = detached(element.attribs[name]);
  const link = resolveLink(attributes.href ?? attributes.src, tree);
  const text = textInside(element);
  return {
    tag: detached(element.name.toLowerCase()),
    attributes,
    // A script that was itself selected keeps its text as it is: it may be JSON.
    text: element.name === "script" || element.name === "style" ? detached(text.trim()) : collapsed(text),
    html: detached(serializer().render(element, { encodeEntities: "utf8" })),
    link: link && canonicalHref(link),
    base: tree.base,
    charset: tree.charset,
  };
}

function textInside({ children }: { children: AnyNode[] }): string {
  let text = "";
  for (const child of children) {
    if (child.nodeType === 3) text += child.data;
    else if (!("attribs" in child)) text += "children" in child ? textInside(child) : "";
    else if (SET_APART.has(child.name)) text += ` ${textInside(child)} `;
    else if (!UNSHOWN.has(child.name)) text += textInside(child);
  }
  return text;
}
