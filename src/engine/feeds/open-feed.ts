import { preview } from "../../errors/message.js";
import { LiveSource, Source, type SourceContext } from "../../flow/source.js";
import type { PartsOf } from "../core/recorder.js";
import { LiveFeed } from "./live-feed.js";
import { isThenable } from "../../support/thenable.js";
import { AsyncFeed } from "./async-feed.js";
import type { Feed } from "../core/feed.js";
import { PromisedFeed } from "./promised-feed.js";
import { SourceFeed } from "./source-feed.js";
import { ArrayFeed, IteratorFeed } from "./sync-feeds.js";

export function openFeed(items: unknown, context: SourceContext, wake: () => void, inParts?: PartsOf): Feed {
  if (Array.isArray(items)) return new ArrayFeed(items);
  if (items instanceof LiveSource) return new LiveFeed(items, context, wake);
  if (items instanceof Source) return new SourceFeed(inParts?.(items, true) ?? items, undefined, context, wake);
  if (isThenable(items)) {
    const opening = Promise.resolve(items).then((resolved) => openFeed(resolved, context, wake, inParts));
    return new PromisedFeed(opening, wake);
  }
  if (typeof items === "object" && items !== null) {
    if (Symbol.asyncIterator in items) return new AsyncFeed(items as AsyncIterable<unknown>, wake);
    if (Symbol.iterator in items) return new IteratorFeed(items as Iterable<unknown>);
  }
  const hint = typeof items === "string" ? ". For one item, wrap the string in an array" : "";
  throw new TypeError(`the items must be an array, an iterable or a Source, but are ${preview(items)}${hint}`);
}
