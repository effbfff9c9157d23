// Takes the wasm module's calls to JavaScript; `src/host/hooks.rs` is its other side. Data crosses
// as JSON, beside `env` and one of the runtime's objects.

import type { FailureContext } from "../agent/options.ts";
import { assert } from "../shared/assert.ts";
import type { AnyEnv, Awaitable } from "../shared/context.ts";

/** An answer of `undefined` is read as `null`. */
export type Hook<Message, Beside, Answer> = (
  message: Message,
  env: AnyEnv,
  object: Beside,
) => Awaitable<null extends Answer ? Answer | undefined : Answer>;

type FailureHook = (error: unknown, context: FailureContext) => unknown;

type AnyHook = Hook<never, never, unknown>;

export interface ToolRuntime {
  signal: AbortSignal;
  progress?(report: string): void;
  /** Taken away when the call ends. */
  messages?(): string | undefined;
  /** Absent if the conversation has none. Taken away when the call ends. */
  files?: { (): string; (id: string): ReadableStream<Uint8Array> };
  /** The bytes of the files that the tool returned. */
  blobs?: Blob[];
}

export interface Dispatcher {
  call(name: string, message: string, env: AnyEnv, object: never): unknown;
  log(line: string, env: AnyEnv, error: unknown): void;
}

export function dispatcher<Callbacks extends Partial<Record<keyof Callbacks, AnyHook>>>(
  callbacks: Callbacks,
  onFailure?: FailureHook,
): Dispatcher {
  return {
    call(name, message, env, object) {
      const callback = callbacks[name as keyof Callbacks];
      assert(callback, `There is no callback named ${name}`);
      const answer = callback(JSON.parse(message) as never, env, object);
      if (name === "bucket") return answer;
      return then<unknown, unknown>(answer, name === "model" ? withHandle : encode);
    },
    log: logger(onFailure),
  };
}

export function logger(onFailure?: FailureHook): Dispatcher["log"] {
  return (line, env, error) => {
    if (error === undefined) return console.log(line);
    const record = JSON.parse(line);
    console.error(JSON.stringify({ ...record, ...outline(error) }));
    const { tenantId, actorId, session, taskId, toolName } = record;
    const caller = actorId === undefined ? undefined : { tenantId, actorId };
    // Later, so that the hook never runs inside a call into the engine.
    Promise.resolve()
      .then(() => onFailure?.(error, { env, caller, session, taskId, toolName }))
      .catch((thrown) =>
        console.error(
          JSON.stringify({
            event: "onStreamFailure.threw",
            ...caller,
            session,
            ...outline(thrown),
          }),
        ),
      );
  };
}

/** JSON cannot carry a model's handle, so that crosses beside it. */
export function withHandle(model: unknown): unknown {
  const { handle, ...data } = model as { handle?: object };
  return { json: encode(data), handle };
}

/** Most callbacks are synchronous, and a promise for each would be paid on every request. */
export function then<T, U>(value: Awaitable<T>, next: (value: T) => Awaitable<U>): Awaitable<U> {
  const pending = typeof (value as PromiseLike<T> | undefined)?.then === "function";
  return pending ? Promise.resolve(value).then(next) : next(value as T);
}

/** Half a character, such as `slice` leaves, is not text that Rust can hold. */
export function encode(value: unknown): string | undefined {
  // Only such a half is written as `\ud…`. A replacer would take `stringify` off its fast path.
  return JSON.stringify(value)?.replace(/\\(?:\\|(ud[89a-f]..))/g, (all, half) =>
    half ? "\ufffd" : all,
  );
}

/** What kind of error it is and where it was thrown, without its message. */
function outline(error: unknown): object {
  if (!(error instanceof Error)) return { error: typeof error };
  const frames = error.stack?.slice(String(error).length);
  return { error: error.name, at: frames?.match(/^\s+at (.+)$/m)?.[1] };
}
