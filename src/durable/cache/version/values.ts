/** Describes values, so that two have the same description only if code would do the same with them. */
import { fileURLToPath } from "node:url";
import { types } from "node:util";
import { digest } from "../../../support/digest.js";
import { orUndefined } from "../../../support/or-undefined.js";
import { textOf } from "./code.js";
import { ANY, type Mutations, type Findings } from "./findings.js";
import type { AnyFunction } from "../../../support/debug-session.js";
import { classOf, isNamespace, isObject, ownMembers, prototypesOf, type Members, type Objects } from "./objects.js";
import { isConnection, isState, stateNamesOf, zodDefinition, type StateNames } from "./packages.js";
import { contentOf, unknowable } from "./runtime.js";

/** How the code reaches a value. */
export interface Access {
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
export type AddFunction = (fn: AnyFunction, access: Access, receiver?: Receiver) => void;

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
    private readonly changes: Mutations,
    private readonly addFunction: AddFunction,
    /** False to pass over packages' objects, when only the user's own data is of interest. */
    private readonly entersPackages: boolean,
  ) {}

  describe(value: unknown, access: Access): string {
    if (typeof value === "string") {
      this.findings.noteText(value);
      return shorten(JSON.stringify(value));
    }
    if (!isObject(value)) return Object.is(value, -0) ? "-0" : `${typeof value} ${String(value)}`;
    if (typeof value === "function" && !types.isProxy(value)) {
      this.addFunction(value as AnyFunction, access);
      return functionLabel(value);
    }
    if (value === console) return "console";
    const reason = unknowable(value);
    if (reason) return this.refuse(access, `${reason} (${access.name})`);
    if (this.changes.has(value, ANY)) return this.refuse(access, `changes ${access.name}`);
    if (!access.state && this.objects.isFromPackage(value)) return this.addSettings(value, access.name);
    const described = access.state ? this.described.package : this.described.user;
    let description = described.get(value);
    if (description !== undefined) return description;
    described.set(value, `cycle ${this.depth++}`);
    description = shorten(this.object(value, access));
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
  fields(object: object, members: Members, access: Access, isInstance = false): string {
    const fields = [];
    for (const [key, member] of members) {
      const name = String(key);
      const value: unknown = member.value;
      if (access.state && isState(name, value, access.state)) continue;
      // A client's `socket` is null or a connection, as it happens.
      if (isInstance && (EMITTER_FIELD.test(name) || (access.state && (value ?? undefined) === undefined))) continue;
      if (this.changes.has(object, key)) {
        const isUnreadCounter = isInstance && typeof value === "number" && !this.changes.properties.has(name);
        if (!isUnreadCounter) this.refuse(access, `changes ${access.name}.${name}`);
        continue;
      }
      const description = this.member(object, name, member, access);
      if (description === NOTHING) continue;
      if (access.state && isInstance && this.depth === 1) this.findings.add(description, `${access.name}.${name}`);
      fields.push(`${JSON.stringify(name)}:${description}`);
    }
    return `{${fields.join()}}`;
  }

  private member(object: object, name: string, member: PropertyDescriptor, access: Access): string {
    const code: unknown = "value" in member ? member.value : (Reflect.get(member, "get") ?? Reflect.get(member, "set"));
    if (typeof code !== "function" || types.isProxy(code)) return this.describe(code, access);
    const isUsers = this.objects.originOfFunction(code as AnyFunction) === "user";
    this.addFunction(code as AnyFunction, access, isUsers ? { object, name: access.name, ifCalled: name } : undefined);
    return "value" in member ? functionLabel(code) : "getter";
  }

  private refuse(access: Access, problem: string): string {
    if (!access.state) this.findings.problems.add(problem);
    return NOTHING;
  }

  private list(values: readonly unknown[], access: Access): string {
    const counted = access.state ? values.filter((value) => !isConnection(value)) : values;
    return `[${counted.map((value) => this.describe(value, access)).join()}]`;
  }

  private object(object: object, access: Access): string {
    const { session } = this.objects;
    if (types.isProxy(object)) {
      return `proxy${this.list([session.slotOf(object, "Target"), session.slotOf(object, "Handler")], access)}`;
    }
    if (isNamespace(object)) {
      const names = Object.keys(object).sort();
      const exported = new Map(names.map((key) => [key, { value: Reflect.get(object, key) as unknown }]));
      return this.fields(object, exported, access);
    }
    if (Array.isArray(object) && Object.getPrototypeOf(object) === Array.prototype) return this.list(object, access);
    const schema = zodDefinition(object);
    if (schema) return `schema${this.list(schema, access)}`;
    const prototypes = prototypesOf(object);
    if (prototypes.length > 0) return this.instance(object, prototypes, access);
    const members = ownMembers(object);
    // How a resource is closed decides no result.
    if ([...members.keys()].map(String).join() === "name,open,close") members.delete("close");
    const state = access.state && [...access.state, stateNamesOf(object)];
    return this.fields(object, members, { ...access, state });
  }

  private instance(object: object, prototypes: readonly object[], access: Access): string {
    const { objects } = this;
    const written = prototypes.filter((prototype) => objects.originOfPrototype(prototype) !== "runtime");
    const builtIn = prototypes.find((prototype) => !written.includes(prototype));
    const content = builtIn ? this.content(object, classOf(builtIn)?.name ?? "iterator", access) : NOTHING;
    if (written.length === 0) return content;

    const inner = access.state ? { ...access, state: written.map(stateNamesOf) } : access;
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

  private content(object: object, className: string, access: Access): string {
    const { session } = this.objects;
    if (object instanceof URL && object.href.startsWith("file:///")) this.findings.noteText(fileURLToPath(object));
    const isSettled = !access.state && types.isPromise(object) && session.slotOf(object, "PromiseState") !== "pending";
    const content = isSettled ? [session.slotOf(object, "PromiseResult")] : contentOf(object, className);
    if (!content) return this.refuse(access, `uses ${access.name}, whose content cannot be read (${className})`);
    return access.state && content.length === 0 ? NOTHING : `${className}${this.list(content, access)}`;
  }

  /** For older runtimes, compilers turn each private field into a `WeakMap` beside the class. */
  private *compiledPrivates(object: object, prototypes: readonly object[]): Generator<[string, PropertyDescriptor]> {
    for (const Class of prototypes.map(classOf)) {
      if (!Class || !/__classPrivateField|__privateAdd/.test(textOf(Class))) continue;
      for (const scope of this.objects.session.scopesOf(Class)) {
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
  return orUndefined((): unknown => Reflect.get(variables, name));
}

/** Code that is handed a function may use its name, as a list of tools does. */
export function functionLabel(fn: object): string {
  return `function ${String(Object.getOwnPropertyDescriptor(fn, "name")?.value)}`;
}

function shorten(description: string): string {
  return description.length > LONGEST_UNHASHED ? `#${digest(description)}` : description;
}
