import type { CollectorContext } from "../../flow/collector.js";
import type { CollectorRecord } from "../core/recorder.js";

/** What a join tells a collector that it opens. All members are own properties, since a wrapper may spread them. */
export class OpeningContext implements CollectorContext {
  /**
   * `id` is a hash that most collectors never need, so it is a getter. One getter serves all: V8 keeps the getter of an
   * object literal in the old generation, where it would keep each finished join alive until a full collection.
   */
  static readonly #lazyId: PropertyDescriptor = {
    enumerable: true,
    get(this: OpeningContext): string {
      return `${this.#join.family}-${this.#name}`;
    },
  };

  declare readonly id: string;
  readonly durable: boolean = false;
  readonly checkpoint: unknown = undefined;
  readonly finishing: boolean = false;
  readonly #join: { readonly family: string };
  readonly #name: string;

  constructor(join: { readonly family: string }, role: string, record: CollectorRecord | undefined) {
    this.#join = join;
    this.#name = record ? role + record.idSuffix : role;
    if (record) Object.assign(this, record.context());
    Object.defineProperty(this, "id", OpeningContext.#lazyId);
  }
}
