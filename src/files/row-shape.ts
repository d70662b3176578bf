/** Makes objects that are to be given the same keys, in order, by assignment. */
export class RowShape {
  /**
   * Given more than about 16 computed keys, V8 turns an object into a slow hash table, unless it knows that layout
   * already. Keeping one object that was built by definition makes sure that it does.
   */
  private readonly example: object;
  private readonly hasProtoKey: boolean;

  constructor(readonly keys: readonly string[]) {
    this.example = {};
    for (const key of keys)
      Object.defineProperty(this.example, key, { value: "", writable: true, enumerable: true, configurable: true });
    this.hasProtoKey = keys.includes("__proto__");
  }

  /** Assigning to `__proto__` sets a property only if the object has one of its own. Copies are slow to extend. */
  create<Value>(): Record<string, Value> {
    return this.hasProtoKey ? { ...this.example } : {};
  }
}
