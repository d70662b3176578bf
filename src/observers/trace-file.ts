import type { Observer, Span } from "../engine/watch/observer.js";
import { FlowError } from "../errors/flow-error.js";
import { messageOf, preview } from "../errors/message.js";
import { JsonArrayFile } from "./json-array-file.js";
import { Timeline } from "./timeline.js";

/** Options of {@link traceFile}. */
export interface TraceFileOptions {
  /** At this size no more spans begin, and the run goes on untraced. Default 256 MB, about three million spans. */
  readonly maxBytes?: number;
  /** Hears that the file is full, or cannot be written. By default that is a warning of the process. */
  readonly onWarning?: (message: string) => void;
}

const DEFAULT_MAX_BYTES = 256e6;
const FLUSH_MS = 1000;

/**
 * An observer that writes one run's timeline, which ui.perfetto.dev opens: a slice for each flow and each attempt at a
 * step. The file is made at once, written as the run goes, and valid however the process ends.
 */
export function traceFile(path: string, options: TraceFileOptions = {}): Observer {
  const { maxBytes = DEFAULT_MAX_BYTES, onWarning = (message) => process.emitWarning(message) } = options;
  if (!(maxBytes > 0)) throw new FlowError("INVALID_OPTION", `maxBytes must be above 0, but is ${preview(maxBytes)}`);
  return new TraceFile(path, maxBytes, onWarning);
}

class TraceFile implements Observer {
  private state: "recording" | "full" | "closed" = "recording";
  private readonly file: JsonArrayFile;
  private readonly timeline = new Timeline((event) => this.write(() => this.file.add(event)));
  private readonly flusher: NodeJS.Timeout;

  constructor(
    private readonly path: string,
    private readonly maxBytes: number,
    private readonly warn: (message: string) => void,
  ) {
    this.file = new JsonArrayFile(path);
    this.flusher = setInterval(() => this.write(() => this.file.flush()), FLUSH_MS).unref();
    process.on("exit", this.onEnd);
  }

  onSpanStart(span: Span): void {
    if (this.state !== "recording") return;
    if (this.file.size < this.maxBytes) return this.timeline.start(span);
    this.state = "full";
    this.timeline.mark("The trace is full");
    this.warn(`${this.path} has reached its limit of ${this.maxBytes / 1e6} MB. The rest of the run is not traced`);
  }

  onSpanEnd(span: Span): void {
    this.timeline.end(span);
  }

  readonly onEnd = (): void => {
    this.timeline.endAll();
    this.write(() => this.file.flush());
    this.close();
  };

  /** A trace that cannot be written is given up; the run matters more. */
  private write(action: () => void): void {
    try {
      if (this.state !== "closed") action();
    } catch (error) {
      this.close();
      this.warn(`${this.path} cannot be written: ${messageOf(error)}. The rest of the run is not traced`);
    }
  }

  private close(): void {
    if (this.state === "closed") return;
    this.state = "closed";
    clearInterval(this.flusher);
    process.off("exit", this.onEnd);
    this.file.close();
  }
}
