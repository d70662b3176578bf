/** Where encoded bytes go: to a thread of this process, which can share memory, or to a disk or another machine. */
export type CodecMode = "thread" | "stored";

/** Teaches the codec one more type. Give `Class`, or `test` where `instanceof` will not do. */
export interface CodecType<Value extends object, Data> {
  /** Written into the bytes, so it must never change. */
  readonly name: string;
  readonly Class?: { readonly prototype: Value };
  test?(value: object): boolean;
  /** Anything that the codec takes. Throw to refuse the value. */
  toData(value: Value, mode: CodecMode): Data;
  fromData(data: Data): Value;
}

type AnyType = CodecType<object, unknown>;

const types = new Map<string, AnyType>();

/** Call this when the module that defines the type loads: both the sender and the receiver need it. */
export function registerType<Value extends object, Data>(type: CodecType<Value, Data>): void {
  types.set(type.name, type);
}

export function typeNamed(name: string): AnyType | undefined {
  return types.get(name);
}

export function typeOf(value: object): AnyType | undefined {
  for (const type of types.values()) {
    if (type.test?.(value) ?? Object.prototype.isPrototypeOf.call(type.Class?.prototype, value)) return type;
  }
  return undefined;
}
