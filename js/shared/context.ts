export type Json = string | number | boolean | null | Json[] | { [key: string]: Json };

export type Awaitable<T> = T | PromiseLike<T>;

/** A value, or a callback that gives it. */
export type Dynamic<T, Context> = T | ((context: Context) => Awaitable<T>);

/** The bindings of an agent that does not name its own type for them. */
// biome-ignore lint/suspicious/noExplicitAny: an untyped `env.NAME` must be usable as it is
export type AnyEnv = any;

/** Who is asking, as you verified it. */
export interface Caller {
  tenantId: string;
  actorId: string;
  roles?: readonly string[];
}

export interface EnvContext<Env = AnyEnv> {
  env: Env;
}

export interface CallerContext<Env = AnyEnv> extends EnvContext<Env> {
  caller: Required<Caller>;
  /** The conversation's name. Absent outside one, as over MCP, and once it is deleted. */
  session?: string;
}

export interface TaskContext<Env = AnyEnv> extends CallerContext<Env> {
  taskId: string;
  /** What the agent's `context` option picked from the request that began this task. */
  context?: Json;
  /** Fires when the result is no longer wanted. For a write, only its time-out does that. */
  signal: AbortSignal;
}
