/**
 * Node 20 runs module hooks on a thread of their own, which takes as long to start as Node does, and again for each
 * worker. So there they are put on its loader directly. That is private, but Node 20 gets no more releases.
 */
import Module, { type LoadHook, type ResolveHook, type ResolveHookContext } from "node:module";
import { DebugSession } from "../../support/debug-session.js";
import * as hooks from "./hooks.js";

type Resolve = (specifier: string, parentURL: string | undefined, attributes: object) => ReturnType<ResolveHook>;

interface Loader {
  resolve: Resolve;
  resolveSync: Resolve;
  load: Parameters<LoadHook>[2];
}

/** Returns false on any other Node, and if the loader cannot be found: with no inspector, or a patched `register`. */
export function hookLoaderOfNode20(): boolean {
  if (!process.versions.node.startsWith("20.") || !process.features.inspector) return false;
  const session = new DebugSession();
  const scopes = session.scopesOf(Module.register);
  session.close();
  const loader = scopes[0]?.object.cascadedLoader as Loader | undefined;
  if (!loader) return false;
  for (const method of ["resolve", "resolveSync"] as const) {
    const next = loader[method].bind(loader);
    loader[method] = (specifier, parentURL, attributes) =>
      hooks.resolve(String(specifier), { parentURL } as ResolveHookContext, (found) =>
        next(found, parentURL, attributes),
      );
  }
  const load = loader.load.bind(loader);
  loader.load = async (url, context) => ({
    responseURL: url,
    ...(await hooks.load(url, context as Parameters<LoadHook>[1], load)),
  });
  return true;
}
