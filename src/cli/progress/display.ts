import { isInteractive, Screen } from "./screen.js";

/** Something whose progress can be shown. */
export interface ProgressView {
  /** For a terminal: lines that fit it. */
  frame(width: number, height: number): string[];
  /** For anything else: writes one line. */
  report(): void;
  /** Takes a first reading, from which rates are measured. */
  prime?(): void;
}

/** A job that ends sooner shows no progress. */
const FIRST_FRAME_MS = 300;
const FRAME_MS = 200;
/** Frames are spaced so that they take at most this part of the time. */
const DRAWING_SHARE = 0.01;
/** Off a terminal, the gap between lines doubles from the first to the longest. */
const LINE_GAP_MS = { first: 5000, longest: 60_000 };

/** Shows progress on stderr until the returned function is called. It never keeps the process alive. */
export function showProgress(view: ProgressView, canRedraw = isInteractive()): () => void {
  const screen = canRedraw ? new Screen() : undefined;
  let lineGapMs = LINE_GAP_MS.first;
  let timer: NodeJS.Timeout;
  const after = (ms: number, next: () => void): void => void (timer = setTimeout(next, ms).unref());

  const writeLine = (): void => {
    view.report();
    after((lineGapMs = Math.min(lineGapMs * 2, LINE_GAP_MS.longest)), writeLine);
  };
  const drawFrame = (): void => {
    if (!screen?.isUsable) {
      view.prime?.();
      return after(lineGapMs - FIRST_FRAME_MS, writeLine);
    }
    const startMs = performance.now();
    screen.show(view.frame(screen.width, screen.height));
    after(Math.min(Math.max(FRAME_MS, (performance.now() - startMs) / DRAWING_SHARE), 2000), drawFrame);
  };

  after(FIRST_FRAME_MS, drawFrame);
  return () => {
    clearTimeout(timer);
    screen?.close();
  };
}
