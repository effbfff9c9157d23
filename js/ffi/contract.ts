// Generated from the Rust types by scripts/generate. `src/hooks` documents them.

import type { AgentEvent, TaskState } from "../protocols/wire.ts";
import type { Caller, Json } from "../shared/context.ts";
import type { Hook, ToolRuntime } from "./dispatcher.ts";

export interface Hooks {
  admission: Hook<null, undefined, Admission | null>;
  authenticate: Hook<null, Request, Identified>;
  limit: Hook<Context, Request, boolean>;
  context: Hook<Context, Request, unknown>;
  resource: Hook<null, undefined, Resource | null>;
  secret: Hook<null, undefined, string | null>;
  extendedCard: Hook<Context, undefined, unknown>;
  authorize: Hook<Authorization, undefined, boolean>;
  command: Hook<CommandCall, undefined, CommandResult>;
  model: Hook<Context, AbortSignal | undefined, Model & { handle?: object }>;
  system: Hook<Context, AbortSignal, string>;
  hidden: Hook<Context, AbortSignal, string[]>;
  beforeModel: Hook<Within, ToolRuntime, string | null>;
  output: Hook<string, undefined, Validated>;
  redact: Hook<Within, undefined, string[]>;
  trace: Hook<Within, undefined, void>;
  budgets: Hook<Context, AbortSignal, Budget[]>;
  bucket: Hook<null, undefined, object>;
  event: Hook<AgentEvent, AbortSignal, void>;
  check: Hook<CheckCall, ToolRuntime, Checked>;
  run: Hook<RunCall, ToolRuntime, Returned>;
  reconcile: Hook<RunCall, ToolRuntime, Reconciled>;
}

export type Access = "read" | "cancel" | "input" | "wake" | "submit" | "dispatch";
export type AskResponse =
  { text?: string; type: "answer"; values: string[] } | { type: "cancelled" };
export type Author = { id?: string; name?: string; type: AuthorKind };
export type AuthorKind = "user" | "agent" | "staff" | "host";
export type Authorization = {
  caller: Required<Caller>;
  operation: Access;
  session?: string;
  task: TaskRecord;
};
export type CheckCall = {
  context: Context;
  input: Json;
  maxDepth: number;
  tool: string;
  validated: boolean;
  withRule: boolean;
};
export type CommandCall = { args: string; context: Context; name: string };
export type Context = {
  actionId?: string;
  body?: Json;
  caller: Required<Caller>;
  clientCapabilities?: Json;
  context?: Json;
  metadata?: Json;
  runsTools?: boolean;
  session?: string;
  taskId?: string;
  traceparent?: string;
};
/** The bounds of an agent, with times in ms. `docs/limits.md` says what happens at each. */
export interface Limits {
  /** Rounds of questions from one tool call. 16. */ askRounds: number;
  /** Attempts at one model call, or at one read that restarts keep interrupting. 4. */
  attempts: number;
  /** How long a settled audit row is kept. 0, which is for ever. */
  auditMs: number;
  /** How long an MCP client without Tasks waits for a result before it gets a handle. 20 s. */
  blockingMs: number;
  /** A request body. 1 MiB. */
  bodyBytes: number;
  /** A request body on `/chat`, where a client may send its whole history. 8 MiB. */
  chatBytes: number;
  /** How long a handoff waits in the inbox before it returns to the agent. 30 min. */
  claimMs: number;
  /** One file. 20 MiB. */
  fileBytes: number;
  /** How long after a write's time-out before it may be declared absent. 60 s. */
  graceMs: number;
  /** The interval between heartbeats on an idle stream. 15 s. */
  heartbeatMs: number;
  /** The same, for a message from `agent.as`. 100. */
  hostQueue: number;
  /** A session name, a request key or a caller's id. 512. */
  idBytes: number;
  /** Nesting in a request body or a tool's arguments. 64. */
  jsonDepth: number;
  /** How long a link to a file works. 1 h. */
  linkMs: number;
  /** What all the requests and sessions of one isolate or process may hold at once. 40 MiB. */
  memoryBytes: number;
  /** Model calls in one task. 25. */
  modelCalls: number;
  /** Tool calls that one session checks or runs at once. 6, since a Worker has six connections. */
  parallelCalls: number;
  /** How long a prompt stays open. 24 h. */
  promptMs: number;
  /** Messages waiting behind the running turn. 10. */
  queue: number;
  /** How long a handoff's holder may be quiet before it returns to the inbox. 15 min. */
  quietMs: number;
  /** Open event streams on one session, and on one caller's inbox. 32. */
  readers: number;
  /** Further answers that are asked for when one does not fit `output`. 2. */
  repairs: number;
  /** How long an identical write over MCP counts as a repeat of one that has ended. 10 min. */
  repeatMs: number;
  /** One message from the model: text, reasoning and tool arguments together. 1 MiB. */
  replyBytes: number;
  /** How long a task that was begun over MCP is kept, which is at least `repeatMs`. 30 days. */
  retentionMs: number;
  /** The longest `Retry-After` that a turn waits out. 10 min. */
  retryAfterMs: number;
  /** All the files of one session. 1 GiB. */
  sessionFileBytes: number;
  /** How long an idle conversation is kept. 0, which is for ever. */
  sessionMs: number;
  /** How long a model may produce nothing. 120 s. */
  silenceMs: number;
  /** How long one stream lasts before its client must resume. 15 min. */
  streamMs: number;
  /** Tokens in one task, input and output together. 2 million. */
  taskTokens: number;
  /** How long a model may produce nothing while its provider says that it is reasoning. 15 min. */
  thinkingMs: number;
  /** Tool calls in one message from the model. 128. */
  toolCalls: number;
  /** What is stored of a tool's result. 1 MiB. */
  toolResultBytes: number;
  /** What the model sees of a tool's result. 64 KiB. */
  toolResultViewBytes: number;
  /** How long a tool may run, unless it names its own time-out. 60 s. */
  toolTimeoutMs: number;
  /** How long an upload that no message uses is kept. 24 h. */
  uploadMs: number;
  /** Deferred or unknown actions per session, and approvals waiting on staff per caller. 100. */
  waitingActions: number;
  /** How soon work that a restart cut off is picked up when no client asks. 30 s. */
  watchdogMs: number;
}

