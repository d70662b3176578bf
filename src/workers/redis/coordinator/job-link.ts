import type { Message } from "../../../codec/codec.js";
import type { Route } from "../../route.js";
import type { Link } from "../../transport.js";

/** Where a link's messages go. */
export interface JobSink {
  post(link: JobLink, batch: Uint8Array): void;
  aborted(link: JobLink): void;
}

/** The link of a proxy that carries one batch, as one job, to whichever worker takes it. */
export class JobLink implements Link {
  /** Undefined for a suspect, which runs alone. */
  route: Route | undefined;
  state: "blank" | "queued" | "taken" = "blank";
  worker: string | undefined;
  readonly aborts: Uint8Array[] = [];

  constructor(
    readonly id: string,
    private readonly sink: () => JobSink,
  ) {}

  /** The first message is the batch, and all others abort calls of it. */
  send({ bytes }: Message): void {
    if (this.state === "blank") {
      this.state = "queued";
      return this.sink().post(this, bytes);
    }
    this.aborts.push(bytes);
    this.sink().aborted(this);
  }

  /** Never called: a cluster's worker replaces its own stuck threads. */
  kill(): void {}
}
