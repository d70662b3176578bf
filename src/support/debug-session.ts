/** What only a debugger can see of a value, read through an inspector session in this thread. */
import type { Runtime, Session } from "node:inspector";
import { runInThisContext } from "node:vm";

export type AnyFunction = (...args: never[]) => unknown;

/** One level of the variables that a function can see. */
export interface Scope {
  /** `Module`, `Script`, `Block`, `Closure (name)` and so on. */
  readonly description: string;
  /** A snapshot. It holds only variables that some function refers to. */
  readonly object: Record<string, unknown>;
}

interface Properties {
  readonly internalProperties?: Runtime.InternalPropertyDescriptor[];
  readonly privateProperties?: { name: string; value?: Runtime.RemoteObject; get?: Runtime.RemoteObject }[];
}

const BRIDGE = "millrace.inspector";
const scriptUrls = new Map<string, string>();
const functionUrls = new WeakMap<AnyFunction, string | undefined>();

/** Keeps every object that it has looked at alive, until it is closed. */
export class DebugSession {
  /** The protocol names objects by id. Values pass to and from it through this slot. */
  private readonly bridge: { value?: unknown } = {};
  private readonly bridgeId: string | undefined;
  private readonly session: Session;

  /** Throws if Node was built without an inspector, or may not use it. */
  constructor() {
    this.session = new (process.getBuiltinModule("node:inspector").Session)();
    this.session.connect();
    const global = runInThisContext("globalThis") as object;
    Reflect.set(global, BRIDGE, this.bridge);
    this.bridgeId = this.evaluate("Runtime.evaluate", { expression: `globalThis["${BRIDGE}"]` }).objectId;
    Reflect.deleteProperty(global, BRIDGE);
  }

  close(): void {
    this.session.disconnect();
  }

  /** Where a function was written: `""` for generated code, and `undefined` for a native or bound function. */
  urlOf(fn: AnyFunction): string | undefined {
    if (functionUrls.has(fn)) return functionUrls.get(fn);
    const location = this.internal(fn, "FunctionLocation")?.value as { scriptId: string } | undefined;
    if (location && !scriptUrls.has(location.scriptId)) this.listScripts();
    const url = location && (scriptUrls.get(location.scriptId) ?? "");
    functionUrls.set(fn, url);
    return url;
  }

  /** Innermost first, without the global object. */
  scopesOf(fn: AnyFunction): Scope[] {
    const scopes = Array.from((this.slotOf(fn, "Scopes") ?? []) as ArrayLike<Scope>);
    return scopes.filter(({ description }) => description !== "Global");
  }

  /** An internal slot, such as `BoundThis` or `PromiseState`. */
  slotOf(object: object, name: string): unknown {
    return this.local(this.internal(object, name));
  }

  /** Private fields, getters and methods, by their names with the `#`. */
  privatesOf(object: object): Map<string, PropertyDescriptor> {
    const members = new Map<string, PropertyDescriptor>();
    for (const { name, value, get } of this.properties(object).privateProperties ?? []) {
      members.set(name, get ? { get: this.local(get) as () => unknown } : { value: this.local(value) });
    }
    const methods = (this.slotOf(object, "PrivateMethods") ?? []) as ArrayLike<{ name: string; value: unknown }>;
    for (const { name, value } of Array.from(methods)) members.set(name, { value });
    return members;
  }

  /** The debugger announces every script as it starts. It slows code down, so it is stopped at once. */
  private listScripts(): void {
    this.session.on("Debugger.scriptParsed", ({ params }) => scriptUrls.set(params.scriptId, params.url));
    this.post("Debugger.enable");
    this.post("Debugger.disable");
    this.session.removeAllListeners();
  }

  private internal(object: object, name: string): Runtime.RemoteObject | undefined {
    return this.properties(object).internalProperties?.find((slot) => slot.name === `[[${name}]]`)?.value;
  }

  private properties(object: object): Properties {
    this.bridge.value = object;
    const { objectId } = this.onBridge("function () { return this.value }");
    return this.post("Runtime.getProperties", { objectId, ownProperties: true, nonIndexedPropertiesOnly: true });
  }

  private local(remote: Runtime.RemoteObject | undefined): unknown {
    if (!remote) return undefined;
    const { objectId, unserializableValue } = remote;
    const argument = {
      objectId,
      unserializableValue,
      value: unserializableValue ? undefined : (remote.value as unknown),
    };
    this.onBridge("function (value) { this.value = value }", argument);
    return this.bridge.value;
  }

  private onBridge(functionDeclaration: string, ...args: Runtime.CallArgument[]): Runtime.RemoteObject {
    return this.evaluate("Runtime.callFunctionOn", { objectId: this.bridgeId, functionDeclaration, arguments: args });
  }

  private evaluate(method: string, params: object): Runtime.RemoteObject {
    return this.post<{ result: Runtime.RemoteObject }>(method, params).result;
  }

  /** A session in the same thread answers before `post` returns. */
  private post<Result>(method: string, params: object = {}): Result {
    let answer: [Error | null, unknown] | undefined;
    this.session.post(method, params, (error, result) => (answer = [error, result]));
    if (answer![0]) throw answer![0];
    return answer![1] as Result;
  }
}
