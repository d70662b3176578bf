import type * as Dom from "domhandler";
import type { Parser } from "htmlparser2";
import type * as Parse5 from "parse5";
import type * as Adapter from "parse5-htmlparser2-tree-adapter";
import { WebError } from "../errors.js";
import { htmlparser, onFirstUse } from "../libraries.js";
import { baseOf, type LinkBase, type Markup } from "./markup.js";
import { query } from "./query.js";

/** Parsed HTML, and what its links are resolved with. */
export interface Tree extends LinkBase {
  readonly root: Dom.Document | Dom.Element;
}

type Source = Exclude<Markup, string>;

const parse5 = onFirstUse<typeof Parse5>("parse5");
const domHandler = onFirstUse<typeof Dom>("domhandler");
const domAdapter = onFirstUse<typeof Adapter>("parse5-htmlparser2-tree-adapter");

/** Browsers stop nesting at 512. Deeper trees would overflow the stack, and take quadratic time to build. */
const MAX_DEPTH = 1024;
const KEPT_TREES = 4;
/** A document would drop these tags. Text that starts with one is a piece of a table, as an API may send. */
const TABLE_PART = /^\s*(?:<!--(?:(?!-->)[^])*-->\s*)*<(?:t[dhr]|t(?:head|body|foot)|caption|col|colgroup)[\s/>]/i;
const VOID_TAGS = /^(?:area|base|basefont|br|col|embed|frame|hr|img|input|keygen|link|meta|param|source|track|wbr)$/;

/** The tree that a browser builds when it runs no scripts. */
export const pageTree = remembering((page) => {
  const options = { treeAdapter: boundedAdapter(page), scriptingEnabled: false };
  const { text } = page;
  const root = TABLE_PART.test(text) ? parse5().parseFragment(text, options) : parse5().parse(text, options);
  const base = /<base\s/i.test(text) ? query("selectOne", "base[href]", root) : undefined;
  return { root, ...baseOf(page, base?.attribs.href) };
});

/** The element that `text` was written from. */
export const elementTree = remembering(({ text, url, charset }) => {
  const handler = new (htmlparser().DomHandler)();
  new (LiteralParser ??= literalParser())(handler).end(text);
  return { root: handler.root.firstChild as Dom.Element, base: url, charset };
});

/** Several selections from one text parse it once. A tree is many times its text's size, so few are kept, and briefly. */
function remembering(build: (source: Source) => Tree): (source: Source) => Tree {
  let recent: (Source & { tree: Tree })[] = [];
  return ({ text, url, charset }) => {
    const known = recent.find((each) => each.text === text && each.url === url && each.charset === charset);
    if (known) return known.tree;
    if (recent.length === 0) setImmediate(() => (recent = [])).unref();
    const tree = build({ text, url, charset });
    if (recent.unshift({ text, url, charset, tree }) > KEPT_TREES) recent.pop();
    return tree;
  };
}

function boundedAdapter({ text, url }: Source): typeof Adapter.adapter {
  const { adapter } = domAdapter();
  const { Element } = domHandler();
  let depth = 0;
  // The standard reopens unclosed formatting tags in each new block, so a small page could ask for billions.
  let elementsLeft = text.length + MAX_DEPTH;
  return {
    ...adapter,
    createElement(name, namespace, attributes) {
      if (--elementsLeft < 0)
        throw new WebError("BAD_BODY", url, "its unclosed tags make more elements than it has characters");
      const element = new Element(name, {}, []);
      element.namespace = namespace;
      for (const { prefix, name, value } of attributes) {
        element.attribs[prefix ? `${prefix}:${name}` : name.toLowerCase()] = value;
      }
      return element;
    },
    adoptAttributes({ attribs }, attributes) {
      for (const { name, value } of attributes) attribs[name] ??= value;
    },
    onItemPush() {
      if (++depth > MAX_DEPTH) throw new WebError("BAD_BODY", url, `elements are nested more than ${MAX_DEPTH} deep`);
    },
    onItemPop: () => void depth--,
  };
}

let LiteralParser: typeof Parser | undefined;

/**
 * Reads HTML's tokens but nests them as written, as in XML. The standard's repairs depend on what surrounds an element,
 * so making them again on the element alone would give another tree.
 */
function literalParser(): typeof Parser {
  const { Parser, Tokenizer } = htmlparser();
  class HtmlTokenizer extends Tokenizer {
    constructor(_: unknown, callbacks: ConstructorParameters<typeof Tokenizer>[1]) {
      super({ recognizeSelfClosing: true }, callbacks);
    }
  }
  return class extends Parser {
    constructor(...[handler]: ConstructorParameters<typeof Parser>) {
      super(handler, { xmlMode: true, lowerCaseAttributeNames: true, Tokenizer: HtmlTokenizer });
    }

    protected override isVoidElement(name: string): boolean {
      return VOID_TAGS.test(name);
    }
  };
}
