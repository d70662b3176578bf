import { isAscii, isUtf8 } from "node:buffer";
import { createRequire } from "node:module";
import type * as Sniffer from "encoding-sniffer";
import { isHtml, mediaType } from "./responses.js";

const require = createRequire(import.meta.url);
const CHARSET = /;\s*charset\s*=\s*["']?([^\s"';,]+)/i;
const BOM_START = 0xef;

/** The charset comes from the BOM, then the header, then `<meta>` or the XML declaration, then the bytes. */
export function decodeBody(body: Buffer | undefined, contentType = ""): string {
  if (!body?.length) return "";
  const type = mediaType(contentType);
  const stated = CHARSET.exec(contentType)?.[1].toLowerCase();
  // A `<meta>` is only a quotation in other text, and cannot overrule the header.
  const mayDeclare = stated !== "utf-8" && (type === "" || isHtml(type) || type.endsWith("xml"));
  if (!mayDeclare && (stated ?? "utf-8") === "utf-8") {
    if (isAscii(body)) return body.toString("latin1");
    if (body[0] !== BOM_START && isUtf8(body)) return body.toString();
  }
  return (require("encoding-sniffer") as typeof Sniffer).decodeBuffer(body, {
    transportLayerEncodingLabel: stated,
    defaultEncoding: isUtf8(body) ? "utf-8" : "windows-1252",
    maxBytes: mayDeclare ? 4096 : 3,
  });
}
