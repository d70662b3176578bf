import { packPlain, unpackPlain } from "../../codec/codec.js";

type Change = [site: number, key: string, value: Uint8Array];

/** What a change takes besides its key and value, roughly. */
const OVERHEAD_BYTES = 8;
/** The log is folded into the table at this size, which also bounds the states in memory. */
const MAX_LOGGED_BYTES = 256 * 1024;

interface Storage {
  append(sequence: number, segment: Uint8Array): void;
  clear(): void;
  /** Puts a state in the table. */
  put(...change: Change): void;
}

/**
 * The latest states, as a log with one segment to a commit. Put in their table one by one, scattered keys would each
 * cost a page of the write-ahead log. Many at once, and in order, they share pages.
 */
export class StateLog {
  private readonly latest = new Map<string, Change>();
  private readonly unwritten = new Map<string, Change>();
  private loggedBytes = 0;
  private next = 0;

  constructor(
    stored: Iterable<Uint8Array>,
    private readonly storage: Storage,
  ) {
    for (const segment of stored) {
      for (const change of unpackPlain(segment) as Change[]) this.latest.set(nameOf(change[0], change[1]), change);
      this.loggedBytes += segment.length;
      this.next++;
    }
  }

  /** `undefined` if the table has the last word. */
  get(site: number, key: string): Uint8Array | undefined {
    return this.latest.get(nameOf(site, key))?.[2];
  }

  set(...change: Change): void {
    const name = nameOf(change[0], change[1]);
    this.latest.set(name, change);
    this.unwritten.set(name, change);
  }

  /** Called just before a commit. */
  flush(): void {
    if (this.unwritten.size === 0) return;
    const changes = [...this.unwritten.values()];
    this.unwritten.clear();
    for (const [, key, value] of changes) this.loggedBytes += OVERHEAD_BYTES + key.length + value.length;
    if (this.loggedBytes <= MAX_LOGGED_BYTES) return this.storage.append(this.next++, packPlain(changes));
    for (const name of [...this.latest.keys()].sort()) this.storage.put(...this.latest.get(name)!);
    this.clear();
  }

  clear(): void {
    this.storage.clear();
    this.latest.clear();
    this.unwritten.clear();
    this.loggedBytes = this.next = 0;
  }
}

function nameOf(site: number, key: string): string {
  return `${site} ${key}`;
}
