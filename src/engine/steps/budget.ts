import { FlowError } from "../../errors/flow-error.js";
import { preview } from "../../errors/message.js";
import { keyText } from "../../flow/key.js";
import type { Key } from "../../flow/options.js";
import type { Table } from "../core/recorder.js";

/** Forgives the rounding in sums of fractional costs. */
const TOLERANCE = 1e-9;

interface Account {
  /** With what calls under way have reserved, since a kill would leave their true cost unknown. */
  spent: number;
  reservations: number;
  readonly waiting: (() => void)[];
}

/** A limiter's `total`, for each key. */
export class Budget {
  private readonly accounts = new Map<Key, Account>();

  constructor(
    readonly total: number,
    private readonly table: Table | undefined,
    /** It is stored under each, so that it outlasts an edit that leaves any of its steps in place. */
    private readonly names: readonly string[],
  ) {}

  get isStored(): boolean {
    return this.table !== undefined;
  }

  /** What the key that has spent most has spent. */
  get spent(): number {
    let most = 0;
    for (const { spent } of this.accounts.values()) most = Math.max(most, spent);
    return most;
  }

  /** The run stops only when no call is under way: those are paid for, and may turn out to have cost less. */
  hasRoom(key: Key, cost: number): boolean {
    const account = this.accountOf(key);
    if (account.spent + cost <= this.total + TOLERANCE) return true;
    if (account.reservations > 0) return false;
    const whose = key === undefined ? "" : ` for ${preview(key)}`;
    const spent = `${Number(account.spent.toPrecision(12))} of the limiter's total of ${this.total} is spent${whose}`;
    const advice = this.table
      ? "Raise total, and resume"
      : "Raise total. With a journal, the run could go on from here";
    throw new FlowError("BUDGET_SPENT", `${spent}, and the next call could cost ${cost}. ${advice}`);
  }

  reserve(key: Key, cost: number): void {
    const account = this.accountOf(key);
    account.reservations++;
    this.add(key, account, cost);
  }

  awaitChange(key: Key, wake: () => void): void {
    this.accountOf(key).waiting.push(wake);
  }

  settle(key: Key, reserved: number, cost: number): void {
    const account = this.accountOf(key);
    account.reservations--;
    if (cost !== reserved) this.add(key, account, cost - reserved);
    // Later, so that the call that has just ended stores its result before another finds the budget spent.
    const waiting = account.waiting.splice(0);
    if (waiting.length > 0) queueMicrotask(() => waiting.forEach((wake) => wake()));
  }

  /** Reads what earlier processes have spent, the first time. */
  accountOf(key: Key): Account {
    let account = this.accounts.get(key);
    if (!account) {
      const stored = this.names.map((name) => (this.table!.get(storedKey(name, key)) as number | undefined) ?? 0);
      this.accounts.set(key, (account = { spent: Math.max(0, ...stored), reservations: 0, waiting: [] }));
    }
    return account;
  }

  private add(key: Key, account: Account, cost: number): void {
    account.spent += cost;
    for (const name of this.names) this.table!.prepare(storedKey(name, key), account.spent)();
  }
}

function storedKey(name: string, key: Key): string {
  return `spent ${name} ${keyText(key)}`;
}
