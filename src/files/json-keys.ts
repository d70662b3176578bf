import { RowShape } from "./row-shape.js";

/** Past these, a file's keys are data, such as ids, and remembering them gains nothing. */
const MAX_KEYS = 2048;
const MAX_ALTERNATIVES = 32;
/** What JSON would escape, and the one key that an assignment does not make. */
const UNUSUAL_KEY = /["\\]|[^ -\uffff]|^__proto__$/;

/** A key that a file's objects have had, after the keys on the way to it from the root of the tree. */
export class KnownKey {
  /** The code units of the name and its closing quote. */
  readonly units: Uint16Array;
  /** The keys that have come next. */
  readonly followers: KnownKey[] = [];
  /** Stands before the first key of the objects in this key's value. */
  inner: KnownKey | undefined = undefined;
  /** Keeps V8 aware of the layout of the objects that end with this key. */
  shape: RowShape | undefined = undefined;

  constructor(readonly name = "") {
    this.units = Uint16Array.from(`${name}"`.split(""), (unit) => unit.charCodeAt(0));
  }
}

/** The orders in which keys have come in the values of one file. */
export class KeyTree {
  /** Stands for a key whose value is the whole line. */
  readonly root = new KnownKey();
  private size = 0;

  learn(value: unknown, depth: number, owner = this.root): void {
    if (typeof value !== "object" || value === null || depth === 0) return;
    if (Array.isArray(value)) return value.forEach((item) => this.learn(item, depth - 1, owner));
    let key = (owner.inner ??= new KnownKey());
    const names = Object.keys(value);
    for (const name of names) {
      const next = key.followers.find((follower) => follower.name === name) ?? this.add(key, name);
      if (!next) return;
      key = next;
      this.learn((value as Record<string, unknown>)[name], depth - 1, key);
    }
    key.shape ??= new RowShape(names);
  }

  private add({ followers }: KnownKey, name: string): KnownKey | undefined {
    if (this.size === MAX_KEYS || followers.length === MAX_ALTERNATIVES) return undefined;
    if (name.length > 256 || UNUSUAL_KEY.test(name)) return undefined;
    this.size++;
    followers.push(new KnownKey(name));
    return followers.at(-1);
  }
}
