import { invalid } from "../arguments.js";
import { connectAcrossThreads } from "../threads/shared-connection.js";
import { RemoteInputPort, RemoteOutputPort } from "../threads/remote-port.js";
import { LocalConnection, LocalReadingEnd, LocalWritingEnd } from "./local-connection.js";
import { InputPort, OutputPort } from "./port.js";

/** Options of {@link connect}. */
export interface ConnectOptions {
  /** How many values may be written and not yet read. By default 64. */
  readonly capacity?: number;
}

const MAX_CAPACITY = 1e9;

/** Connects two ports, which may be on any two threads, and schedules both their components. */
export function connect<T>(
  output: OutputPort<T> | RemoteOutputPort<T>,
  input: InputPort<T> | RemoteInputPort<T>,
  { capacity = 64 }: ConnectOptions = {},
): void {
  if (!Number.isInteger(capacity) || capacity < 1 || capacity > MAX_CAPACITY) {
    throw invalid("capacity", "a whole number from 1 to a billion", capacity);
  }
  if (output instanceof OutputPort) output.assertFree();
  else if (!(output instanceof RemoteOutputPort)) throw invalid("The first port", "an output port", output);
  if (input instanceof InputPort) input.assertFree();
  else if (!(input instanceof RemoteInputPort)) throw invalid("The second port", "an input port", input);

  if (output instanceof RemoteOutputPort || input instanceof RemoteInputPort) {
    return connectAcrossThreads(output, input, capacity);
  }
  const connection = new LocalConnection<T>(capacity);
  output.end = new LocalWritingEnd(connection, input);
  input.end = new LocalReadingEnd(connection, output);
  output.notify("connected");
  input.notify("connected");
}
