import { crypto } from "../../../support/digest.js";
import { mayNameFile } from "../named-files.js";

/** Stands for any property of an object. */
export const ANY = Symbol("any");

/** What the code changes. A first walk finds it, and a second leaves it out. */
export class Mutations {
  /** Variables, by script, scope and name. */
  readonly variables = new Set<string>();
  /** The name of each property that the user's code reads anywhere. */
  readonly properties = new Set<string>();
  private readonly objects = new Map<object, { key: string | typeof ANY; method: string | undefined }[]>();

  get isEmpty(): boolean {
    return this.variables.size === 0 && this.objects.size === 0;
  }

  /** With `method`, the change happens only if some code calls a method of that name. */
  add(object: object, key: string | typeof ANY, method: string | undefined): void {
    this.objects.set(object, [...(this.objects.get(object) ?? []), { key, method }]);
  }

  has(object: object, key: string | symbol): boolean {
    const changes = this.objects.get(object);
    return !!changes?.some((it) => it.key === key && (it.method === undefined || this.properties.has(it.method)));
  }
}

/** What a walk over a function's dependencies has found. */
export class Findings {
  /** Descriptions by the name under which the code knows them, to tell the user what changed. */
  readonly parts = new Map<string, Set<string>>();
  /** The parts that are the user's own data, which must stay as they are during the run. */
  readonly watched = new Map<string, Set<string>>();
  /** Why the version cannot be known, each to follow "it". */
  readonly problems = new Set<string>();
  /** The parts of `params()` that are read. */
  readonly params: (readonly string[])[] = [];
  /** Whether the code calls a package, and the text in it or its data that could name a file for that to read. */
  usesPackage = false;
  readonly fileNames = new Set<string>();
  readonly changes = new Mutations();
  private readonly hash = crypto().createHash("sha256");

  /** Makes `description` count for the version. */
  add(description: string, name?: string, isWatched = false): void {
    this.hash.update(`${description.length}:${description}`);
    if (name === undefined) return;
    for (const parts of isWatched ? [this.parts, this.watched] : [this.parts]) {
      parts.set(name, (parts.get(name) ?? new Set<string>()).add(description));
    }
  }

  noteText(text: string): void {
    if (mayNameFile(text)) this.fileNames.add(text);
  }

  /** Of all that was added, in its order. */
  digest(): string {
    return this.hash.copy().digest("hex").slice(0, 16);
  }
}
