// One instance of the wasm module. After a trap, or a call that the runtime terminated, its memory
// cannot be trusted, so it is never called again.

import { type Each, link, type Runner } from "#wasm/link.js";
import type { AgentHandle, RoutesHandle, TasksHandle } from "#wasm/stayline.js";
import compiled from "#wasm/stayline_bg.wasm";
import type { Dispatcher } from "./dispatcher.ts";
import { type Stream, tracked } from "./streams.ts";

/** Makes one of the glue's objects. It is called once for each instance that needs that object. */
export type Open<Handle> = (instance: Instance) => Handle;

/** The clock, timers and `fetch` that a host gives an instance in place of the globals. */
export interface InstanceResources {
  imports: object;
  /** Cancels the timers and requests that the instance started. */
  cut(): void;
  /** Stands between the instance and an agent's callbacks. */
  intercept?(hooks: Dispatcher, config: string): Dispatcher;
}

/** The instance ended before it had answered. */
export class Ended extends Error {}

/**
 * What an ended instance returns, which the glue takes for success. A throw would come out of some
 * timer or promise callback, and end the process.
 */
const NOTHING = [0, 0, 0];

export class Instance {
  readonly #glue: ReturnType<typeof link>;
  readonly #handles = new WeakMap<Open<unknown>, unknown>();
  /** How to fail each call that has not been answered. */
  readonly #calls = new Set<(reason: Error) => void>();
  readonly #streams = new Set<Stream>();
  readonly #onBroken: (cause: unknown) => void;
  readonly #resources: InstanceResources | undefined;
  /** The calls into wasm that have not returned. A termination runs no `finally`, so it shows here. */
  #depth = 0;
  #ended?: Ended;

  constructor(onBroken: (cause: unknown) => void, resources?: InstanceResources) {
    this.#onBroken = onBroken;
    this.#resources = resources;
    this.#glue = link(
      compiled,
      ({ StreamWriter, drain, run }) => ({
        StreamWriter: tracked(StreamWriter, this.#streams),
        drain: ((stream, each, isTokens) =>
          drain(stream, (chunk) => this.#enter(each, chunk), isTokens)) satisfies typeof drain,
        run: ((runner, poll, slot) =>
          run(runner, (slot) => this.#poll(runner, poll, slot), slot)) satisfies typeof run,
        // The `worker` crate would end the whole isolate at a panic. The trap that follows is enough.
        abortIsolate(): void {},
        ...resources?.imports,
      }),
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

  get ended(): Ended | undefined {
    return this.#ended;
  }

  /** Either wasm is on the stack, or it was when an execution was terminated. */
  get entered(): boolean {
    return this.#depth > 0;
  }

  /** Whether the instance is still usable. Call this only where no wasm can be on the stack. */
  check(): boolean {
    if (this.#depth > 0) {
      this.#depth = 0;
      this.#break("An execution was terminated");
    }
    return !this.#ended;
  }

  /**
   * Runs `check` from a timer, when no wasm can be on the stack. A microtask is too soon, since
   * workerd runs those from inside `console.log`.
   */
  async checkLater(): Promise<void> {
    await new Promise((resolve) => setTimeout(resolve));
    this.check();
  }

  agent(config: string, hooks: Dispatcher): AgentHandle {
    const called = this.#resources?.intercept?.(hooks, config) ?? hooks;
    return new this.#glue.AgentHandle(config, this.#outside(called));
  }

  routes(agent: AgentHandle, options: object): RoutesHandle {
    return new this.#glue.RoutesHandle(agent, options);
  }

  tasks(
    agent: AgentHandle,
    store: Dispatcher,
    takesAnswers: boolean,
    pollMs?: number,
  ): TasksHandle {
    return new this.#glue.TasksHandle(agent, this.#outside(store), takesAnswers, pollMs);
  }

  handle<Handle>(open: Open<Handle>): Handle {
    if (!this.#handles.has(open)) this.#handles.set(open, open(this));
    return this.#handles.get(open) as Handle;
  }

  free(open: Open<{ free(): void }>): void {
    if (this.#handles.has(open)) this.handle(open).free();
    this.#handles.delete(open);
  }

  /** Rejects if the instance ends before it has answered. */
  call<Handle, T>(open: Open<Handle>, use: (handle: Handle) => Promise<T>): Promise<T> {
    return new Promise((resolve, reject) => {
      if (this.#ended) throw this.#ended;
      const answer = use(this.handle(open));
      if (this.#ended) throw this.#ended;
      this.#calls.add(reject);
      const settle =
        <Value>(finish: (value: Value) => void) =>
        (value: Value) => {
          this.#calls.delete(reject);
          finish(value);
        };
      answer.then(settle(resolve), settle(reject));
    });
  }

  end(reason: Ended): void {
    this.#ended = reason;
    for (const reject of this.#calls) reject(reason);
    this.#calls.clear();
    for (const stream of this.#streams) stream.cut();
    this.#resources?.cut();
  }

  #poll(runner: Runner, poll: (slot: number) => unknown, slot: number): unknown {
    if (!this.entered) return !this.#ended && poll(slot);
    void this.checkLater().then(() => runner.wake());
    return runner;
  }

  #enter(each: Each, chunk: Uint8Array): ReturnType<Each> {
    if (!this.entered) return !this.#ended && each(chunk);
    return this.checkLater().then(() => this.#enter(each, chunk));
  }

  #break(cause: unknown): void {
    if (this.#ended) return;
    this.end(new Ended("The wasm instance broke, and was replaced", { cause }));
    this.#onBroken(cause);
  }

  #guard(enter: Export): Export {
    return (...args) => {
      if (!this.#ended) {
        this.#depth++;
        try {
          const result = enter(...args);
          if (!this.#ended) return result;
        } catch (error) {
          if (!this.#ended && !isTrap(error)) throw error;
          this.#break(error);
        } finally {
          this.#depth--;
        }
      }
      // Unwinds the wasm that is still on the stack, and rolls back a transaction that it is in.
      if (this.#depth > 0) throw this.#ended;
      return NOTHING;
    };
  }

  /**
   * Wasm holds no borrow while it calls the user's code. So a termination in there, as by a runaway
   * tool, costs only the future that made the call, and other sessions carry on.
   */
  #outside({ call, log }: Dispatcher): Dispatcher {
    const outside: Dispatcher["call"] = (name, message, env, object) => {
      const depth = this.#depth;
      this.#depth = 0;
      try {
        const answer = call(name, message, env, object);
        if (this.#ended) throw this.#ended;
        return answer;
      } finally {
        this.#depth = depth;
      }
    };
    return { call: outside, log };
  }
}

type Export = (...args: unknown[]) => unknown;

/** A stack overflow is a `RangeError`. */
function isTrap(error: unknown): boolean {
  return error instanceof WebAssembly.RuntimeError || error instanceof RangeError;
}
