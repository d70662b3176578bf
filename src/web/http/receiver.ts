import type { IncomingHttpHeaders } from "node:http";
import type { Dispatcher } from "undici";
import { WebError } from "../errors.js";
import type { HeaderMap } from "../request.js";
import { mediaType } from "../responses.js";
import { BodyStream } from "./body-stream.js";
import type { Caller } from "./caller.js";
import { decodeContent, tooLarge } from "./decompress.js";

/** One response. Its body is decompressed, or `undefined` if it was not wanted. */
export interface Reply {
  readonly status: number;
  readonly headers: HeaderMap;
  readonly body: Buffer | undefined;
  /** In place of `body`, if the request asked for that. */
  readonly stream?: BodyStream;
}

/** A reply, and what is known of where it came from. */
export interface Answer extends Reply {
  readonly public: boolean;
  readonly cached: boolean;
}

/** Which bodies to read, and up to what size. */
export interface BodyPolicy {
  readonly wants: (type: string) => boolean;
  readonly maxBytes: number;
  /** Whether to give the reply at once, and its body as a stream of any size. */
  readonly streams?: (status: number, type: string) => boolean;
}

/** An unwanted body up to this size is cheaper to read than a new connection is to open. */
const DRAIN_BYTES = 64 * 1024;
/** A proxy and the server behind it may each add one. Joined, they would mean something else. */
const SINGLE_HEADERS = new Set(["location", "retry-after", "etag", "last-modified", "date", "expires", "age"]);

/** Gathers one response straight from the parser, which spares a stream for each. */
export class Receiver implements Dispatcher.DispatchHandler {
  readonly reply: Promise<Reply>;
  private resolve!: (reply: Reply | Promise<Reply>) => void;
  private reject!: (error: Error) => void;
  private readonly timer: NodeJS.Timeout;
  private controller: Dispatcher.DispatchController | undefined;
  private failure: Error | undefined;
  private status = 0;
  private headers: HeaderMap = {};
  private chunks: Buffer[] | undefined;
  private stream: BodyStream | undefined;
  private size = 0;

  constructor(
    private readonly url: URL,
    private readonly policy: BodyPolicy,
    timeoutMs: number,
    caller: Caller,
  ) {
    this.reply = new Promise((resolve, reject) => {
      this.resolve = resolve;
      this.reject = reject;
    });
    caller.onCancel((reason) => this.fail(reason));
    this.timer = setTimeout(() => {
      // A paused stream waits for its reader, not for the server.
      if (this.controller?.paused) return void this.timer.refresh();
      this.fail(new WebError("TIMEOUT", url, `no ${this.stream ? "data" : "whole response"} after ${timeoutMs} ms`));
    }, timeoutMs);
  }

  fail(error: Error): void {
    this.onResponseError(undefined, (this.failure = error));
    this.controller?.abort(error);
  }

  onRequestStart(controller: Dispatcher.DispatchController): void {
    this.controller = controller;
    if (this.failure) controller.abort(this.failure);
  }

  onResponseStart(_: unknown, status: number, headers: IncomingHttpHeaders): void {
    this.status = status;
    this.headers = flatten(headers);
    const type = mediaType(this.headers["content-type"]);
    if (this.policy.streams?.(status, type)) {
      this.stream = new BodyStream(this.controller!);
      this.resolve({ status, headers: this.headers, body: undefined, stream: this.stream });
    } else this.chunks = this.policy.wants(type) ? [] : undefined;
    // These have no body, and undici fails them if they state the length of the one that they stand for.
    if (status === 204 || status === 304) this.onResponseEnd();
  }

  onResponseData(_: unknown, chunk: Buffer): void {
    const { maxBytes } = this.policy;
    this.size += chunk.length;
    if (this.stream) {
      this.timer.refresh();
      this.stream.push(chunk);
    } else if (this.chunks) {
      if (this.size <= maxBytes) this.chunks.push(chunk);
      else this.fail(tooLarge(this.url, maxBytes));
    } else if (this.size > DRAIN_BYTES) {
      this.onResponseEnd();
      this.controller!.abort(new Error("the body is not wanted"));
    }
  }

  onResponseEnd(): void {
    clearTimeout(this.timer);
    if (this.stream) return this.stream.end();
    const { status, headers, chunks } = this;
    const body = chunks?.length === 1 ? chunks[0] : chunks && Buffer.concat(chunks);
    const encoding = headers["content-encoding"];
    if (encoding === undefined || !body?.length) return this.resolve({ status, headers, body });
    const decoding = decodeContent(body, encoding, this.url, this.policy.maxBytes);
    this.resolve(decoding.then((body) => ({ status, headers, body })));
  }

  onResponseError(_: unknown, error: Error): void {
    clearTimeout(this.timer);
    if (this.stream) this.stream.end(error);
    else this.reject(error);
  }
}

/** In place, since undici makes the object for this handler alone. */
function flatten(headers: IncomingHttpHeaders): HeaderMap {
  for (const name in headers) {
    const value = headers[name];
    if (!Array.isArray(value)) continue;
    headers[name] = SINGLE_HEADERS.has(name) ? value[0] : value.join(name === "set-cookie" ? "\n" : ", ");
  }
  return headers as HeaderMap;
}
