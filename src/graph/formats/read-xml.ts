import { SaxesParser } from "saxes";
import { parseJson } from "../../text/json-exact.js";
import type { Properties } from "../columns.js";
import type { Draft, Text } from "./draft.js";
import { GexfDialect } from "./read-gexf.js";
import { GraphmlDialect } from "./read-graphml.js";
import { MAX_DEPTH, PROPERTIES_INSTRUCTION } from "./values.js";
import type { XmlDialect, XmlElement } from "./xml-dialect.js";

function dialectOf({ name }: XmlElement, draft: Draft): XmlDialect {
  if (name === "graphml") return new GraphmlDialect(draft);
  if (name === "gexf") return new GexfDialect(draft);
  throw draft.error("BAD_FORMAT", `the root element is <${name}>, not <graphml> or <gexf>`);
}

/** Reads GraphML or GEXF, whichever the root element says. The parser expands and fetches no entity of a DTD. */
export async function readXml(text: Text, draft: Draft): Promise<void> {
  const parser = new SaxesParser();
  let dialect: XmlDialect | undefined;
  let current: XmlElement | undefined;
  let depth = 0;
  let graphs = 0;

  parser.on("opentag", ({ name, attributes }) => {
    const line = (draft.line = parser.line);
    current = { name: name.slice(name.indexOf(":") + 1), attributes, parent: current, line, text: "" };
    if (++depth > MAX_DEPTH) throw draft.error("BAD_FORMAT", `elements are nested over ${MAX_DEPTH} deep`);
    if (depth === 2 && current.name === "graph" && ++graphs > 1) {
      throw draft.error("BAD_FORMAT", "a second graph starts here. Save each graph in a file of its own");
    }
    (dialect ??= dialectOf(current, draft)).open(current);
  });
  parser.on("closetag", () => {
    draft.line = current!.line;
    dialect!.close(current!);
    current = current!.parent;
    depth--;
  });
  const addText = (content: string): void => {
    // The blanks between a million nodes would otherwise pile up in the element around them.
    if (current && !["graph", "nodes", "edges"].includes(current.name)) current.text += content;
  };
  parser.on("text", addText);
  parser.on("cdata", addText);
  parser.on("processinginstruction", ({ target, body }) => {
    if (target !== PROPERTIES_INSTRUCTION) return;
    draft.line = parser.line;
    try {
      draft.builder.setProperties(parseJson(body) as Properties);
    } catch (error) {
      throw draft.error("BAD_FORMAT", `<?${target}?> must hold a JSON object. Correct it, or remove it`, error);
    }
  });
  parser.on("error", (error) => {
    draft.line = parser.line;
    throw draft.error("BAD_FORMAT", `this is not well-formed XML: ${error.message.replace(/^\d+:\d+: /, "")}`, error);
  });

  for await (const piece of text) parser.write(piece);
  parser.close();
  if (graphs === 0) throw draft.error("BAD_FORMAT", "there is no <graph> element");
}
