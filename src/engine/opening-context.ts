import type { CollectorContext } from "../flow/collector.js";
import type { CollectorLog } from "./durable/collector-log.js";

/** What a join tells a collector that it opens. All members are own properties, since a wrapper may spread them. */
export class OpeningContext implements CollectorContext {
  /**
   * `id` is a hash that most collectors never need, so it is a getter. One getter serves all: V8 keeps the getter of an
   * object literal in the old generation, where it would keep each finished join alive until a full collection.
   */
  static readonly #lazyId: PropertyDescriptor = {
    enumerable: true,
    get(this: OpeningContext): string {
      return `${this.#join.family}-${this.#role}`;
    },
  };

  declare readonly id: string;
  readonly durable: boolean;
  readonly checkpoint: unknown;
  readonly finishing: boolean;
  readonly registerWorkingFile: CollectorContext["registerWorkingFile"];
  readonly #join: { readonly family: string };
  readonly #role: string;

  constructor(join: { readonly family: string }, role: string, log: CollectorLog | undefined) {
    this.#join = join;
    this.#role = role;
    this.durable = log !== undefined;
    this.checkpoint = log?.storedCheckpoint();
    this.finishing = log?.finishing ?? false;
    this.registerWorkingFile = log && ((path) => log.registerWorkingFile(path));
    Object.defineProperty(this, "id", OpeningContext.#lazyId);
  }
}
