import * as css from "css-select";
import { DomHandler, type AnyNode, type Document, type Element } from "domhandler";
import { Parser } from "htmlparser2";
import { WebError } from "../errors.js";
import { baseOf } from "./markup.js";

/** Parsed HTML, and what its links are resolved against. */
export interface Tree {
  readonly root: Document | Element;
  readonly base: string | undefined;
}

type Builder = (html: string, url: string | undefined) => Tree;

/** Browsers stop nesting at 512. Deeper trees would overflow the stack, and take quadratic time to build. */
const MAX_DEPTH = 1024;
const KEPT_TREES = 4;

export const pageTree = remembering((html, url) => {
  const root = parse(html, url);
  const base = /<base\s/i.test(html) ? css.selectOne<AnyNode, Element>("base[href]", root) : undefined;
  return { root, base: baseOf(url, base?.attribs.href) };
});

export const elementTree = remembering((html, base) => ({ root: parse(html, base).firstChild as Element, base }));

/** Several selections from one text parse it once. A tree is many times its text's size, so few are kept, and briefly. */
function remembering(build: Builder): Builder {
  let recent: { html: string; url: string | undefined; tree: Tree }[] = [];
  return (html, url) => {
    const known = recent.find((each) => each.html === html && each.url === url);
    if (known) return known.tree;
    if (recent.length === 0) setImmediate(() => (recent = [])).unref();
    const tree = build(html, url);
    if (recent.unshift({ html, url, tree }) > KEPT_TREES) recent.pop();
    return tree;
  };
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