export type RunCall = {
  answers: [string, AskResponse][];
  context: Context;
  idempotencyKey?: string;
  input: Json;
  isDirect: boolean;
  maxLength: number;
  responses: [string, Json][];
  state?: Json;
  tool: string;
};
/** A task as `authorize` sees it. Only the audit asks about a task that is `deleted`. */
export interface TaskRecord {
  createdAt: number;
  id: string;
  identity: { actorId: string; tenantId: string };
  revision: number;
  state: TaskState | "deleted";
  updatedAt: number;
}

export type Within = { context: Context; data: Json };
export type Admission = { open?: boolean; openReason?: string; token?: string };
export type Approval =
  | "nobody"
  | "caller"
  | { role: { role: string; summary?: string } }
  | { steps: Step[] }
  | { deny: string };
export type Ask = {
  allowEmpty?: boolean;
  allowFreeText?: boolean;
  description?: string;
  masked?: boolean;
  maxSelect?: number;
  minSelect?: number;
  options?: Choice[];
  placeholder?: string;
  title: string;
};
export type Block =
  | { text: string }
  | { content: unknown }
  | { fault: unknown }
  | { file: { name: string } }
  | { stored: string };
export type Budget = { key: string; maxDollars?: number; maxTokens?: number; windowMs: number };
export type Card = {
  about: unknown;
  extensions: { declaration: unknown; required: boolean; uri: string }[];
  hasExtended: boolean;
  pushOrigins: readonly string[];
  supplied?: boolean;
};
export type Catalog = {
  ask: boolean;
  instructions?: string;
  name: string;
  tools: Exposed[];
  version: string;
};
export type Checked = { invalid: string } | { ready: Prepared };
export type Choice = { description?: string; label: string; value: string };
export type CommandResult = { data?: unknown; message: string; success: boolean };
export type Config = {
  a2a?: Card;
  allowedOrigins?: readonly string[];
  basePath?: string;
  commands?: { [k: string]: string };
  directoryBinding?: string;
  events?: readonly string[];
  has?: Implemented;
  mcp?: Catalog;
  output?: unknown;
  policies?: {
    name: string;
    version?: string;
    hasSubject: boolean;
    hasPreview: boolean;
    reconciles: boolean;
  }[];
  publicUrl?: string;
  sessionBinding?: string;
  supportRoles?: readonly string[];
  tools?: ToolSpec[];
  tracing?: Tracing;
  usage?: boolean;
};
export type Effect = "read" | "write";
export type Escalation = { afterMs: number; role: string };
export type Exposed = {
  description: string;
  effect: Effect;
  fullSchema?: unknown;
  headers: [string, string[]][];
  inputSchema: unknown;
  name: string;
  task?: "optional" | "required" | null;
};
export type HandOff = { role: string; summary?: string };
export type Identified = "insufficientScope" | "nobody" | { caller: Required<Caller> };
export type Implemented = {
  admission?: boolean;
  authorize?: boolean;
  beforeModel?: boolean;
  bucket?: boolean;
  budgets?: boolean;
  context?: boolean;
  event?: boolean;
  hidden?: boolean;
  limit?: boolean;
  redact?: boolean;
};
export type InputMethod = "elicitation/create" | "sampling/createMessage" | "roots/list";
export type Model = {
  options: ModelConfig;
  provider: "openai" | "openaiResponses" | "anthropic" | "workersAI" | "aiSdk";
};
export type ModelConfig = {
  apiKey?: string;
  baseUrl?: string;
  body?: { [k: string]: unknown };
  contextWindow?: number;
  headers?: { [k: string]: string };
  model?: string;
  price?: Price;
};
export type Prepared = {
  approval: Approval;
  editable?: readonly string[];
  effect: Effect;
  input: unknown;
  preview?: Preview;
  quotas?: Quota[];
  subject?: string;
  timeoutMs?: number;
  version?: string;
};
export type Preview = { facts: [string, string][]; title: string };
export type Price = { cacheRead?: number; cacheWrite?: number; input: number; output: number };
export type Quota = { amount: number; key: string; max: number; over?: string; windowMs: number };
export type Reconciled = { confirmed: string } | "absent" | "unknown";
export type Resource = { issuers: readonly string[]; scopes?: readonly string[] };
export type Returned =
  | { result: Block[] }
  | { refused: Block }
  | { needsInput: { questions: ToolQuestion[]; state?: unknown } }
  | { needsTask: unknown }
  | { pending: number }
  | { handOff: HandOff };
export type Step = {
  count: number;
  escalate?: Escalation;
  expiresMs?: number;
  role?: string;
  summary?: string;
};
export type ToolQuestion =
  | { ask: { ask: Ask; key: string } }
  | { request: { key: string; method: InputMethod; params: unknown } }
  | { tool: string };
export type ToolSpec = {
  description: string;
  examples?: unknown[];
  name: string;
  parameters: unknown;
  providerOptions?: unknown;
  strict?: boolean;
};
export type Tracing = { content: boolean };
export type Validated = { output: unknown } | { problems: string };
