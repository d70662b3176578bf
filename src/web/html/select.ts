import * as css from "css-select";
import render from "dom-serializer";
import type { AnyNode, Element } from "domhandler";
import { DomUtils } from "htmlparser2";
import { messageOf, preview } from "../../errors/message.js";
import { normalizeUrl } from "../url.js";
import { checkLinkRoom, collapsed, detached, pageOf, type Markup } from "./markup.js";
import { elementTree, pageTree, type Tree } from "./trees.js";

/** An element as plain data. Give it to {@link select} to look inside it. */
export interface Selected {
  /** In lower case. */
  tag: string;
  attributes: Record<string, string | undefined>;
  /** Its text and that of its descendants, less scripts and styles, with white space collapsed. */
  text: string;
  /** Its markup, its own tags included. */
  html: string;
  /** Its `href` or `src`, resolved and normalised. */
  link: string | undefined;
  /** What its links are resolved against. */
  base: string | undefined;
}

/** The elements that match a CSS selector, in document order: of a page, of HTML text, or inside an earlier match. */
export function select(from: Markup | Selected, selector: string): Selected[] {
  const tree = treeOf(from);
  const found = query(css.selectAll<AnyNode, Element>, selector, tree);
  checkLinkRoom(found.length, tree.base);
  return found.map((element) => describe(element, tree));
}

/** The first element that matches a CSS selector, if any does. */
export function selectOne(from: Markup | Selected, selector: string): Selected | undefined {
  const tree = treeOf(from);
  const element = query(css.selectOne<AnyNode, Element>, selector, tree);
  return element ? describe(element, tree) : undefined;
}

function query<Found>(find: (selector: string, root: AnyNode) => Found, selector: string, { root }: Tree): Found {
  try {
    return find(selector, root);
  } catch (cause) {
    throw new SyntaxError(`${preview(selector)} is not a CSS selector: ${messageOf(cause)}`, { cause });
  }
}

function treeOf(from: Markup | Selected): Tree {
  if (typeof from === "object" && from !== null && "tag" in from && "html" in from)
    return elementTree(from.html, from.base);
  const { text, url } = pageOf(from);
  return pageTree(text, url);
}

function describe(element: Element, { base }: Tree): Selected {
  const attributes = { ...element.attribs };
  for (const name in attributes) attributes[name] = detached(attributes[name]);
  const target = attributes.href ?? attributes.src;
  return {
    tag: detached(element.name),
    attributes,
    // A script that was itself selected keeps its text as it is: it may be JSON.
    text: isCode(element) ? detached(DomUtils.textContent(element).trim()) : collapsed(textOf(element)),
    html: detached(render(element, { encodeEntities: "utf8" })),
    link: target === undefined ? undefined : normalizeUrl(target, { base }),
    base,
  };
}

function isCode({ name }: Element): boolean {
  return name === "script" || name === "style";
}

function textOf(node: AnyNode): string {
  if (!("attribs" in node)) return DomUtils.textContent(node);
  if (node.name === "br") return " ";
  let text = "";
  if (!isCode(node)) for (const child of node.children) text += textOf(child);
  return text;
}
