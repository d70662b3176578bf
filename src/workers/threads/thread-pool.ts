/** Decides which runs share which threads, and when threads start and end. */
import { clearInterval, setInterval } from "node:timers";
import { availableCores } from "../../components/threads/cores.js";
import { outsideRuns } from "../../support/root-context.js";
import { CHECK_MS, StepThread } from "./step-thread.js";

/** How long one run may block a thread before the others leave it. It doubles with each full set of extra threads. */
const PATIENCE_MS = 1000;

/** The runs of one module that overlap. Those that keep their threads do not share them with those that do not. */
export interface RunGroup {
  readonly key: string;
  readonly keepsThreads: boolean;
  /** How many threads the runs share, not counting any that are blocked or that one run has to itself. */
  size: number;
  runs: number;
}

interface PoolEntry {
  readonly thread: StepThread;
  group: RunGroup;
  isPrivate: boolean;
}

const groups = new Map<string, RunGroup>();
/** Oldest first. */
let entries: PoolEntry[] = [];
let checker: NodeJS.Timeout | undefined;

/** `leaveGroup` must follow. */
export function joinGroup(file: string, keepsThreads: boolean, threads: number): RunGroup {
  const key = `${keepsThreads} ${file}`;
  const group = groups.get(key) ?? { key, keepsThreads, size: availableCores(), runs: 0 };
  groups.set(key, group);
  group.size = Math.max(group.size, threads);
  group.runs++;
  return group;
}

/** Resolves when the threads that only this run needed have ended. */
export async function leaveGroup(group: RunGroup): Promise<void> {
  if (--group.runs > 0 || group.keepsThreads) return;
  groups.delete(group.key);
  const idle = entriesOf(group).filter(({ thread }) => thread.load === 0);
  await Promise.all(idle.map(({ thread }) => thread.end()));
}

/** The least busy thread that is not among `taken`. Another starts only if all have work. */
export function acquireThread(group: RunGroup, isPrivate: boolean, taken: readonly StepThread[]): StepThread {
  checker ??= outsideRuns(() => setInterval(check, CHECK_MS).unref());
  const open = sharedEntries(group).filter(({ thread }) => !thread.isBlocked);
  const [best] = open
    .filter(({ thread }) => !taken.includes(thread) && !(isPrivate && thread.users.size > 0))
    .sort((a, b) => a.thread.load - b.thread.load);
  const isGoodEnough = best && (best.thread.load === 0 || open.length >= group.size);
  const entry = isGoodEnough ? best : ((group.keepsThreads ? spares()[0] : undefined) ?? start(group));
  return Object.assign(entry, { group, isPrivate }).thread;
}

function start(group: RunGroup): PoolEntry {
  const entry = { thread: outsideRuns(() => new StepThread(threadIsIdle)), group, isPrivate: false };
  entries.push(entry);
  return entry;
}

function entriesOf(group: RunGroup): PoolEntry[] {
  return entries.filter((entry) => entry.group === group);
}

function sharedEntries(group: RunGroup): PoolEntry[] {
  return entriesOf(group).filter(({ isPrivate }) => !isPrivate);
}

function spares(): PoolEntry[] {
  return entries.filter(({ thread, group }) => group.keepsThreads && thread.users.size === 0);
}

function threadIsIdle(thread: StepThread): void {
  if (thread.hasEnded) return void (entries = entries.filter((entry) => entry.thread !== thread));
  const entry = entries.find((each) => each.thread === thread)!;
  const { group } = entry;
  if (thread.load > 0) return;
  if (group.runs === 0 && !group.keepsThreads) return void thread.end();
  if (thread.users.size === 0) {
    entry.isPrivate = false;
    const isSurplus = sharedEntries(group).length > group.size || (group.keepsThreads && spares().length > group.size);
    if (thread.hasStragglers || isSurplus) return void thread.end();
  }
  if (group.runs < 2 || entry.isPrivate) return;
  // Calls that queue behind another run's move here. The newest would wait longest.
  const busy = entriesOf(group).find((each) => each.thread.load > 1);
  if (busy) [...busy.thread.users.values()].findLast((user) => user.offerCalls());
}

function check(): void {
  for (const { thread, group } of entries) {
    const shared = sharedEntries(group).length;
    thread.check(PATIENCE_MS * 2 ** Math.max(0, Math.ceil(shared / group.size) - 1));
  }
  if (entries.some(({ thread }) => thread.users.size > 0)) return;
  clearInterval(checker);
  checker = undefined;
}
