import { fstatSync } from "node:fs";

interface Painter {
  (frame: string): void;
  clear(): void;
}

/** After other output the frame comes back this soon: seldom enough for a flood of logs, and too soon to flicker. */
const REDRAW_MS = 15;
const NEWLINE = 10;

export function isInteractive(): boolean {
  return process.stderr.isTTY === true && process.env.TERM !== "dumb";
}

/** The last lines of the terminal, redrawn in place. Whatever this process writes meanwhile appears above them. */
export class Screen {
  /** False once it is closed, or another program may be writing to the terminal. */
  isUsable = true;
  private frame = "";
  private isShown = false;
  /** Drawing now would break a line that someone has begun. */
  private isMidLine = false;
  private redraw: NodeJS.Timeout | undefined = undefined;
  private painter: Promise<Painter> | Painter | undefined = undefined;
  private readonly writeDirectly = process.stderr.write.bind(process.stderr);
  private readonly restores: (() => void)[] = [];

  constructor() {
    const { stdout, stderr } = process;
    this.intercept(stderr, (chunk) => this.makeWay(chunk));
    if (stdout.isTTY) this.intercept(stdout, (chunk) => this.makeWay(chunk));
    // The program that reads the pipe may print what it gets, and nothing says when.
    else if (fstatSync(stdout.fd).isFIFO()) this.intercept(stdout, () => this.close());
    process.on("exit", this.close);
  }

  /** One column is left free, since some terminals wrap a full line. */
  get width(): number {
    return (process.stderr.columns || 80) - 1;
  }

  get height(): number {
    return process.stderr.rows || 24;
  }

  show(lines: readonly string[]): void {
    this.frame = lines.join("\n");
    this.painter ??= this.loadPainter();
    this.draw();
  }

  readonly close = (): void => {
    this.hide();
    this.isUsable = false;
    clearTimeout(this.redraw);
    for (const restore of this.restores.splice(0)) restore();
    process.off("exit", this.close);
  };

  /** Loaded at the first frame, which a quick run never comes to. */
  private async loadPainter(): Promise<Painter> {
    const { createLogUpdate } = await import("log-update");
    const terminal = Object.create(process.stderr, { write: { value: this.writeDirectly } }) as NodeJS.WriteStream;
    // A hidden cursor would stay hidden after `kill -9`.
    this.painter = createLogUpdate(terminal, { showCursor: true });
    this.draw();
    return this.painter;
  }

  private draw(): void {
    if (typeof this.painter !== "function" || this.isMidLine || !this.isUsable) return;
    this.painter(this.frame);
    this.isShown = true;
  }

  private hide(): void {
    if (this.isShown) (this.painter as Painter).clear();
    this.isShown = false;
  }

  private makeWay(chunk: string | Uint8Array): void {
    this.hide();
    this.isMidLine = (typeof chunk === "string" ? chunk.charCodeAt(chunk.length - 1) : chunk.at(-1)) !== NEWLINE;
    this.redraw ??= setTimeout(() => {
      this.redraw = undefined;
      this.draw();
    }, REDRAW_MS).unref();
  }

  private intercept(stream: NodeJS.WriteStream, before: (chunk: string | Uint8Array) => void): void {
    const write = stream.write.bind(stream) as (...args: unknown[]) => boolean;
    stream.write = (chunk: string | Uint8Array, ...rest: unknown[]) => {
      if (chunk?.length > 0 && this.isUsable) before(chunk);
      return write(chunk, ...rest);
    };
    this.restores.push(() => (stream.write = write));
  }
}
