/** Works out the version of a cached step. */
import { basename } from "node:path";
import { messageOf } from "../../../errors/message.js";
import { digest } from "../../../support/digest.js";
import { cannotTell } from "../advice.js";
import { fingerprintOf } from "../named-files.js";
import type { CachedStep } from "../step-cache.js";
import { codeOf } from "./code.js";
import type { Findings } from "./findings.js";
import { DebugSession } from "../../../support/debug-session.js";
import { isObject } from "./objects.js";
import { findDependencies, STEP, type Roots } from "./walk.js";

export interface Version {
  /** The `version` option, or a hash that can be written there. */
  readonly code: string;
  /** A hash of the members of `params()` that are read. */
  readonly params: string;
  /** A short hash of each thing that went into these, by its name. */
  readonly parts: Readonly<Record<string, string>>;
  readonly readsParams: boolean;
  /** The members that are read of some other params, with their names. */
  readonly membersOf: (params: unknown) => Roots;
  /** Whether the files that an input names count with it. */
  readonly mayReadFiles?: boolean;
  /** The name of something that the version was worked out from and has changed since, if there is one. */
  readonly findChange?: () => string | undefined;
}

const SHOWN_PROBLEMS = 3;

/** Throws `INVALID_FLOW` if the step has neither a `version` nor a `key`, and the version cannot be known. */
export function versionOf(step: CachedStep): Version {
  const { address, fn } = step;
  const { key, version } = step.options;
  const roots: Roots = [[STEP, fn]];
  const named = { code: String(version), parts: { "its version": short([String(version)]) } };
  let found: Findings;
  let read: Findings;
  try {
    found = inspect(roots);
    read = inspect(membersAt(found.params.length > 0 ? step.params : undefined, found.params));
  } catch (cause) {
    const reason = `what it depends on cannot be read (${messageOf(cause)})`;
    if (version === undefined) throw cannotTell(address, reason, "Give its cache a `version`");
    // It may read any member of the run's input.
    return {
      ...named,
      params: digest(format(step.params)),
      readsParams: true,
      membersOf: (all) => membersAt(all, [[]]),
    };
  }
  const ofParams = {
    params: found.params.length > 0 ? read.digest() : "",
    readsParams: found.params.length > 0,
    membersOf: (other: unknown) => membersAt(other, found.params),
  };
  if (version !== undefined) return { ...ofParams, code: named.code, parts: { ...named.parts, ...partsOf(read) } };

  const problems = [...found.problems, ...read.problems].slice(0, SHOWN_PROBLEMS);
  if (problems.length > 0 && !key) throw cannotTell(address, `it ${problems.join(", and ")}`);
  // Another key function may give an old key to another input.
  if (key) found.add(codeOf(key)?.shape ?? key.name, "the code of its key");
  const mayReadFiles = found.usesPackage && !key;
  for (const path of mayReadFiles ? [...found.fileNames, ...read.fileNames] : []) {
    const fingerprint = fingerprintOf(path);
    if (fingerprint) found.add(fingerprint, `the file ${basename(path)}`);
  }
  const parts = { ...partsOf(found), ...partsOf(read) };
  return { ...ofParams, code: found.digest(), parts, mayReadFiles, findChange: key ? undefined : watch(roots) };
}

/** Packages' objects are passed over: they may change as they work. */
function watch(roots: Roots): Version["findChange"] {
  const { watched } = inspect(roots, false);
  return () => {
    for (const [name, descriptions] of inspect(roots, false).watched) {
      if ([...descriptions].some((description) => !watched.get(name)?.has(description))) return name;
    }
    return undefined;
  };
}

function inspect(roots: Roots, entersPackages = true): Findings {
  const session = new DebugSession();
  try {
    return findDependencies(session, roots, entersPackages);
  } finally {
    session.close();
  }
}

/** The values at these paths, once each, and in an order that no edit changes. */
function membersAt(params: unknown, paths: Findings["params"]): Roots {
  const members = new Map<string, unknown>();
  for (const path of paths) {
    let [name, value] = ["params()", params];
    for (const key of path) {
      // A method or a getter, such as `join` of a list, may read all of its object.
      const property = isObject(value) ? Object.getOwnPropertyDescriptor(value, key) : undefined;
      if (!isObject(value) || (key in value && (!property || property.get || typeof property.value === "function")))
        break;
      [name, value] = [`${name}.${key}`, property?.value as unknown];
    }
    members.set(name, value);
  }
  return [...members].sort(([a], [b]) => (a < b ? -1 : 1));
}

function partsOf({ parts }: Findings): Record<string, string> {
  return Object.fromEntries([...parts].map(([name, descriptions]) => [name, short([...descriptions].sort())]));
}

/** Enough to notice a change, and too little to confirm a guess at a secret. */
function short(descriptions: readonly string[]): string {
  return digest(descriptions.join()).slice(0, 6);
}

function format(value: unknown): string {
  const all = { depth: Infinity, maxArrayLength: Infinity, maxStringLength: Infinity, sorted: true };
  return process.getBuiltinModule("node:util").inspect(value, all);
}
