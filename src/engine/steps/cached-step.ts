import { FlowError } from "../../errors/flow-error.js";
import type { StepSite } from "../../flow/program.js";
import { makeWay } from "../core/admission.js";
import type { Fiber } from "../core/fiber.js";
import { outcomeOf, withResult } from "../core/outcome.js";
import { failStep, leaveStep, saveOutcome, whenUnparked } from "./leave.js";

/** What `get` gives for a key that has no result. */
export const MISS = Symbol("miss");

/** The results that one version of one node has kept across runs. */
export interface ResultStore {
  /** The same for every run that uses these very results. */
  readonly id: string;
  readonly readsParams: boolean;
  /** These two throw if the codec refuses the value. `flowParams` are for a service, whose flows have their own. */
  keyOf(value: unknown, flowParams?: unknown): string;
  set(key: string, result: unknown): void;
  /** A fresh copy, or `MISS`. */
  get(key: string): unknown;
}

/** For each store in use: the calls under way in any run of this thread, and who waits for each. */
const callsUnderWay = new Map<string, Map<string, (() => void)[] | undefined>>();

/**
 * Answers a flow from the cache, or has it wait for an equal call that is under way. Returns false if it has to make the
 * call itself; its result is then kept as it leaves the step. `enterAgain` is for when the equal call has ended.
 */
export function answerFromCache(
  store: ResultStore,
  fiber: Fiber,
  site: StepSite,
  input: unknown,
  enterAgain: (fiber: Fiber, site: StepSite, input: unknown) => void,
): boolean {
  let value;
  try {
    const key = store.keyOf(input, store.readsParams && fiber.run.isService ? fiber.instance.params() : undefined);
    const result = store.get(key);
    if (result === MISS) return waitsForEqualCall(store, key, fiber, input, () => enterAgain(fiber, site, input));
    const { as } = site.arrow.options;
    value = as === undefined ? outcomeOf(site, input, result) : withResult(input, as, result);
    saveOutcome(fiber, site, value);
  } catch (thrown) {
    failStep(fiber, site, { thrown: stopIfVersionChanged(thrown), input, attempts: 0 });
    return true;
  }
  fiber.run.tallies[site.id].cached++;
  if (fiber.instrumented) fiber.run.watcher.cacheHit(fiber, site, input, value);
  leaveStep(fiber, site, value);
  return true;
}

/** Returns true if the flow waits for an equal call. It then looks again however that ends, even by failure or cancellation. */
function waitsForEqualCall(
  store: ResultStore,
  key: string,
  fiber: Fiber,
  input: unknown,
  lookAgain: () => void,
): boolean {
  const calls = callsUnderWay.get(store.id) ?? new Map<string, (() => void)[] | undefined>();
  if (calls.has(key)) {
    const waiters = calls.get(key) ?? [];
    const wake = fiber.pause("equal call", () => whenUnparked(fiber, lookAgain));
    waiters.push(() => fiber.run.queue.defer(wake));
    calls.set(key, waiters);
    makeWay(fiber, store, input);
    return true;
  }
  if (calls.set(key, undefined).size === 1) callsUnderWay.set(store.id, calls);
  const onLeave = (result?: { readonly value: unknown }): void => {
    const waiters = calls.get(key);
    calls.delete(key);
    if (calls.size === 0) callsUnderWay.delete(store.id);
    try {
      if (result) store.set(key, result.value);
    } catch (thrown) {
      throw stopIfVersionChanged(thrown);
    } finally {
      waiters?.forEach((wake) => wake());
    }
  };
  fiber.onLeave = onLeave;
  return false;
}

/** The step's version has turned out not to hold, which says nothing about one item. */
function stopIfVersionChanged(thrown: unknown): unknown {
  if (!(thrown instanceof FlowError) || thrown.code !== "INVALID_FLOW") return thrown;
  return new FlowError("STOPPED", thrown.message.replace(`${thrown.node}: `, ""), { cause: thrown });
}
