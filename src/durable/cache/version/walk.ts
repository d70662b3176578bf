/** Walks from a function to all that it depends on. */
import { isBuiltin } from "node:module";
import { types } from "node:util";
import { digest } from "../../../support/digest.js";
import { codeOf, textOf, type Code, type ParamsUse, type Reference } from "./code.js";
import { Mutations, Findings } from "./findings.js";
import type { AnyFunction, DebugSession, Scope } from "../../../support/debug-session.js";
import { classOf, isObject, Objects, ownMembers, prototypesOf } from "./objects.js";
import { factoryScopes } from "./packages.js";
import { Paths } from "./paths.js";
import { unknowable, unknowableByName, unknowableImport } from "./runtime.js";
import { readVariable, Values, type Access, type Receiver } from "./values.js";

/** The name of the step's own function. */
export const STEP = "the step";

const INTRINSIC = /^(?:length|name|prototype|arguments|caller)$/;

interface Visit {
  readonly fn: AnyFunction;
  readonly access: Access;
  readonly receiver: Receiver | undefined;
}

/** Values by their names. */
export type Roots = readonly (readonly [name: string, value: unknown])[];

/** What the values depend on, without the state that their code changes. */
export function findDependencies(session: DebugSession, roots: Roots, entersPackages: boolean): Findings {
  const objects = new Objects(session);
  const first = new Walk(objects, new Mutations(), entersPackages).from(roots);
  if (first.changes.isEmpty) return first;
  const second = new Walk(objects, first.changes, entersPackages).from(roots);
  for (const problem of first.problems) second.problems.add(problem);
  return second;
}

class Walk {
  private readonly findings = new Findings();
  private readonly values: Values;
  private readonly paths: Paths;
  /** Functions are queued and count by their place in the queue, which ends cycles. */
  private readonly queue: Visit[] = [];
  private readonly positions = new Map<AnyFunction, Map<unknown, number>>();
  private readonly scopes = new Map<AnyFunction, Scope[]>();

  constructor(
    private readonly objects: Objects,
    private readonly changes: Mutations,
    entersPackages: boolean,
  ) {
    const addFunction = this.addFunction.bind(this);
    this.values = new Values(objects, this.findings, changes, addFunction, entersPackages);
    this.paths = new Paths(objects, this.findings, changes, this.values, addFunction);
  }

  from(roots: Roots): Findings {
    for (const [name, value] of roots) {
      if (name === STEP) this.addFunction(value as AnyFunction, { name });
      else this.findings.add(`${name} ${this.values.describe(value, { name })}`, name);
    }
    for (const visit of this.queue) {
      const origin = this.objects.originOfFunction(visit.fn);
      if (origin === "user") this.visitUsers(visit);
      else if (origin === "package") this.visitPackages(visit);
      else this.visitRuntimes(visit);
    }
    return this.findings;
  }

  private addFunction(fn: AnyFunction, access: Access, receiver?: Receiver): void {
    const { objects, findings } = this;
    if (types.isProxy(fn)) return findings.add(this.values.describe(fn, access));
    const reason = unknowable(fn) ?? (objects.isMillrace(fn) ? unknowableByName(fn.name) : undefined);
    if (reason && !access.state) findings.problems.add(`${reason} (${access.name})`);
    const isUsers = objects.originOfFunction(fn) === "user";
    if (isUsers && !codeOf(fn)?.references.some(({ name }) => name === "this")) receiver = undefined;
    const positions = this.positions.get(fn) ?? new Map<unknown, number>();
    this.positions.set(fn, positions);
    const key = receiver?.object;
    if (!positions.has(key)) positions.set(key, this.queue.push({ fn, access, receiver }));
    findings.add(`function ${positions.get(key)}`);
  }

  private visitUsers(visit: Visit): void {
    const { findings } = this;
    const { fn } = visit;
    const access = { name: visit.access.name };
    const code = codeOf(fn);
    findings.add(code?.shape ?? digest(textOf(fn)), `the code of ${access.name}`);
    if (!code) return void findings.problems.add(`uses syntax that cannot be parsed (${access.name})`);
    for (const name of code.properties) findings.changes.properties.add(name);
    for (const name of code.imports) {
      const reason = unknowableImport(name);
      if (reason) findings.problems.add(`${reason} (${name ?? "import"})`);
      else findings.usesPackage ||= !isBuiltin(name!);
    }
    for (const text of code.strings) findings.noteText(text);
    const scopes = this.scopesOf(fn);
    for (const reference of code.references) {
      findings.add("reference");
      if (reference.name === "this") this.addThis(reference, code, visit);
      else this.addVariable(reference, fn, scopes, undefined);
    }
    for (const use of code.params) findings.params.push(...(this.pathsReadBy(use, scopes) ?? [use.path]));

    // Static fields, a base class, and methods that were added outside the text.
    const statics = [...this.objects.membersOf(fn)].filter(([key]) => !INTRINSIC.test(String(key)));
    const added = isObject(fn.prototype) ? [...ownMembers(fn.prototype)] : [];
    const isInText = ({ value, ...accessors }: PropertyDescriptor): boolean =>
      [value, ...Object.values(accessors)].some(
        (it) => typeof it === "function" && textOf(fn).includes(textOf(it as object)),
      );
    const members = new Map([...statics, ...added].filter(([, member]) => !isInText(member)));
    if (members.size > 0) findings.add(this.values.fields(fn, members, access), access.name, true);
    const base: unknown = Object.getPrototypeOf(fn);
    if (typeof base === "function" && base !== Function.prototype)
      this.addFunction(base as AnyFunction, { name: base.name });
  }

