import * as css from "css-select";
import render from "dom-serializer";
import { DomHandler, type AnyNode, type Document, type Element } from "domhandler";
import { DomUtils, Parser } from "htmlparser2";
import { messageOf, preview } from "../../errors/message.js";
import { WebError } from "../errors.js";
import { normalizeUrl } from "../url.js";
import { baseOf, collapsed, detached, pageOf, type Markup } from "./markup.js";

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

/** Browsers stop nesting at 512. Deeper trees would overflow the stack, and take quadratic time to build. */
const MAX_DEPTH = 1024;

interface Tree {
  readonly html: string;
  readonly root: Document | Element;
  readonly base: string | undefined;
}

/** Several selections from one page parse it once. */
const trees = new WeakMap<object, Tree>();

/** The elements that match a CSS selector, in document order: of a page, of HTML text, or inside an earlier match. */
export function select(from: Markup | Selected, selector: string): Selected[] {
  const tree = treeOf(from);
  return query(css.selectAll<AnyNode, Element>, selector, tree).map((element) => describe(element, tree));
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
  const isElement = typeof from === "object" && "tag" in from && "html" in from;
  const { text: html, url } = isElement ? { text: from.html, url: from.base } : pageOf(from);
  const known = typeof from === "object" ? trees.get(from) : undefined;
  if (known?.html === html) return known;
  const document = parse(html, url);
  const baseHref = /<base\s/i.test(html)
    ? css.selectOne<AnyNode, Element>("base[href]", document)?.attribs.href
    : undefined;
  const root = isElement ? (document.firstChild as Element) : document;
  const tree = { html, root, base: isElement ? url : baseOf(url, baseHref) };
  if (typeof from === "object") trees.set(from, tree);
  return tree;
}

class ShallowHandler extends DomHandler {
  constructor(private readonly url: string | undefined) {
    super();
  }

  override onopentag(name: string, attributes: Record<string, string>): void {
    if (this.tagStack.length > MAX_DEPTH) {
      throw new WebError("BAD_BODY", this.url, `elements are nested more than ${MAX_DEPTH} deep`);
    }
    super.onopentag(name, attributes);
  }
}

function parse(html: string, url: string | undefined): Document {
  const handler = new ShallowHandler(url);
  new Parser(handler).end(html);
  return handler.root;
}

function describe(element: Element, { base }: Tree): Selected {
  const attributes = structuredClone(element.attribs);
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
  return isCode(node) ? "" : node.children.map(textOf).join("");
}
