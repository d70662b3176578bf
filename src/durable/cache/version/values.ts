/** Describes values, so that two have the same description only if code would do the same with them. */
import { fileURLToPath } from "node:url";
import { types } from "node:util";
import { digest } from "../../../support/digest.js";
import { textOf } from "./code.js";
import { ANY, type Changes, type Findings } from "./findings.js";
import type { AnyFunction } from "../../../support/inspector.js";
import { classOf, isNamespace, isObject, ownMembers, prototypesOf, type Members, type Objects } from "./objects.js";
import { isConnection, isState, stateNamesOf, zodDefinition, type StateNames } from "./packages.js";
import { contentOf, unknowable } from "./runtime.js";

/** Where a value was found. */
export interface Place {
  /** As the code would name it, or what holds it. */
  readonly name: string;
  /** Set inside a package's object or closure. There state is left out, and nothing is a reason to refuse. */
  readonly state?: readonly StateNames[];
}

/** The object that a method is called on. `ifCalled` is the name of a method that may never be. */
export interface Receiver {
  readonly object: unknown;
  readonly name: string;
  readonly ifCalled?: string;
}

/** Makes a function count. It is described apart from the value that holds it. */
export type AddFunction = (fn: AnyFunction, place: Place, receiver?: Receiver) => void;

/** The description of what does not count. */
const NOTHING = "";
const LONGEST_UNHASHED = 200;
/** What Node puts on an event emitter. */
const EMITTER_FIELD = /^(?:_events|_eventsCount|_maxListeners|domain|Symbol\((?:kCapture|shapeMode)\))$/;

export class Values {
  private readonly described = { user: new Map<object, string>(), package: new Map<object, string>() };
  private depth = 0;

  constructor(
    private readonly objects: Objects,
    private readonly findings: Findings,
    private readonly changes: Changes,
    private readonly addFunction: AddFunction,
    /** False to pass over packages' objects, when only the user's own data is of interest. */
    private readonly entersPackages: boolean,
  ) {}

  describe(value: unknown, place: Place): string {
    if (typeof value === "string") {
      this.findings.noteText(value);
      return shorten(JSON.stringify(value));
    }
    if (!isObject(value)) return Object.is(value, -0) ? "-0" : `${typeof value} ${String(value)}`;
    if (typeof value === "function" && !types.isProxy(value)) {
      this.addFunction(value as AnyFunction, place);
      return functionLabel(value);
    }
    if (value === console) return "console";
    const reason = unknowable(value);
    if (reason) return this.refuse(place, `${reason} (${place.name})`);
    if (this.changes.has(value, ANY)) return this.refuse(place, `changes ${place.name}`);
    if (!place.state && this.objects.isFromPackage(value)) return this.addSettings(value, place.name);
    const described = place.state ? this.described.package : this.described.user;
    let description = described.get(value);
    if (description !== undefined) return description;
    described.set(value, `cycle ${this.depth++}`);
    description = shorten(this.object(value, place));
    this.depth--;
    described.set(value, description);
    return description;
  }

  /** Makes the settings of a package's object count, apart from the user's data that holds it. */
  addSettings(object: unknown, name: string): string {
    if (this.entersPackages) {
      const { depth } = this;
      this.depth = 0;
      this.findings.add(this.describe(object, { name, state: [] }), name);
      this.depth = depth;
    }
    return "settings";
  }

  /** Describes properties. A getter counts by its code, and is not called. */
  fields(object: object, members: Members, place: Place, isInstance = false): string {
    const fields = [];
    for (const [key, member] of members) {
      const name = String(key);
      const value: unknown = member.value;
      if (place.state && isState(name, value, place.state)) continue;
      // A client's `socket` is null or a connection, as it happens.
      if (isInstance && (EMITTER_FIELD.test(name) || (place.state && (value ?? undefined) === undefined))) continue;
      if (this.changes.has(object, key)) {
        const isUnreadCounter = isInstance && typeof value === "number" && !this.changes.properties.has(name);
        if (!isUnreadCounter) this.refuse(place, `changes ${place.name}.${name}`);
        continue;
      }
      const description = this.member(object, name, member, place);
      if (description === NOTHING) continue;
      if (place.state && isInstance && this.depth === 1) this.findings.add(description, `${place.name}.${name}`);
      fields.push(`${JSON.stringify(name)}:${description}`);
    }
    return `{${fields.join()}}`;
  }

