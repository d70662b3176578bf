import { SaxesParser } from "saxes";
import { parseJson } from "../../text/json-exact.js";
import type { Properties } from "../columns.js";
import type { GraphImporter, Text } from "./importer.js";
import { GexfReader } from "./read-gexf.js";
import { GraphmlReader } from "./read-graphml.js";
import { MAX_DEPTH, PROPERTIES_INSTRUCTION } from "./values.js";
import type { XmlReader, XmlElement } from "./xml-reader.js";

function readerFor({ name }: XmlElement, importer: GraphImporter): XmlReader {
  if (name === "graphml") return new GraphmlReader(importer);
  if (name === "gexf") return new GexfReader(importer);
  throw importer.error("BAD_FORMAT", `the root element is <${name}>, not <graphml> or <gexf>`);
}

/** Reads GraphML or GEXF, whichever the root element says. The parser expands and fetches no entity of a DTD. */
export async function readXml(text: Text, importer: GraphImporter): Promise<void> {
  const parser = new SaxesParser();
  let reader: XmlReader | undefined;
  let current: XmlElement | undefined;
  let depth = 0;
  let graphs = 0;

  parser.on("opentag", ({ name, attributes }) => {
    const line = (importer.line = parser.line);
    current = { name: name.slice(name.indexOf(":") + 1), attributes, parent: current, line, text: "" };
    if (++depth > MAX_DEPTH) throw importer.error("BAD_FORMAT", `elements are nested over ${MAX_DEPTH} deep`);
    if (depth === 2 && current.name === "graph" && ++graphs > 1) {
      throw importer.error("BAD_FORMAT", "a second graph starts here. Save each graph in a file of its own");
    }
    (reader ??= readerFor(current, importer)).open(current);
  });
  parser.on("closetag", () => {
    importer.line = current!.line;
    reader!.close(current!);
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
    importer.line = parser.line;
    try {
      importer.builder.setProperties(parseJson(body) as Properties);
    } catch (error) {
      throw importer.error("BAD_FORMAT", `<?${target}?> must hold a JSON object. Correct it, or remove it`, error);
    }
  });
  parser.on("error", (error) => {
    importer.line = parser.line;
    throw importer.error(
      "BAD_FORMAT",
      `this is not well-formed XML: ${error.message.replace(/^\d+:\d+: /, "")}`,
      error,
    );
  });

  for await (const piece of text) parser.write(piece);
  parser.close();
  if (graphs === 0) throw importer.error("BAD_FORMAT", "there is no <graph> element");
}
