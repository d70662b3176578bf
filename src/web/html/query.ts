import type * as Css from "css-select";
import type { AnyNode, Element } from "domhandler";
import { messageOf, preview } from "../../errors/message.js";
import { htmlparser, onFirstUse } from "../libraries.js";

const css = onFirstUse<typeof Css>("css-select");

interface Found {
  selectAll: Element[];
  selectOne: Element | null;
}

let adapter: Css.Options<AnyNode, Element>["adapter"];

export function query<Method extends keyof Found>(method: Method, selector: string, root: AnyNode): Found[Method] {
  adapter ??= {
    ...htmlparser().DomUtils,
    isTag: (node): node is Element => "attribs" in node,
    // Selectors are read in lower case, and some names in SVG are not.
    getName: ({ name }) => name.toLowerCase(),
  };
  const find = css()[method]<AnyNode, Element>;
  try {
    return find(selector, root, { adapter }) as Found[Method];
  } catch (cause) {
    throw new SyntaxError(`${preview(selector)} is not a CSS selector: ${messageOf(cause)}`, { cause });
  }
}
