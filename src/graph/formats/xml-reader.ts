import { preview } from "../../errors/message.js";
import type { Properties } from "../columns.js";
import { type Id, idFromText } from "../ids.js";
import type { GraphImporter } from "./importer.js";
import { parseBoolean, parseExactNumber, parseNumber } from "./values.js";

/** An open element. Its name has no namespace prefix: the formats' versions differ in little but their namespaces. */
export interface XmlElement {
  readonly name: string;
  readonly attributes: Readonly<Partial<Record<string, string>>>;
  readonly parent: XmlElement | undefined;
  readonly line: number;
  /** The text directly inside it, complete when it closes. */
  text: string;
}

/** A property as its file declares it. */
export interface PropertyType {
  readonly name: string;
  readonly type: string;
  fallback?: unknown;
}

/** A node or an edge whose element is still open. */
interface Item {
  readonly element: XmlElement;
  readonly properties: Properties;
}

const INTEGER_TYPES = ["int", "integer", "long", "short", "byte", "biginteger"];
const FRACTION_TYPES = ["float", "double", "bigdecimal"];

/** With no prototype, so that `__proto__` is a name like any other. */
export function emptyProperties(): Properties {
  return Object.create(null) as Properties;
}

/** What GraphML and GEXF have in common: nodes that nest, edges, and properties with declared types and defaults. */
export abstract class XmlReader {
  /** The open nodes and edges, innermost last. */
  protected readonly items: Item[] = [];

  constructor(protected readonly importer: GraphImporter) {}

  abstract open(element: XmlElement): void;
  abstract close(element: XmlElement): void;

  protected openItem(element: XmlElement): Properties {
    const properties = emptyProperties();
    if (element.name === "node") {
      const outer = this.items.at(-1)?.element;
      if (outer?.name === "node") properties.parent = this.idIn(outer, "id");
      // Declared now, so that a node comes before those inside it.
      this.importer.declareVertex(this.idIn(element, "id"));
    }
    this.items.push({ element, properties });
    return properties;
  }

  /** Ends the innermost node or edge if `element` is that. */
  protected closeItem(element: XmlElement, declarations: Iterable<PropertyType>, directed: boolean | undefined): void {
    if (this.items.at(-1)?.element !== element) return;
    const { properties } = this.items.pop()!;
    for (const { name, fallback } of declarations) if (fallback !== undefined) properties[name] ??= fallback;
    if (element.name === "node") {
      this.importer.builder.addVertex(this.idIn(element, "id"), properties);
      return;
    }
    const id = element.attributes.id === undefined ? undefined : idFromText(element.attributes.id);
    this.importer.declareEdge(this.idIn(element, "source"), this.idIn(element, "target"), properties, directed, id);
  }

  /** Adds to a list that is a property of the innermost node or edge. */
  protected append(key: string, value: unknown): void {
    const properties = this.items.at(-1)?.properties;
    if (!properties) return;
    const earlier = properties[key];
    if (Array.isArray(earlier)) earlier.push(value);
    else properties[key] = [value];
  }

  protected required({ name, attributes }: XmlElement, attribute: string): string {
    const value = attributes[attribute];
    if (value === undefined) throw this.importer.error("BAD_FORMAT", `<${name}> needs the attribute "${attribute}"`);
    return value;
  }

  /** The meaning of an attribute that takes one of a few words, or `undefined` if it is absent. */
  protected choice<T>({ attributes }: XmlElement, attribute: string, meanings: ReadonlyMap<string, T>): T | undefined {
    const word = attributes[attribute];
    const meaning = word === undefined ? undefined : meanings.get(word.toLowerCase());
    if (word === undefined || meaning !== undefined) return meaning;
    throw this.importer.error(
      "BAD_VALUE",
      `${attribute} must be ${[...meanings.keys()].join(" or ")}, but is ${preview(word)}`,
    );
  }

  /** Reads a value of a declared type. An empty number or boolean is not set, and an unknown type is text. */
  protected typed({ name, type }: PropertyType, text: string): unknown {
    const parse = parserOf(type);
    if (!parse) return text;
    const trimmed = text.trim();
    const value = parse(trimmed);
    if (value !== undefined || trimmed === "") return value;
    throw this.importer.error("BAD_VALUE", `${name} is declared as ${type}, but is ${preview(text)}`);
  }

  private idIn(element: XmlElement, attribute: string): Id {
    return idFromText(this.required(element, attribute));
  }
}

function parserOf(type: string): ((text: string) => unknown) | undefined {
  if (FRACTION_TYPES.includes(type)) return parseNumber;
  if (INTEGER_TYPES.includes(type)) return parseExactNumber;
  if (type === "boolean") return (text) => (text === "1" ? true : text === "0" ? false : parseBoolean(text));
  return undefined;
}
