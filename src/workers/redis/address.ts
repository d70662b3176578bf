import { isIP } from "node:net";
import { FlowError } from "../../errors/flow-error.js";
import { messageOf } from "../../errors/message.js";
import { HIDDEN } from "../../support/text.js";
import type { ClientOptions } from "./client.js";

const DEFAULT_PORT = 6379;

/** Where a Redis server is. The password leaves this object only for the client. */
export class Address {
  /** The URL without user and password. */
  readonly shown: string;
  readonly database: number;
  readonly #options: ClientOptions;

  constructor(text: unknown) {
    const url = typeof text === "string" ? URL.parse(text.trim()) : null;
    // An unescaped character in a password moves its tail into the path, query or fragment, which are shown.
    if (
      !url?.hostname ||
      !/^rediss?:$/.test(url.protocol) ||
      !/^\/?\d*$/.test(url.pathname) ||
      url.search ||
      url.hash
    ) {
      throw invalidUrl();
    }
    const host = url.hostname.replace(/^\[|\]$/g, "");
    const port = Number(url.port || DEFAULT_PORT);
    this.database = Number(url.pathname.slice(1));
    this.shown = `${url.protocol}//${url.hostname}:${port}${this.database === 0 ? "" : `/${this.database}`}`;
    this.#options = {
      host,
      port,
      db: this.database,
      username: unescape(url.username) || undefined,
      password: unescape(url.password) || process.env.MILLRACE_CLUSTER_PASSWORD || undefined,
      tls: url.protocol === "rediss:" ? { servername: isIP(host) ? undefined : host } : undefined,
    };
  }

  clientOptions(): ClientOptions {
    return { ...this.#options };
  }

  /** What went wrong, as text alone: the client's errors carry the failed command, which can hold the password. */
  describe(error: unknown): string {
    const { password } = this.#options;
    // For a name with several addresses Node gives an AggregateError with no message.
    const text = messageOf(error instanceof AggregateError ? error.errors[0] : error).trim();
    return password ? text.replaceAll(password, HIDDEN) : text;
  }
}

function unescape(part: string): string {
  try {
    return decodeURIComponent(part);
  } catch {
    throw invalidUrl();
  }
}

function invalidUrl(): FlowError {
  return new FlowError(
    "INVALID_OPTION",
    "The cluster's URL must look like redis://HOST:PORT/DATABASE, or rediss://… for TLS. If it holds a password with " +
      "any of / ? # %, percent-encode that, or move it to MILLRACE_CLUSTER_PASSWORD",
  );
}
