import { LOCAL_PATH } from "../errors/option-rules.js";
import { FileError } from "../text/file-error.js";
import { DownloadFile } from "./download-file.js";
import { WebError } from "./errors.js";
import type { Caller } from "./http/caller.js";
import { codingsOf, tooLarge } from "./http/decompress.js";
import { backoff } from "../support/backoff.js";
import { mayRetryError, parseDate, retrySettings, toWebError } from "./http/retry.js";
import { firstHop, lowerCased, type DownloadRequest, type HeaderMap } from "./request.js";
import { isHtml, type Download } from "./responses.js";
import type { Fetched, Purpose, Session } from "./session.js";

const DEFAULT_MAX_BYTES = 4 * 1024 ** 3;
/** Servers often label such a file's own compression as a `Content-Encoding`. */
const GZIP_FILE = /\.(?:t?gz|svgz)$/i;

/** Streams a response into a file, and asks for the rest if it is cut off. */
export async function download(session: Session, request: DownloadRequest, caller: Caller): Promise<Download> {
  const { url, method, headers } = firstHop(request, {});
  const { to, maxBytes = DEFAULT_MAX_BYTES } = request;
  const refusal = (problem: string): WebError => new WebError("INVALID_REQUEST", url, problem);
  if (!LOCAL_PATH[1](to)) throw refusal("download takes { url, to }, where `to` is a file's path on this machine");
  if (!(maxBytes > 0)) throw refusal("maxBytes must be a number above 0");
  if (headers.range !== undefined) throw refusal("download sets the range header itself. For a part, use fetchPage");

  const { attempts, delayMs } = retrySettings(session.options);
  const purpose: Purpose = {
    accept: "*/*",
    provenance: "link",
    // A page that may be asking for a login is read whole, for `loggedOut` to see.
    streams: (status, type) => status === 206 || (status >= 200 && status < 300 && !(session.login && isHtml(type))),
  };
  const file = await DownloadFile.open(to, url.href);
  try {
    for (let failures = 0, furthest = file.size; ;) {
      const range = file.validator && file.size > 0 && { range: `bytes=${file.size}-`, "if-range": file.validator };
      const sent = { "accept-encoding": "identity", ...lowerCased(request.headers), ...range };
      const fetched = await session.fetch({ ...request, headers: sent }, purpose, caller);
      try {
        if (await receive(fetched, file, method === "GET", maxBytes)) {
          const encoding = fetched.answer.stream && fetched.answer.headers["content-encoding"];
          const codings = codingsOf(encoding, url).filter((coding) => coding !== "gzip" || !GZIP_FILE.test(to));
          return { ...fetched.response, path: to, size: await file.finish(codings, url, maxBytes) };
        }
        if (file.size <= furthest && ++failures > attempts)
          throw new WebError("BAD_BODY", url, "its ranges do not fit");
      } catch (thrown) {
        caller.signal?.throwIfAborted();
        if (thrown instanceof FileError) throw thrown;
        const error = toWebError(thrown, url);
        if (error.code === "BODY_TOO_LARGE" || error.code === "BAD_BODY") file.validator = undefined;
        // Only tries that got no further count, so a long download outlasts any number of lost connections.
        failures = file.validator && file.size > furthest ? 0 : failures + 1;
        if (failures >= attempts || !mayRetryError(method, thrown)) throw error;
        await caller.sleep(backoff(delayMs, Math.max(failures, 1)));
      } finally {
        fetched.answer.stream?.close();
      }
      furthest = Math.max(furthest, file.size);
    }
  } finally {
    await file.close();
  }
}

/** Adds a response's body to the file. Gives whether the file is then whole. */
async function receive(fetched: Fetched, file: DownloadFile, mayResume: boolean, maxBytes: number): Promise<boolean> {
  const { status, headers, stream, body } = fetched.answer;
  const { ok, location } = fetched.response;
  const url = new URL(fetched.response.url);
  const range = status === 206 ? /^bytes (\d+)-\d+\/(\d+)$/i.exec(headers["content-range"] ?? "") : null;
  const validator = mayResume && stream ? validatorOf(headers) : undefined;
  // Some servers ignore If-Range, so the version is checked here too.
  const continues = Number(range?.[1]) === file.size && (file.size === 0 || isVersion(headers, file.validator));
  if ((status === 206 && !continues) || (status === 416 && file.size > 0)) {
    await file.restart(undefined);
    return false;
  }
  if (!ok) {
    const redirect = location === undefined ? "" : ", a redirect that this client does not follow";
    throw new WebError("DOWNLOAD_FAILED", url, `answered ${status}${redirect}`);
  }
  if (!range || file.size === 0) await file.restart(validator);
  const total = Number(range?.[2] ?? (stream && headers["content-length"]));
  if (total > maxBytes) throw tooLarge(url, maxBytes);
  for await (const chunks of stream ?? [[body!]]) {
    if (chunks.reduce((size, { length }) => size + length, file.size) > maxBytes) throw tooLarge(url, maxBytes);
    await file.append(chunks);
  }
  return !range || file.size === total;
}

/** What names this version byte for byte: a strong ETag, or else a date too old for a second change within it. */
function validatorOf({ etag, date, "last-modified": modified }: HeaderMap): string | undefined {
  if (etag !== undefined) return etag.startsWith("W/") ? undefined : etag;
  return parseDate(date) - parseDate(modified) >= 1000 ? modified : undefined;
}

/** A 206 must repeat an ETag, but may leave out a date. */
function isVersion(headers: HeaderMap, validator: string | undefined): boolean {
  return validator !== undefined && (headers.etag ?? headers["last-modified"] ?? validator) === validator;
}
