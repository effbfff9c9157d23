// One life of the wasm module. After a trap its memory cannot be trusted, so it is never entered
// again.

import { link } from "#wasm/link.js";
import type { AgentHandle } from "#wasm/stayline.js";
import compiled from "#wasm/stayline_bg.wasm";
import type { Definition } from "../core.ts";
import { Tether } from "./tether.ts";

/**
 * What an ended instance returns, which the glue takes for success. A throw would come out of some
 * timer or promise callback, and end the process.
 */
const NOTHING = [0, 0, 0];

export class Instance {
  readonly #tether = new Tether();
  readonly #glue: ReturnType<typeof link>;
  readonly #handles = new WeakMap<Definition, AgentHandle>();
  /** How to fail each call that has not been answered. */
  readonly #calls = new Set<(reason: Error) => void>();
  readonly #onTrap: (trap: Error) => void;
  #ended?: Error;

  constructor(onTrap: (trap: Error) => void) {
    this.#onTrap = onTrap;
    this.#glue = link(
      compiled,
      (imported) => this.#tether.imports(imported),
      (exports) =>
        Object.fromEntries(
          Object.entries(exports).map(([name, it]) => [
            name,
            typeof it === "function" ? this.#guard(it as Export) : it,
          ]),
        ),
    );
  }

  get working(): boolean {
    return this.#calls.size > 0;
  }

  handle(definition: Definition): AgentHandle {
    const handle = this.#handles.get(definition) ?? new this.#glue.AgentHandle(...definition);
    this.#handles.set(definition, handle);
    return handle;
  }

  /** Rejects if the instance ends before it has answered. */
  async call<T>(definition: Definition, call: (handle: AgentHandle) => Promise<T>): Promise<T> {
    if (this.#ended) throw this.#ended;
    const { promise: ended, reject } = Promise.withResolvers<never>();
    this.#calls.add(reject);
    try {
      return await Promise.race([ended, call(this.handle(definition))]);
    } finally {
      this.#calls.delete(reject);
    }
  }

  end(reason: Error): void {
    this.#ended = reason;
    for (const reject of this.#calls) reject(reason);
    this.#tether.cut();
  }

  #guard(enter: Export): Export {
    return (...args) => {
      if (this.#ended) return NOTHING;
      try {
        return enter(...args);
      } catch (error) {
        if (this.#ended) return NOTHING;
        if (!isTrap(error)) throw error;
        this.end(new Error("The wasm instance trapped, and was replaced", { cause: error }));
        this.#onTrap(error);
        return NOTHING;
      }
    };
  }
}

type Export = (...args: unknown[]) => unknown;

/** A stack overflow is a `RangeError`. */
function isTrap(error: unknown): error is Error {
  return error instanceof WebAssembly.RuntimeError || error instanceof RangeError;
}
