import { preview } from "../../errors/message.js";
import type { Properties } from "../columns.js";
import { idFromText } from "../ids.js";
import { DIRECTIONS } from "./directions.js";
import { type PropertyType, XmlReader, type XmlElement } from "./xml-reader.js";

/** Attributes of nodes and edges that are kept as text. */
const TEXT_ATTRIBUTES = ["label", "kind", "start", "end", "timestamp"];
const WEIGHT: PropertyType = { name: "weight", type: "double" };
const LIST = /^list(.+)/;
/** An item in either kind of quotes, where a backslash escapes, or a bare one. */
const LIST_ITEM = /(["'])((?:\\.|(?!\1)[^\\])*)\1(?=\s*(?:,|$))|[^,\s][^,]*/gs;
const ESCAPES: Partial<Record<string, string>> = { n: "\n", r: "\r", t: "\t" };

/** Version 1.3 writes `[a, "b, c"]`, and earlier ones `a|b`. Gephi writes an empty list as `<empty>`. */
function listItems(text: string): string[] {
  if (text === "<empty>") return [];
  if (!/^\[.*\]$/s.test(text)) return text.split("|").flatMap((item) => item.trim() || []);
  return Array.from(text.slice(1, -1).matchAll(LIST_ITEM), ([item, quote, quoted]) =>
    quote ? quoted.replace(/\\([nrt"'\\])/g, (_, letter: string) => ESCAPES[letter] ?? letter) : item.trim(),
  );
}

/** GEXF 1.1 to 1.3, with Gephi's positions, sizes and colours. A hierarchy is flattened. */
export class GexfReader extends XmlReader {
  private readonly declared = { node: new Map<string, PropertyType>(), edge: new Map<string, PropertyType>() };
  private readonly defaults = { node: new Set<PropertyType>(), edge: new Set<PropertyType>() };
  /** The declaration that a `<default>` would belong to. */
  private latest: { readonly owner: "node" | "edge"; readonly declaration: PropertyType } | undefined;

  open(element: XmlElement): void {
    const { name, attributes, parent } = element;
    if (name === "attvalue") this.readValue(element);
    else if (name === "spell") this.append("spells", { ...attributes });
    else if (name === "parent") this.append("parents", idFromText(this.required(element, "for")));
    else if (name === "node" || name === "edge") {
      const properties = this.openItem(element);
      for (const key of TEXT_ATTRIBUTES) if (attributes[key] !== undefined) properties[key] = attributes[key];
      if (attributes.weight !== undefined) {
        properties.weight = this.typed(WEIGHT, attributes.weight);
        // Gephi leaves out a weight of 1, the format's default. A graph with no weight at all is left without.
        this.importer.defaultWeight = 1;
      }
      if (attributes.pid !== undefined) properties.parent = idFromText(attributes.pid);
    } else if (name === "attribute") {
      const id = this.required(element, "id");
      const declaration = { name: attributes.title ?? id, type: attributes.type?.toLowerCase() ?? "string" };
      const owner = parent?.attributes.class === "edge" ? "edge" : "node";
      this.declared[owner].set(id, declaration);
      this.latest = { owner, declaration };
    } else if (name === "graph") {
      this.importer.directed = this.choice(element, "defaultedgetype", DIRECTIONS) ?? false;
      if (attributes.name) this.importer.builder.setProperties({ name: attributes.name });
    } else if (parent === this.items.at(-1)?.element && parent)
      this.readDrawing(element, this.items.at(-1)!.properties);
  }

  close(element: XmlElement): void {
    const { name, parent, text } = element;
    if (name === "node") this.closeItem(element, this.defaults.node, undefined);
    else if (name === "edge") {
      this.closeItem(element, this.defaults.edge, this.choice(element, "type", DIRECTIONS));
    } else if (name === "default" && this.latest) {
      const { owner, declaration } = this.latest;
      declaration.fallback = this.typed(declaration, text);
      this.defaults[owner].add(declaration);
    } else if (parent?.name === "meta" && text.trim() !== "")
      this.importer.builder.setProperties({ [name.toLowerCase()]: text });
  }

  protected override typed(declaration: PropertyType, text: string): unknown {
    // Gephi writes "null" for a value that is not set. Where text is declared, it may as well be the word.
    if (text === "null" && declaration.type !== "string") return undefined;
    const type = LIST.exec(declaration.type)?.[1];
    if (type === undefined) return super.typed(declaration, text);
    return listItems(text).map((item) => this.typed({ name: declaration.name, type }, item) ?? null);
  }

  private readValue(element: XmlElement): void {
    const item = this.items.at(-1);
    if (!item) return;
    const { start, end, timestamp, id = "" } = element.attributes;
    // Version 1.0 said `id` for `for`.
    const key = element.attributes.for ?? id;
    const declaration =
      this.declared[item.element.name as "node" | "edge"].get(key) ?? (key === "weight" ? WEIGHT : undefined);
    if (!declaration) throw this.importer.error("BAD_FORMAT", `no <attribute> above declares ${preview(key)}`);
    const value = this.typed(declaration, this.required(element, "value"));
    if ((start ?? end ?? timestamp) === undefined) {
      if (value !== undefined) item.properties[declaration.name] = value;
      return;
    }
    this.append(declaration.name, timestamp === undefined ? { value, start, end } : { value, timestamp });
  }

  /** An ordinary attribute of the same name wins. */
  private readDrawing({ name, attributes }: XmlElement, properties: Properties): void {
    const number = (key: string, text = ""): number | undefined =>
      this.typed({ name: key, type: "double" }, text) as number | undefined;
    if (name === "position") for (const axis of ["x", "y", "z"]) properties[axis] ??= number(axis, attributes[axis]);
    else if (name === "size" || name === "thickness") properties[name] ??= number(name, attributes.value);
    else if (name === "shape") properties.shape ??= attributes.value;
    else if (name === "color") {
      const channels = ["r", "g", "b"].map((channel) => Math.round(number(channel, attributes[channel]) ?? 0));
      properties.color ??= attributes.hex ?? `#${Buffer.from(channels).toString("hex")}`;
    }
  }
}
