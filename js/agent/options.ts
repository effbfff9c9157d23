import type { Access, Limits } from "../ffi/contract.ts";
import type { Model } from "../models/model.ts";
import type { A2aOptions } from "../protocols/a2a.ts";
import type { McpOptions } from "../protocols/mcp.ts";
import type { AgentEvent, TaskRecord } from "../protocols/records.ts";
import type {
  AnyEnv,
  Awaitable,
  Caller,
  CallerContext,
  ContextOf,
  Dynamic,
  EnvContext,
  Json,
  TaskContext,
} from "../shared/context.ts";
import type { Exact } from "../shared/exact.ts";
import type { ModelMessage } from "../tools/ai-tool.ts";
import type { JsonSchema } from "../tools/schema.ts";
import type { AnyTool, TypedSchema } from "../tools/tool.ts";
import type { TracingOptions } from "../tracing/export.ts";

/** One shared bearer token, or none, with the reason why that is safe. */
export type Admission = { token: string } | { open: true; openReason: string };

export interface CommandResult {
  message: string;
  /** True unless you say. */
  success?: boolean;
  data?: unknown;
}

export interface Command<Env = AnyEnv> {
  description: string;
  run(args: string, context: CallerContext<Env>): Awaitable<string | CommandResult>;
}

/** What we use of an R2 bucket. */
export interface Bucket {
  put(key: string, bytes: never, options: never): Promise<unknown>;
  get(key: string): Promise<{ body: unknown } | null>;
  delete(keys: string[]): Promise<unknown>;
  list(options: {
    prefix: string;
    cursor?: string;
  }): Promise<{ objects: { key: string }[]; truncated: boolean; cursor?: string }>;
}

/** A bound on what a tenant's model calls may spend. Calls share it by `key` and `windowMs`. */
export type Budget = Exact<{
  key: string;
  /** Input and output together. */
  maxTokens?: number;
  /** It needs a model with a `price`. */
  maxDollars?: number;
  /** How long each call counts. */
  windowMs: number;
}>;

/** What is known of where a failure happened. */
export interface FailureContext<Env = AnyEnv> extends EnvContext<Env> {
  caller?: Pick<Caller, "tenantId" | "actorId">;
  session?: string;
  taskId?: string;
  toolName?: string;
}

/** What the `context` option may pick from, besides the request's URL and headers. */
export interface ContextSource<Env = AnyEnv> extends CallerContext<Env> {
  /** On `/chat`: the fields that the page added to its request. Like all input, validate them. */
  body?: Record<string, Json>;
  /** On `/chat`: the message's metadata. */
  metadata?: Json;
}

export interface ModelCallContext<Env = AnyEnv, Context = Json> extends TaskContext<Env, Context> {
  /** How many model calls the task has made. */
  modelCalls: number;
  /** What the model would be sent. Read it before you return. */
  readonly messages: ModelMessage[];
}

/** `Picked` is what `context` gives, and `Output` what `output` does. */
export interface AgentOptions<Env = AnyEnv, Picked = unknown, Output = unknown> {
  name: string;
  system?: Dynamic<string, TaskContext<Env, ContextOf<Picked>>>;
  /** `GET /context` also asks for the model, outside any task. */
  model: Dynamic<Model, CallerContext<Env> & Partial<TaskContext<Env, ContextOf<Picked>>>>;
  tools?: Record<string, AnyTool<Env, ContextOf<Picked>>>;
  /** Runs before each model call. `{ stop }` ends the turn with those words, and makes no call. */
  beforeModel?(
    context: ModelCallContext<Env, ContextOf<Picked>>,
  ): Awaitable<{ stop?: string | undefined } | undefined> | Awaitable<void>;
  /** Changes what people and tools say, before it is stored. The same text must give the same result. */
  redact?(text: string, context: CallerContext<Env>): Awaitable<string>;
  /** The schema of an object, which each task's last answer must fit. */
  output?: TypedSchema<Output> | JsonSchema;
  /** Sends OpenTelemetry spans. */
  tracing?: TracingOptions<Env>;
  /** Gives the model an `ask_user` tool. */
  askUser?: boolean;
  commands?: Record<string, Command<Env>>;
  /** Says who is asking, or null for no one. Give this or `admission`. */
  authenticate?(
    request: Request,
    context: EnvContext<Env>,
  ): Awaitable<Caller | null | undefined | "insufficient_scope">;
  /** For a deployment with one user. Give this or `authenticate`. */
  admission?: Dynamic<Admission, EnvContext<Env>>;
  /** Can only narrow what a caller may do with a task. Anything but `true` is a no. */
  authorize?(
    caller: Required<Caller>,
    task: TaskRecord,
    operation: Access,
    context: EnvContext<Env> & { session?: string },
  ): Awaitable<boolean>;
  /** Lets these roles find a tenant's callers, and read their conversations and timelines. */
  supportRoles?: readonly string[];
  /** Refuses with 429, before any object wakes, by giving `false` or `{ success: false }`. */
  limit?(
    caller: Required<Caller>,
    context: EnvContext<Env> & { request: Request },
  ): Awaitable<boolean | { success: boolean }>;
  /** Told, at least once, of what happens in the inbox. If it throws, it is tried again for a day. */
  onEvent?(event: AgentEvent, context: EnvContext<Env> & { signal: AbortSignal }): unknown;
  /** Also tells `onEvent` of these. */
  events?: readonly ("turn.ended" | "prompt.opened")[];
  /** What each model call counts against. Past any of them, its task is stopped. */
  budgets?: Dynamic<readonly (Budget | false)[], TaskContext<Env, ContextOf<Picked>>>;
  /** Keeps daily totals by model and by caller, for `GET /usage`. */
  usage?: boolean;
  /** Picks facts from a request, such as its locale. The model sees them beside the message. */
  context?(request: Request, context: ContextSource<Env>): Awaitable<Picked>;
  /** Keeps new files in a bucket, and not in their sessions' own storage. */
  files?: { bucket: Dynamic<Bucket, EnvContext<Env>> };
  /** Serves some of the tools to MCP clients, at `/mcp`. */
  mcp?: McpOptions<Env>;
  /** Serves the agent over A2A, at `/a2a`. */
  a2a?: A2aOptions<Env>;
  /** Other sites whose pages may call this agent. */
  allowedOrigins?: readonly string[];
  /** The path under which every route is served. */
  basePath?: string;
  /** Our own origin as browsers see it, when a proxy hides it. */
  publicUrl?: string;
  /** The names that the classes are bound to: `SESSION` and `DIRECTORY` unless you say. */
  bindings?: { session?: string; directory?: string };
  limits?: Partial<Limits>;
  /** The general error hook: it gets each failure in full. The log leaves that out, since it may quote prompts or secrets. */
  onStreamFailure?(error: unknown, context: FailureContext<Env>): unknown;
}
