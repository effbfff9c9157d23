// Which wasm instance runs an agent. On Workers it is the isolate's one, which the runtime replaces
// after a trap. `stayline/node` has to do that itself, so it supplies its own through `env`.

import type { AgentHandle } from "#wasm/stayline.js";
import type { Callbacks } from "./callbacks.ts";

export type Definition = readonly [config: string, callbacks: Callbacks];

/** An agent inside a wasm instance. */
export type Core = Pick<AgentHandle, "fetch" | "act" | "session" | "directory">;

export const CORE: unique symbol = Symbol("stayline.core");

export interface SuppliesCore {
  [CORE]?(definition: Definition): Core;
}

export function coreFor(env: unknown, definition: Definition): Core | undefined {
  return (env as SuppliesCore | undefined)?.[CORE]?.(definition);
}
