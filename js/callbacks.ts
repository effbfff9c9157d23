// The door through which the wasm module calls the user's code; `src/host/agent.rs` is its other
// side. Data crosses as JSON, beside `env` and one of the runtime's objects.

import type { AgentOptions } from "./agent.ts";
import type { AnyEnv, Awaitable, CallerContext, Dynamic, TaskContext } from "./context.ts";
import type { ActionContext, ToolContext } from "./tool.ts";
import type { CompiledTool } from "./toolbox.ts";

type Handler = (message: never, env: AnyEnv, extra: never) => unknown;

interface ToolMessage {
  tool: string;
  input: unknown;
  context: ActionContext;
}

interface RunMessage
  extends ToolMessage,
    Pick<ToolContext, "idempotencyKey" | "answers" | "state"> {
  maxLength: number;
}

interface CommandMessage {
  name: string;
  args: string;
  context: CallerContext;
}

export interface Callbacks {
  call(name: string, message: string, env: AnyEnv, extra: never): Awaitable<string | undefined>;
  report(error: unknown): void;
}

export function callbacks(options: AgentOptions, tools: Map<string, CompiledTool>): Callbacks {
  const handlers: Record<string, Handler> = {
    admission: (_, env) => resolve(options.admission, { env }),
    authenticate: (_, env, request: Request) =>
      then(options.authenticate?.(request, { env }), identity),
    context: (context: CallerContext, env, request: Request) =>
      options.context?.(request, { ...context, env }),
    model: (context: TaskContext, env, signal: AbortSignal) =>
      resolve(options.model, { ...context, env, signal }),
    system: (context: TaskContext, env, signal: AbortSignal) =>
      resolve(options.system ?? "", { ...context, env, signal }),
    check: (
      { tool, input, validated, context }: ToolMessage & { validated: boolean },
      env,
      signal: AbortSignal,
    ) => tools.get(tool)?.check(input, validated, { ...context, env, signal }),
    run: ({ tool, input, context, maxLength, ...rest }: RunMessage, env, signal: AbortSignal) =>
      tools.get(tool)?.run(input, { ...context, ...rest, env, signal }, maxLength),
    async command({ name, args, context }: CommandMessage, env) {
      const result = await options.commands?.[name]?.run(args, { ...context, env });
      return typeof result === "string"
        ? { message: result, success: true }
        : { success: true, ...result };
    },
  };
  return {
    call: (name, message, env, extra) =>
      then(handlers[name]?.(JSON.parse(message) as never, env, extra), encode),
    report(error) {
      const { onStreamFailure = console.error } = options;
      // Later, so that the hook never runs inside a call into the engine.
      Promise.resolve(error).then(onStreamFailure).catch(console.error);
    },
  };
}

function resolve<T, Context>(option: Dynamic<T, Context>, context: Context): Awaitable<T> {
  return typeof option === "function"
    ? (option as (context: Context) => Awaitable<T>)(context)
    : option;
}

/** Most callbacks are synchronous, and a promise for each would be paid on every request. */
function then<T, U>(value: Awaitable<T>, next: (value: T) => U): Awaitable<U> {
  const pending = typeof (value as PromiseLike<T> | undefined)?.then === "function";
  return pending ? Promise.resolve(value).then(next) : next(value as T);
}

/** Half a character, such as `slice` leaves, is not text that Rust can hold. */
function encode(value: unknown): string | undefined {
  return JSON.stringify(value, (_, item) =>
    typeof item === "string" ? item.toWellFormed() : item,
  );
}

function identity(caller: unknown): object | null {
  if (!caller) return null;
  const { tenantId, actorId, roles } = Object(caller);
  // Mending such an id could turn it into another caller's.
  const sound = [tenantId, actorId].every((id) => typeof id === "string" && id.isWellFormed());
  if (!sound)
    throw new TypeError("authenticate must give strings as tenantId and actorId, or null");
  return { tenantId, actorId, roles: roles ?? [] };
}
