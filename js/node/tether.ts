// All that a wasm instance has going in the runtime: timers, requests and response bodies. A crash
// would end them with the process. This ends them when only the instance goes.

import process from "node:process";
import type { Outlet } from "#wasm/link.js";

/** A response body that wasm is writing. */
export interface Stream extends Outlet {
  readonly ended: Promise<void>;
}

const streams = new WeakMap<ReadableStream, Stream>();

export function streamOf({ body }: Response): Stream | undefined {
  return body ? streams.get(body) : undefined;
}

export class Tether {
  readonly #timers = new Set<number>();
  readonly #outlets = new Set<Outlet>();
  readonly #requests = new AbortController();

  /** What the instance gets in place of its own imports. */
  imports(imported: { Outlet: typeof Outlet }): object {
    return {
      Outlet: tracked(imported.Outlet, this.#outlets),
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
      // The `worker` crate's way to have workerd replace an instance. Here the trap does that.
      abortIsolate(): void {},
    };
  }

  cut(): void {
    for (const timer of this.#timers) clearTimeout(timer);
    for (const outlet of this.#outlets) outlet.end(false);
    this.#requests.abort();
  }
}

function tracked(Base: typeof Outlet, open: Set<Outlet>): typeof Outlet {
  return class extends Base {
    readonly #ended = Promise.withResolvers<void>();
    readonly ended = this.#ended.promise;

    constructor(wake: () => void) {
      super(wake);
      open.add(this);
      streams.set(this.body, this);
    }

    override end(whole: boolean): void {
      open.delete(this);
      this.#ended.resolve();
      super.end(whole);
    }
  };
}

/** When a connection breaks, Deno and Bun may send the request again. Retries are the engine's. */
function sentOnce(init: RequestInit): RequestInit {
  // Bun does so on a connection that it reused, and Deno with a body that it can copy.
  if (process.versions.bun) return { ...init, keepalive: false };
  if (process.versions.deno) return { ...init, body: new Blob([init.body as string]) };
  return init;
}
