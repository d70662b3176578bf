import { isAscii, isUtf8, transcode } from "node:buffer";
import type * as Encoding from "@exodus/bytes/encoding.js";
import type * as Whatwg from "@exodus/bytes/whatwg.js";
import type * as Sniffer from "encoding-sniffer/sniffer";
import { onFirstUse } from "./libraries.js";
import { isHtml, mediaType } from "./responses.js";

const sniffer = onFirstUse<typeof Sniffer>("encoding-sniffer/sniffer");
const encoding = onFirstUse<typeof Encoding>("@exodus/bytes/encoding.js");
const whatwg = onFirstUse<typeof Whatwg>("@exodus/bytes/whatwg.js");

const CHARSET = /;\s*charset\s*=\s*["']?([^\s"';,]+)/i;

/** A body as text, and the standard name of its charset in lower case. */
export interface Decoded {
  readonly text: string;
  readonly charset: string;
}

export const NO_TEXT: Decoded = { text: "", charset: "utf-8" };

/** The charset comes from the BOM, then the header, then `<meta>` or the XML declaration, then the bytes. */
export function decodeBody(body: Buffer | undefined, contentType = ""): Decoded {
  if (!body?.length) return NO_TEXT;
  const stated = CHARSET.exec(contentType)?.[1].toLowerCase();
  const isValidUtf8 = isUtf8(body);
  let charset = "utf-8";
  // A `<meta>` is only a quotation in other text, and cannot overrule the header.
  const mayDeclare = stated !== "utf-8" && mayDeclareCharset(mediaType(contentType));
  if (mayDeclare || (stated ?? charset) !== charset || !isValidUtf8) {
    const defaultEncoding = isValidUtf8 ? "utf-8" : "windows-1252";
    const options = { transportLayerEncodingLabel: stated, defaultEncoding, maxBytes: mayDeclare ? 4096 : 3 };
    charset = sniffer().getEncoding(body, options).toLowerCase();
  }
  if (charset !== "utf-8" || !isValidUtf8) return { text: new (encoding().TextDecoder)(charset).decode(body), charset };
  if (isAscii(body)) return { text: body.toString("latin1"), charset };
  // Twice as fast as decoding UTF-8 directly.
  return {
    text: transcode(body, "utf8", "utf16le")
      .toString("utf16le")
      .replace(/^\ufeff/, ""),
    charset,
  };
}

function mayDeclareCharset(type: string): boolean {
  return type === "" || isHtml(type) || type.endsWith("xml");
}

/** Escapes the query of a link as a browser does: in the page's own charset, while the path is always in UTF-8. */
export function withQueryIn(charset: string | undefined, href: string): string {
  if (charset === undefined || charset.startsWith("utf-")) return href;
  return href.replace(/^([^?#]*\?)([^#]*)/, (_, path: string, query: string) => {
    return path + query.replace(/[^\0-\x7f]+/g, (text) => whatwg().percentEncodeAfterEncoding(charset, text, ` "#'<>`));
  });
}
