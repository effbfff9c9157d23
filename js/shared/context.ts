export type Json = string | number | boolean | null | Json[] | { [key: string]: Json };

export type Awaitable<T> = T | PromiseLike<T>;

/** A value, or a callback that gives it. */
export type Dynamic<T, Context> = T | ((context: Context) => Awaitable<T>);

/** A call whose arguments hold one of these is refused. */
type Unstorable =
  | symbol
  | CallableFunction
  | ReadonlySet<unknown>
  | ReadonlyMap<unknown, unknown>
  | ArrayBuffer
  | ArrayBufferView
  | RegExp;

/** A value once it has been stored as JSON, where a `Date` is a string. */
export type Stored<T> = T extends Json
  ? T
  : T extends { toJSON(): infer Text }
    ? Text
    : T extends Unstorable
      ? never
      : T extends object
        ? { [Key in keyof T]: Stored<T[Key]> }
        : T;

/** JSON leaves out a field that is `undefined`. */
type Sparse<T> = T extends Json
  ? T
  : T extends readonly (infer Item)[]
    ? Sparse<Item>[]
    : T extends object
      ? { [Key in keyof T as undefined extends T[Key] ? never : Key]: Sparse<T[Key]> } & {
          [Key in keyof T as undefined extends T[Key] ? Key : never]?: Sparse<T[Key]>;
        }
      : T;

/** A tool whose `context` is only `Json` must fit every agent. */
type OrJson<T> = [T] extends [Json] ? T : Json;

/** The `context` of callbacks, for a `context` option that gives `Picked`. */
export type ContextOf<Picked> = NoInfer<
  unknown extends Picked ? Json : OrJson<Sparse<Stored<NonNullable<Picked>>>>
>;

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

export interface RequestContext<Env = AnyEnv, Context = Json> extends CallerContext<Env> {
  /** What the agent's `context` option picked from the request that began this work. */
  context?: Context;
}

export interface TaskContext<Env = AnyEnv, Context = Json> extends RequestContext<Env, Context> {
  taskId: string;
  /** With `tracing`: the W3C header that puts your own requests in the task's trace. */
  traceparent?: string;
  /** Fires when the result is no longer wanted. For a write, only its time-out does that. */
  signal: AbortSignal;
}