  private member(object: object, name: string, member: PropertyDescriptor, place: Place): string {
    const code: unknown = "value" in member ? member.value : (Reflect.get(member, "get") ?? Reflect.get(member, "set"));
    if (typeof code !== "function" || types.isProxy(code)) return this.describe(code, place);
    const isUsers = this.objects.originOfFunction(code as AnyFunction) === "user";
    this.addFunction(code as AnyFunction, place, isUsers ? { object, name: place.name, ifCalled: name } : undefined);
    return "value" in member ? functionLabel(code) : "getter";
  }

  private refuse(place: Place, problem: string): string {
    if (!place.state) this.findings.problems.add(problem);
    return NOTHING;
  }

  private list(values: readonly unknown[], place: Place): string {
    const counted = place.state ? values.filter((value) => !isConnection(value)) : values;
    return `[${counted.map((value) => this.describe(value, place)).join()}]`;
  }

  private object(object: object, place: Place): string {
    const { inspector } = this.objects;
    if (types.isProxy(object)) {
      return `proxy${this.list([inspector.slotOf(object, "Target"), inspector.slotOf(object, "Handler")], place)}`;
    }
    if (isNamespace(object)) {
      const names = Object.keys(object).sort();
      return this.fields(
        object,
        new Map(names.map((key) => [key, { value: Reflect.get(object, key) as unknown }])),
        place,
      );
    }
    if (Array.isArray(object) && Object.getPrototypeOf(object) === Array.prototype) return this.list(object, place);
    const schema = zodDefinition(object);
    if (schema) return `schema${this.list(schema, place)}`;
    const prototypes = prototypesOf(object);
    if (prototypes.length > 0) return this.instance(object, prototypes, place);
    const members = ownMembers(object);
    // How a resource is closed decides no result.
    if ([...members.keys()].map(String).join() === "name,open,close") members.delete("close");
    return this.fields(
      object,
      members,
      place.state ? { ...place, state: [...place.state, stateNamesOf(object)] } : place,
    );
  }

  private instance(object: object, prototypes: readonly object[], place: Place): string {
    const { objects } = this;
    const written = prototypes.filter((prototype) => objects.originOfPrototype(prototype) !== "runtime");
    const builtIn = prototypes.find((prototype) => !written.includes(prototype));
    const content = builtIn ? this.content(object, classOf(builtIn)?.name ?? "iterator", place) : NOTHING;
    if (written.length === 0) return content;

    const inner = place.state ? { ...place, state: written.map(stateNamesOf) } : place;
    const methods = written.map((prototype) => {
      const members = ownMembers(prototype);
      // What the constructor did is in the fields.
      members.delete("constructor");
      const isUsers = objects.originOfPrototype(prototype) === "user";
      return `${classOf(prototype)?.name}${isUsers ? this.fields(object, members, inner) : ""}`;
    });
    const members = new Map([...objects.membersOf(object), ...this.compiledPrivates(object, written)]);
    return `${methods.join()}${content}${this.fields(object, members, inner, true)}`;
  }

  private content(object: object, className: string, place: Place): string {
    const { inspector } = this.objects;
    if (object instanceof URL && object.href.startsWith("file:///")) this.findings.noteText(fileURLToPath(object));
    const isSettled = !place.state && types.isPromise(object) && inspector.slotOf(object, "PromiseState") !== "pending";
    const content = isSettled ? [inspector.slotOf(object, "PromiseResult")] : contentOf(object, className);
    if (!content) return this.refuse(place, `uses ${place.name}, whose content cannot be read (${className})`);
    return place.state && content.length === 0 ? NOTHING : `${className}${this.list(content, place)}`;
  }

  /** For older runtimes, compilers turn each private field into a `WeakMap` beside the class. */
  private *compiledPrivates(object: object, prototypes: readonly object[]): Generator<[string, PropertyDescriptor]> {
    for (const Class of prototypes.map(classOf)) {
      if (!Class || !/__classPrivateField|__privateAdd/.test(textOf(Class))) continue;
      for (const scope of this.objects.inspector.scopesOf(Class)) {
        for (const name of Reflect.ownKeys(scope.object).map(String).sort()) {
          const map = readVariable(scope.object, name);
          if (types.isWeakMap(map) && map.has(object)) yield [name, { value: map.get(object) }];
        }
      }
    }
  }
}

/** A variable whose declaration has not run yet is `undefined` on Node 20, and throws on later ones. */
export function readVariable(variables: object, name: string): unknown {
  try {
    return Reflect.get(variables, name);
  } catch {
    return undefined;
  }
}

/** Code that is handed a function may use its name, as a list of tools does. */
export function functionLabel(fn: object): string {
  return `function ${String(Object.getOwnPropertyDescriptor(fn, "name")?.value)}`;
}

function shorten(description: string): string {
  return description.length > LONGEST_UNHASHED ? `#${digest(description)}` : description;
}
