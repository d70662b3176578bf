/** Follows a use such as `config.model` or `client.ask(…)` to the little that it depends on. */
import { types } from "node:util";
import { textOf } from "./code.js";
import { ANY, type Mutations, type Findings } from "./findings.js";
import type { AnyFunction } from "../../../support/debug-session.js";
import { isNamespace, isObject, type Objects } from "./objects.js";
import { isMutator, isStandardGlobal, unknowable } from "./runtime.js";
import type { Use } from "./uses.js";
import { functionLabel, readVariable, type AddFunction, type Access, type Receiver, type Values } from "./values.js";

/** How far a path leads without running anyone's code. */
interface End {
  readonly value: unknown;
  readonly name: string;
  /** The properties that are left. */
  readonly rest: readonly string[];
  /** The object that `value` is a property of. */
  readonly holder?: Receiver;
  readonly isInherited?: boolean;
  /** The first object on the way that a package looks after, such as the client in `client.chat.completions`. */
  readonly client?: Receiver;
  /** Whether the code changes a property on the way. */
  readonly isChanged?: boolean;
}

/** The names that Vitest and esbuild give to an imported module. */
const COMPILED_IMPORT = /^(?:__vi(?:te_ssr)?_import_\d+__|import_\w+)$/;
const LOGGING = /^(?:log|trace|debug|info|warn|error|fatal)$/;

export class Paths {
  constructor(
    private readonly objects: Objects,
    private readonly findings: Findings,
    private readonly changes: Mutations,
    private readonly values: Values,
    private readonly addFunction: AddFunction,
  ) {}

  /** Makes a use of `root` count. `self` is given if the root is the `this` of a method. */
  add(root: unknown, access: Access, use: Use, self?: Receiver): void {
    const { findings } = this;
    if (this.addChange(root, access, use, self)) return;
    const end = this.follow(root, access.name, use.path);
    const { value, name, rest, client } = end;
    if (end.isChanged && !access.state) findings.problems.add(`changes ${name}`);
    if (end.isChanged || this.isLogging(end, use)) return;
    if (isObject(value) && client) {
      findings.add([name.slice(client.name.length), ...rest].join("."));
      this.values.addSettings(client.object, client.name);
      // An object's own functions are among its settings, or are methods that it has bound on first use.
      const isMethod = typeof value === "function" && end.isInherited;
      if (isMethod) this.addFunction(value as AnyFunction, { name, state: [] });
      return;
    }
    findings.add(rest.join("."));
    if (typeof value === "function" && !types.isProxy(value)) {
      const fn = value as AnyFunction;
      // Two of a library's functions may differ in nothing that is followed.
      if (!access.state && this.objects.originOfFunction(fn) !== "user") findings.add(name.split(".").at(-1)!);
      else if (use.action === "read") findings.add(functionLabel(fn), name);
      this.addFunction(fn, { ...access, name }, this.receiverOf(fn, end));
    } else {
      findings.add(this.values.describe(value, { ...access, name }), name, !access.state && !client);
    }
  }

  follow(root: unknown, rootName: string, path: readonly string[]): End {
    let end: End = { value: root, name: rootName, rest: path };
    for (const [depth, key] of path.entries()) {
      const { value: object, name } = end;
      if (!isObject(object)) break;
      const isCompiledImport = depth === 0 && COMPILED_IMPORT.test(name);
      const isModule = isCompiledImport || isNamespace(object);
      const next = { name: isCompiledImport || name === "" ? key : `${name}.${key}`, rest: path.slice(depth + 1) };
      if (this.changes.has(object, ANY)) return { ...end, isChanged: true };
      if (this.changes.has(object, key)) return { ...end, ...next, isChanged: true };
      if (isModule || object === process.env || object === globalThis) {
        const isStandard = object === globalThis && isStandardGlobal(key) && !/^(?:process|global(?:This)?)$/.test(key);
        if (isStandard) return { ...next, name: path.slice(depth).join("."), value: Symbol.for(key) };
        end = { ...next, value: readVariable(object, key) };
        continue;
      }
      if (object === process) {
        // The rest, such as `stdout` and `hrtime`, are no settings.
        const isSetting = /^(?:env|argv|platform|arch|version|versions)$/.test(key);
        end = {
          ...next,
          value: isSetting ? Reflect.get(process, key) : key === "cwd" ? process.cwd() : Symbol.for(key),
        };
        continue;
      }
      if (types.isProxy(object)) break;
      const holder = { object, name };
      const client = end.client ?? (this.objects.isFromPackage(object) ? holder : undefined);
      const property = this.objects.find(object, key);
      const getter = property && (Reflect.get(property, "get") as AnyFunction | undefined);
      if (getter && this.objects.originOfFunction(getter) === "user") return { ...next, value: getter, holder, client };
      // Node's modules load their parts, such as `fs.promises`, through getters of their own.
      const isLazy = getter && Object.hasOwn(object, key) && this.objects.originOfFunction(getter) === "runtime";
      if (getter && !isLazy) return { ...end, client };
      end = {
        ...next,
        value: isLazy ? Reflect.get(object, key) : property?.value,
        holder,
        client,
        isInherited: !Object.hasOwn(object, key),
      };
    }
    return end;
  }

  /** Records what a use changes, if anything. Returns whether that is all that it does. */
  private addChange(root: unknown, access: Access, { action, path, isStatement }: Use, self?: Receiver): boolean {
    const key = path.at(-1) ?? "";
    if (action === "read" || (action === "call" && !isMutator(key))) return false;
    const target = this.follow(root, access.name, action === "mutate" ? path : path.slice(0, -1));
    const { value: object } = target;
    if (target.isChanged) return false;
    if (!isObject(object) || target.rest.length > 0) return false;
    if (action === "assign" && types.isRegExp(object)) return true;
    if (action === "call" && !this.isBuiltInMethod(object, key)) return false;
    this.findings.changes.add(object, action === "assign" ? key : ANY, self?.ifCalled);
    const name = action === "assign" ? `${target.name}.${key}` : target.name;
    // An instance may keep counts and logs of its own. They are a problem only once something reads them.
    if (!self && !access.state) this.findings.problems.add(`changes ${name}`);
    return !self || !!isStatement;
  }

  private isBuiltInMethod(object: object, key: string): boolean {
    if (types.isProxy(object) || Object.hasOwn(object, key) || "emit" in object) return false;
    const method: unknown = this.objects.find(object, key)?.value;
    return typeof method === "function" && this.objects.originOfFunction(method as AnyFunction) === "runtime";
  }

  /** A logger holds the process's id and the like, and gives nothing back. */
  private isLogging({ value }: End, { isStatement, path }: Use): boolean {
    if (!isStatement || typeof value !== "function" || !LOGGING.test(path.at(-1) ?? "")) return false;
    return this.objects.originOfFunction(value as AnyFunction) === "package";
  }

  /** Leaves out a holder that only groups functions, as the exports of a CommonJS module do. */
  private receiverOf(fn: AnyFunction, { holder, isInherited }: End): Receiver | undefined {
    const origin = this.objects.originOfFunction(fn);
    if (!holder || origin === "user") return holder;
    if (origin === "package") return /\bthis\b/.test(textOf(fn)) ? holder : undefined;
    return isInherited && !unknowable(fn) ? holder : undefined;
  }
}
