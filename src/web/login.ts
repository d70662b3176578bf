import type { Permit } from "../components/resources/ledger.js";
import { messageOf } from "../errors/message.js";
import { FlowError, type SavedState } from "../index.js";
import { withoutSecrets } from "../support/secrets.js";
import type { Awaitable } from "../support/thenable.js";
import { redact, WebError } from "./errors.js";
import type { Caller } from "./http/caller.js";
import { backoff } from "../support/backoff.js";
import type { Fetched } from "./session.js";

/** Makes a request, redirects included. With no pass it goes at once. */
type Send = (pass?: Pass) => Promise<Fetched>;

/** What a {@link Login} needs of its client. */
export interface LoginHooks {
  readonly logIn: (caller: Caller) => Promise<unknown>;
  readonly isLoggedOut: (fetched: Fetched) => Awaitable<boolean>;
  readonly get: (url: string, caller: Caller) => Promise<Fetched>;
  readonly retryDelayMs: number;
  readonly saved: SavedState | undefined;
}

const ATTEMPTS = 3;
const PRIVATE_PAGE = "private page";

/**
 * Keeps a client logged in. A login has the client to itself: requests that are with the server end first, since their
 * cookies could undo it, and no others are sent. The request that starts a login is made again before the others go
 * on. That tests the login, and means that each login finishes at least one request, however short sessions are.
 */
export class Login {
  /** Settles, and never rejects, when requests may go on. */
  private underWay: Promise<unknown> | undefined;
  private failure: FlowError | undefined;
  /** Passes whose requests are with the server. */
  private readonly admitted = new Set<Pass>();
  private onQuiet: (() => void) | undefined;
  /** Each takes one request out of its host's line, to join it again at the end. */
  private readonly withdrawals = new Set<() => void>();
  /** A URL that needed a login and worked after it. It tells a failing login from a page that always looks logged out. */
  private privatePage: string | undefined;

  constructor(private readonly hooks: LoginHooks) {
    this.privatePage = hooks.saved?.get(PRIVATE_PAGE) as string | undefined;
  }

  async fetch(send: Send, caller: Caller): Promise<Fetched> {
    for (;;) {
      const pass: Pass = { admit: (turn) => this.admit(pass, turn, caller) };
      let fetched;
      try {
        fetched = await send(pass);
        if (!(await this.hooks.isLoggedOut(fetched))) return fetched;
      } finally {
        if (this.admitted.delete(pass) && this.admitted.size === 0) this.onQuiet?.();
      }
      if (this.underWay || this.failure) continue;
      const repeated = this.logInAndRepeat(send, caller);
      this.underWay = Promise.allSettled([repeated]).then(() => (this.underWay = undefined));
      for (const withdraw of this.withdrawals) withdraw();
      return repeated;
    }
  }

  /** Waits until no login is under way. */
  async settled(caller: Caller): Promise<void> {
    while (this.underWay) await caller.waitFor(this.underWay);
    if (this.failure) throw this.failure;
  }

  private async admit(pass: Pass, turn: Turn, caller: Caller): Promise<Permit> {
    // A login waits for this request, so its redirects and retries must not wait for the login. They go first, or the
    // whole line would be sent without a session before the first redirect had reached the login page.
    if (this.admitted.has(pass)) {
      for (const withdraw of this.withdrawals) withdraw();
      return (await turn())!;
    }
    for (;;) {
      await this.settled(caller);
      const permit = this.underWay ? undefined : await turn(this.withdrawals);
      if (permit && !this.underWay) {
        this.admitted.add(pass);
        return permit;
      }
      permit?.release();
    }
  }

  private async logInAndRepeat(send: Send, caller: Caller): Promise<Fetched> {
    const { hooks } = this;
    if (this.admitted.size > 0) await caller.wait<void>((end) => (this.onQuiet = end));
    let problem = "";
    let cause: unknown;
    for (let attempt = 1; attempt <= ATTEMPTS; attempt++) {
      if (attempt > 1) await caller.sleep(backoff(hooks.retryDelayMs, attempt - 1));
      let isProven;
      try {
        caller.log.debug("logging in");
        await caller.waitFor(hooks.logIn(caller));
        isProven = attempt > 1 && (await this.opensPrivatePage(caller));
      } catch (error) {
        caller.signal?.throwIfAborted();
        if (error instanceof FlowError && error.code === "STOPPED") throw (this.failure = error);
        [problem, cause] = [withoutSecrets(messageOf(error)), error];
        continue;
      }
      const fetched = await send();
      const { url, redirects, ok } = fetched.response;
      const asked = redirects[0] ?? url;
      if (!(await hooks.isLoggedOut(fetched))) {
        if (ok && fetched.method === "GET") {
          this.privatePage = asked;
          hooks.saved?.set(PRIVATE_PAGE, asked);
        }
        return fetched;
      }
      const remedy = "Leave this URL out, or make loggedOut false for it";
      if (isProven) throw new WebError("LOGGED_OUT", asked, `looks logged out, though the login works. ${remedy}`);
      problem = `${redact(asked)} still looks logged out. Check the login's details, and that loggedOut is false for this page when logged in`;
      cause = undefined;
    }
    this.failure = new FlowError("STOPPED", `the login failed ${ATTEMPTS} times: ${problem}`, cause ? { cause } : {});
    throw this.failure;
  }

  private async opensPrivatePage(caller: Caller): Promise<boolean> {
    if (this.privatePage === undefined) return false;
    const fetched = await this.hooks.get(this.privatePage, caller);
    return fetched.response.ok && !(await this.hooks.isLoggedOut(fetched));
  }
}

/** Waits for a host's turn. It gives `undefined` if the function that it adds to `withdrawals` is called first. */
export type Turn = (withdrawals?: Set<() => void>) => Awaitable<Permit | undefined>;

/** One try at a request by a client that logs in. */
export interface Pass {
  /** Takes a host's turn at a time when no login is under way. */
  admit(turn: Turn): Promise<Permit>;
}
