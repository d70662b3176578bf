/** Reads objects without running their code, and tells whose code they are made of. */
import { pathToFileURL } from "node:url";
import { types } from "node:util";
import { ownFile } from "../../../support/own-file.js";
import { textOf } from "./code.js";
import type { AnyFunction, DebugSession } from "../../../support/debug-session.js";

/** `runtime` is Node and JavaScript themselves. */
export type Origin = "user" | "package" | "runtime";

export type Members = Map<string | symbol, PropertyDescriptor>;

/** In a bundle that holds both Millrace and the user's code, no function is from here, so all count as the user's. */
const OWN_FOLDER = new URL(".", pathToFileURL(ownFile("index.js"))).href;

export function isObject(value: unknown): value is object {
  return typeof value === "function" || (typeof value === "object" && value !== null);
}

/** Nearest first, without those that every object or function has. */
export function prototypesOf(object: object): object[] {
  const prototype = Object.getPrototypeOf(object) as object | null;
  if (prototype === null || prototype === Object.prototype || prototype === Function.prototype) return [];
  return [prototype, ...prototypesOf(prototype)];
}

export function ownMembers(object: object): Members {
  return new Map(Reflect.ownKeys(object).map((key) => [key, Object.getOwnPropertyDescriptor(object, key)!]));
}

export function classOf(prototype: object): AnyFunction | undefined {
  const Class: unknown = Object.getOwnPropertyDescriptor(prototype, "constructor")?.value;
  return typeof Class === "function" ? (Class as AnyFunction) : undefined;
}

/** The methods, getters and setters that an object has itself. */
export function functionsOf(object: object): AnyFunction[] {
  const parts = [...ownMembers(object).values()].flatMap((member) => Object.values(member) as unknown[]);
  return parts.filter((part): part is AnyFunction => typeof part === "function");
}

/** A module's exports, or what a compiler has made to stand for them. Their getters are safe to call. */
export function isNamespace(object: object): boolean {
  if (types.isModuleNamespaceObject(object)) return true;
  if (types.isProxy(object)) return false;
  const tag: unknown = Object.getOwnPropertyDescriptor(object, Symbol.toStringTag)?.value;
  return tag === "Module" || Object.hasOwn(object, "__esModule");
}

export class Objects {
  private readonly prototypeOrigins = new Map<object, Origin>();
  private readonly privateClasses = new Map<object, boolean>();

  constructor(readonly session: DebugSession) {}

  isMillrace(fn: AnyFunction): boolean {
    return this.session.urlOf(fn)?.startsWith(OWN_FOLDER) ?? false;
  }

  originOfFunction(fn: AnyFunction): Origin {
    const url = this.session.urlOf(fn);
    if (url === undefined || url.startsWith("node:")) return "runtime";
    return url === "" || /[\\/]node_modules[\\/]/.test(url) || this.isMillrace(fn) ? "package" : "user";
  }

  originOfPrototype(prototype: object): Origin {
    let origin = this.prototypeOrigins.get(prototype);
    if (origin) return origin;
    const methods = functionsOf(prototype).slice(0, 3);
    const origins = methods.map((method) => this.originOfFunction(method));
    origin = origins.find((found) => found !== "runtime") ?? origins[0] ?? "user";
    this.prototypeOrigins.set(prototype, origin);
    return origin;
  }

  /** Whether a package's code looks after the object's fields. */
  isFromPackage(object: object): boolean {
    const prototypes = types.isProxy(object) ? [this.session.slotOf(object, "Handler") ?? {}] : prototypesOf(object);
    return prototypes.some((prototype) => this.originOfPrototype(prototype) === "package");
  }

  /** Its own properties, and its private members. */
  membersOf(object: object): Members {
    const members = ownMembers(object);
    const owners = typeof object === "function" ? [object] : prototypesOf(object);
    if (!owners.some((owner) => this.declaresPrivates(owner))) return members;
    return new Map([...members, ...this.session.privatesOf(object)]);
  }

  /** The property that `object[key]` would find. */
  find(object: object, key: string): PropertyDescriptor | undefined {
    if (key.startsWith("#")) return this.session.privatesOf(object).get(key);
    const prototype = Object.getPrototypeOf(object) as object | null;
    return Object.getOwnPropertyDescriptor(object, key) ?? (prototype ? this.find(prototype, key) : undefined);
  }

  /** Saves asking the inspector about each of a million rows. Node's own private fields differ between releases. */
  private declaresPrivates(owner: object): boolean {
    let declares = this.privateClasses.get(owner);
    if (declares !== undefined) return declares;
    const Class = typeof owner === "function" ? (owner as AnyFunction) : classOf(owner);
    declares = !!Class && /^class\b[^]*#/.test(textOf(Class)) && this.originOfFunction(Class) !== "runtime";
    this.privateClasses.set(owner, declares);
    return declares;
  }
}
