/**
 * Teaches the codec to send components and ports by reference. References are counted in shared memory, so a
 * component that no other thread can reach any more is left to the garbage collector.
 */
import { type CodecMode, registerType } from "../../codec/types.js";
import { BasicComponent } from "../basic-component.js";
import { Component } from "../component.js";
import { InputPort, OutputPort, Port } from "../ports/port.js";
import { PORTS, type StandardComponent } from "../standard-component.js";
import { type Address, REFERENCES } from "./address.js";
import { here, linkTo } from "./network.js";
import { RemoteComponent } from "./remote-component.js";
import { type PortKey, RemoteInputPort, RemoteOutputPort } from "./remote-port.js";
import { addressOf, type Forget, residentWith } from "./residents.js";

export type AnyPort = Port | RemoteInputPort | RemoteOutputPort;

/** One stand-in for each component, so that they can be compared and kept in sets. */
const standIns = new Map<string, WeakRef<RemoteComponent>>();
const collected = new FinalizationRegistry((address: Address) => {
  if (!standIns.get(nameOf(address))?.deref()) standIns.delete(nameOf(address));
  dropReference(address);
});

function nameOf({ thread, id }: Address): string {
  return `${thread}#${id}`;
}

function dropReference({ thread, id, cells }: Address): void {
  if (Atomics.sub(cells, REFERENCES, 1) === 1) linkTo(thread).postMessage({ kind: "forget", id } as Forget);
}

/** The address of a component on any thread. It holds no reference. */
export function locate(component: Component<never>): Address {
  if (component instanceof RemoteComponent) return component.address;
  if (component instanceof BasicComponent) return addressOf(component as BasicComponent);
  throw new TypeError("only a component that extends BasicComponent can be reached from another thread");
}

export function keyOf(port: AnyPort): PortKey {
  return port instanceof Port ? (port.owner as StandardComponent)[PORTS].indexOf(port) : port.key;
}

function lend(component: Component<never>, mode: CodecMode): Address {
  if (mode === "stored") throw new TypeError("a component lives only as long as its process");
  const address = locate(component);
  Atomics.add(address.cells, REFERENCES, 1);
  return address;
}

function borrow(address: Address): Component {
  const name = nameOf(address);
  const known = address.thread === here ? residentWith(address.id)?.component : standIns.get(name)?.deref();
  if (known) {
    dropReference(address);
    return known;
  }
  const standIn = new RemoteComponent(address);
  standIns.set(name, new WeakRef(standIn));
  collected.register(standIn, address);
  return standIn;
}

registerType<Component<never>, Address>({ name: "Component", Class: Component, toData: lend, fromData: borrow });

for (const [name, Local, Remote] of [
  ["InputPort", InputPort, RemoteInputPort],
  ["OutputPort", OutputPort, RemoteOutputPort],
] as const) {
  registerType<AnyPort, [Component<never>, PortKey]>({
    name,
    test: (value) => value instanceof Local || value instanceof Remote,
    toData: (port) => [port.owner, keyOf(port)],
    fromData: ([owner, key]) => new Remote(owner, key),
  });
}
