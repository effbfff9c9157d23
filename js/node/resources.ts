// Tracks a wasm instance's timers and requests, to cancel them if it ends before the process.

import process from "node:process";
import type { InstanceResources } from "../ffi/instance.ts";
import type { Clock } from "./clock.ts";
import { pause } from "./pause.ts";
import { socketPair } from "./sockets.ts";

export class NodeResources implements InstanceResources {
  readonly imports: object;
  readonly #timers = new Set<number>();
  readonly #requests = new AbortController();

  constructor(clock: Clock) {
    this.imports = {
      now: (): number => clock.now(),
      pause,
      socketPair,
      fetch: (url: string, init: RequestInit): Promise<Response> => {
        const signals = [this.#requests.signal, init.signal].filter((it) => it != null);
        return fetch(url, { ...sentOnce(init), signal: AbortSignal.any(signals) });
      },
      setTimeout: (callback: () => void, ms: number): number => {
        const timer: number = Number(
          setTimeout(() => this.#timers.delete(timer) && callback(), ms),
        );
        this.#timers.add(timer);
        return timer;
      },
      clearTimeout: (timer: number): void => {
        this.#timers.delete(timer);
        clearTimeout(timer);
      },
    };
  }

  cut(): void {
    for (const timer of this.#timers) clearTimeout(timer);
    this.#requests.abort();
  }
}

/** When a connection breaks, Deno and Bun may send the request again. Retries are the engine's. */
function sentOnce(init: RequestInit): RequestInit {
  // Bun does so on a connection that it reused, and Deno with a body that it can copy.
  if (process.versions.bun) return { ...init, keepalive: false };
  if (typeof init.body === "string")
    return process.versions.deno ? { ...init, body: new Blob([init.body]) } : init;
  // Otherwise Node keeps a copy of all that it has streamed, in case of a redirect.
  return { ...init, redirect: "error", window: null };
}