  /** It counts by its own text, and by what it was made from. What its package's modules hold is not followed. */
  private visitPackages({ fn, access: { name }, receiver }: Visit): void {
    const { findings, objects } = this;
    // A test's mock keeps a list of its calls.
    const mock = fn as { _isMockFunction?: boolean; getMockImplementation?: () => unknown };
    if (mock._isMockFunction) return findings.add(this.values.describe(mock.getMockImplementation?.(), { name }));
    findings.add(digest(textOf(fn)), `the code of ${name}`);
    findings.usesPackage ||= !objects.isMillrace(fn);
    if (receiver) this.values.addSettings(receiver.object, receiver.name);
    const settings = [...ownMembers(fn)].filter(
      ([, it]) => it.enumerable && "value" in it && typeof it.value !== "function",
    );
    if (settings.length > 0) findings.add(this.values.fields(fn, new Map(settings), { name, state: [] }), name);
    const scopes = factoryScopes(this.scopesOf(fn));
    const code = scopes.length > 0 ? codeOf(fn) : undefined;
    for (const reference of code?.references ?? []) this.addVariable(reference, fn, scopes, name);
    // A web client hands the run's input to the function that makes its options.
    if (!objects.isMillrace(fn)) return;
    for (const use of code?.params ?? []) findings.params.push(...(this.pathsReadBy(use, scopes) ?? []));
  }

  private visitRuntimes({ fn, access, receiver }: Visit): void {
    const { findings, values } = this;
    const { session } = this.objects;
    const isNative = session.urlOf(fn) === undefined;
    const target = isNative ? (session.slotOf(fn, "TargetFunction") as AnyFunction | undefined) : undefined;
    if (target) {
      const object = session.slotOf(fn, "BoundThis");
      const isIdle = object === undefined || object === null || object === globalThis || object === console;
      this.addFunction(target, access, isIdle ? undefined : { object, name: access.name });
      const bound = Array.from(session.slotOf(fn, "BoundArgs") as ArrayLike<unknown>);
      return findings.add(values.describe(bound, access), `the bound arguments of ${access.name}`, !access.state);
    }
    findings.add(fn.name, `the code of ${access.name}`);
    // What it wraps, if it was made by `promisify` or the like.
    const wrapped = factoryScopes(this.scopesOf(fn)).flatMap(({ object }) =>
      Object.keys(object)
        .sort()
        .map((name) => readVariable(object, name)),
    );
    for (const value of wrapped)
      if (typeof value === "function" && value !== fn) this.addFunction(value as AnyFunction, access);
    if (!receiver) return;
    const { object, name } = receiver;
    findings.add(values.describe(object, { ...access, name }), name, !access.state);
  }

  private addThis({ uses }: Reference, code: Code, { fn, receiver, access }: Visit): void {
    // The inspector does not show an arrow function's `this`. One in a field of an instance has that instance.
    const classes = isObject(receiver?.object) ? prototypesOf(receiver.object).map(classOf) : [];
    const isField = classes.some((Class) => Class && textOf(Class).includes(textOf(fn)));
    if (code.isArrow && !isField) {
      this.findings.problems.add(`uses the \`this\` of the code around it (${access.name}); bind a method instead`);
    } else if (receiver) {
      for (const use of uses) this.paths.add(receiver.object, { name: receiver.name }, use, receiver);
    }
  }

  /** `owner` is given for a package's function, and names it. */
  private addVariable({ name, uses }: Reference, fn: AnyFunction, scopes: readonly Scope[], owner?: string): void {
    const { findings, paths } = this;
    const url = this.objects.session.urlOf(fn)!;
    const scope = scopes.find(({ object }) => name in object);
    if (!scope && owner !== undefined) return;
    if (name === "import.meta")
      return findings.add(
        `${url.replace(/^file:\/\/|\?.*/g, "")} ${uses.map(({ path }) => path.join()).join(" ")}`,
        name,
      );
    if (!scope && name === "eval") findings.problems.add("uses eval");
    const value = scope && readVariable(scope.object, name);
    const variable = `${url} ${scope?.description} ${name}`;
    // A package that tidies up an argument, as in `model ??= "small"`, has still been given it.
    const isArgument =
      owner !== undefined &&
      (typeof value === "string" ||
        (typeof value === "function" && this.objects.originOfFunction(value as AnyFunction) === "user"));
    for (const use of uses) {
      if (use.action === "assign" && use.path.length === 0) {
        findings.changes.variables.add(variable);
        if (owner === undefined) findings.problems.add(`assigns the outer variable ${name}`);
      } else if (isArgument || !this.changes.variables.has(variable)) {
        if (scope) paths.add(value, owner === undefined ? { name } : { name: owner, state: [] }, use);
        else paths.add(globalThis, { name: "" }, { ...use, path: [name, ...use.path] });
      }
    }
  }

  /** If a part of `params()` is handed to a function of the user's, what that reads of it. */
  private pathsReadBy({ path, passedTo }: ParamsUse, scopes: readonly Scope[]): (readonly string[])[] | undefined {
    const scope = passedTo && scopes.find(({ object }) => passedTo.name in object);
    if (!scope) return undefined;
    const { value } = this.paths.follow(readVariable(scope.object, passedTo.name), passedTo.name, passedTo.path);
    if (typeof value !== "function") return undefined;
    const isUsers = this.objects.originOfFunction(value as AnyFunction) === "user";
    const read = (isUsers ? codeOf(value)?.pathsOfArgument(passedTo.position) : undefined) ?? [[]];
    return read.map((rest) => [...path, ...rest]);
  }

  private scopesOf(fn: AnyFunction): Scope[] {
    if (!this.scopes.has(fn)) this.scopes.set(fn, this.objects.session.scopesOf(fn));
    return this.scopes.get(fn)!;
  }
}
