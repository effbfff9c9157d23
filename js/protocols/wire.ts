// Generated from the Rust types by scripts/generate. Times are epoch milliseconds.

import type { Json } from "../shared/context.ts";

export interface AgentEvent {
  /** The same on every delivery. */ id: string;
  item?: InboxItem;
  /** The outcome of the approval, action or task. */
  outcome?: string;
  taskId: string;
  tenantId: string;
  type:
    | "approval.opened"
    | "approval.closed"
    | "outcome.unknown"
    | "outcome.settled"
    | "task.ended";
}

export interface AskPrompt {
  expiresAt: number;
  id: string;
  request: AskRequest;
}

export interface AskRequest {
  allowEmpty?: boolean;
  allowFreeText?: boolean;
  description?: string;
  id: string;
  masked?: boolean;
  maxSelect?: number;
  minSelect?: number;
  options?: Choice[];
  placeholder?: string;
  title: string;
}

/** The answer to an ask. */
export type AskResponse =
  { text?: string; type: "answer"; values?: string[] } | { type: "cancelled" };

export interface AuditRow {
  approved: boolean | null;
  decidedAt: number | null;
  decidedBy: string | null;
  dispatchedAt: number | null;
  id: string;
  idempotencyKey: string | null;
  outcome: string;
  preparedHash: string;
  reason: string | null;
  requestedAt: number;
  requestedBy: string;
  result: string | null;
  role: string | null;
  /** Each outcome that the action has had, oldest first. */
  settlements: Settlement[];
  taskId: string;
  toolArgs: Json | null;
  toolName: string;
}

export interface AuditRowPage {
  items: AuditRow[];
  /** The cursor of the next page, if there is one. */
  next?: string;
}

/** Why a model call failed, in words that are safe to show a client. */
export type Cause =
  | "credentials"
  | "quota"
  | "rate"
  | "context"
  | "outage"
  | "silence"
  | "rejected"
  | "filtered"
  | "garbled"
  | "length"
  | "oversize"
  | "setup"
  | "restarts"
  | "memory"
  | "tool";

export interface Choice {
  description?: string;
  label: string;
  value: string;
}

export interface CommandRequest {
  args?: string;
  name: string;
}

export interface CommandResult {
  data?: Json;
  message: string;
  success: boolean;
}

export interface ContextState {
  maxTokens: number;
  remainingPercentage: number;
  usedPercentage: number;
  usedTokens: number;
}

export interface CursorGap {
  code: string;
  earliest: number;
  error: string;
  latest: number;
}

export type Decision =
  | { approved: boolean; preparedHash: string; reason?: string; outcome?: never; result?: never }
  | {
      outcome: "confirmed";
      reason?: string;
      result?: unknown;
      approved?: never;
      preparedHash?: never;
    }
  | { outcome: "absent"; reason?: string; approved?: never; preparedHash?: never };

export interface Done {
  ok: true;
}

export interface Executing {
  executing: boolean;
}

/** A stored file, and a link to it. */
export interface FileLink {
  bytes: number;
  id: string;
  /** What its bytes show it to be. */
  mediaType: string;
  name: string;
  /** Needs no credentials, and works for at most `linkMs`. */
  url: string;
}

export interface Grant {
  createdAt: number;
  toolName: string;
  /** The tool's `version` when the grant was given. The grant covers no other. */
  version?: string;
}

export interface GrantPage {
  items: Grant[];
  /** The cursor of the next page, if there is one. */
  next?: string;
}

/** An item, with the messages of its task, so that staff see what was asked. */
export interface InboxDetail {
  actionId: string;
  createdAt: number;
  expiresAt?: number;
  /** The files that the arguments name. */
  files?: FileLink[];
  id: string;
  /** For an unknown outcome: what to look for at the service that was called. */
  idempotencyKey?: string;
  kind: ItemKind;
  messages: Message[];
  preparedHash: string;
  requestedBy: string;
  /** The role that may decide the item. Without one, its requester does. */
  role?: string;
  summary?: string;
  taskId: string;
  toolArgs: Json | null;
  toolName: string;
}

export interface InboxItem {
  actionId: string;
  createdAt: number;
  expiresAt?: number;
  id: string;
  /** For an unknown outcome: what to look for at the service that was called. */
  idempotencyKey?: string;
  kind: ItemKind;
  preparedHash: string;
  requestedBy: string;
  /** The role that may decide the item. Without one, its requester does. */
  role?: string;
  summary?: string;
  taskId: string;
  toolArgs: Json | null;
  toolName: string;
}

export interface InboxItemPage {
  items: InboxItem[];
  /** The cursor of the next page, if there is one. */
  next?: string;
}

export type ItemKind = "approval" | "unknown";

export interface Me {
  actorId: string;
  /** Whether the caller may settle unknown outcomes and read the audit. A single user may. */
  isOperator: boolean;
  roles: string[];
  servesA2a: boolean;
  servesMcp: boolean;
  tenantId: string;
}

export interface Message {
  /** Joins a late outcome to its `tool` message. A model may use a call's id again. */
  actionId?: string;
  content: string;
  /** Why the turn failed after this message, as the `error` event said. */
  error?: string;
  files?: FileLink[];
  id: string;
  name?: string;
  outcome?: Outcome;
  role: "user" | "assistant" | "tool" | "system";
  state: "complete" | "interrupted";
  taskId: string;
  timestamp: string;
  toolCallId?: string;
  toolCalls?: ToolCall[];
}

export type OpenPrompt =
  | { event: PermissionPrompt; type: "permission_request" }
  | { event: AskPrompt; type: "ask_request" };

export type Outcome =
  | "confirmed"
  | "canceled"
  /** The tool ran, and is known to have changed nothing. */
  | "failed"
  /** A write that may or may not have happened. */
  | "unknown"
  /** Never ran: the tool does not exist, or the arguments are invalid. */
  | "invalid"
  /** Never ran: a rule or a person said no. */
  | "rejected"
  /** A write that was unknown, and was then found not to have happened. */
  | "absent"
  /** Not final: what the model is told of a deferred action. */
  | "waiting";

export interface PendingMessage {
  pending: string | null;
}

export type Permission = boolean | "allow-session" | "allow-project";

export interface PermissionPrompt {
  expiresAt: number;
  id: string;
  preparedHash: string;
  requesterDriverId: string;
  toolArgs: Json;
  toolName: string;
}

export type PromptAnswer = { result: Permission } | { response: AskResponse };

export interface PromptResolved {
  answererDriverId?: string;
  id: string;
}

export interface Prompts {
  prompts: OpenPrompt[];
}

export interface Queued {
  taskId: string;
}

/** A request that we will not serve, and why. */
export interface Refusal {
  code: string;
  error: string;
}

export type SessionEvent =
  | { data: PermissionPrompt; event: "permission_request"; id?: string }
  | { data: AskPrompt; event: "ask_request"; id?: string }
  | { data: TextDelta; event: "text_delta"; id?: string }
  | { data: Thinking; event: "thinking"; id?: string }
  | { data: ToolProgress; event: "tool_start"; id?: string }
  | { data: ToolProgress; event: "tool_end"; id?: string }
  | { data: PromptResolved; event: "prompt_resolved"; id?: string }
  | { data: Waiting; event: "waiting"; id?: string }
  | { data: Superseded; event: "superseded"; id?: string }
  | { data: TurnSummary; event: "complete"; id?: string }
  | { data: TurnSummary; event: "interrupted"; id?: string }
  | { data: TurnError; event: "error"; id?: string };

export interface SessionItem {
  createdAt: number;
  name: string;
}

export interface SessionItemPage {
  items: SessionItem[];
  /** The cursor of the next page, if there is one. */
  next?: string;
}

export interface Settlement {
  at: number;
  by: string | null;
  outcome: Outcome;
  reason: string | null;
  source: "tool" | "reconcile" | "host" | "operator";
}

export interface Submission {
  /** Lets the turn go on when the stream closes. */ detach?: boolean;
  /** The ids of up to 20 of the session's files. */
  files?: string[];
  /** It may be empty if there are files. */
  prompt: string;
  /** Stores the message if the session is busy. */
  queue?: boolean;
  /** Sends prompts as events, and waits for their answers. */
  receivePrompts?: boolean;
}

export interface Superseded {
  [k: string]: unknown;
}

export interface TaskEvent {
  at: number;
  attemptId?: string;
  data: TaskEventData;
  sequence: number;
  type: string;
}

/** A cost as the timeline and the log show it. A part that is zero is left out. */
export interface TaskEventData {
  actionId?: string;
  before?: TaskState;
  /** Of the input: written to that cache. */
  cacheWriteTokens?: number;
  /** Of the input: read from the provider's cache. */
  cachedTokens?: number;
  cause?: Cause;
  /** Some of the counts are estimates. */
  estimated?: boolean;
  inputTokens?: number;
  model?: string;
  outcome?: Outcome;
  outputTokens?: number;
  promptId?: string;
  provider?: string;
  /** Of the output. */
  reasoningTokens?: number;
  state?: TaskState;
  toolName?: string;
}

export interface TaskEventFrame {
  data: TaskEvent;
  event: "durable.event";
  id: string;
}

export type TaskState =
  | "queued"
  | "running"
  | "cancel_requested"
  | "completed"
  | "failed"
  | "canceled"
  /** A prompt is open, and there is nothing else to do. */
  | "awaiting_approval"
  /** A budget ran out, or a direct call's outcome is unknown. */
  | "stopped";

export interface TaskStatus {
  deliveryPending?: boolean;
  revision: number;
  state: TaskState;
  taskId: string;
  updatedAt: number;
}

export interface TextDelta {
  delta: string;
}

export interface Thinking {
  isThinking: boolean;
}

export interface ToolCall {
  function: ToolFunction;
  id: string;
  type: "function";
}

export interface ToolFunction {
  arguments: string;
  name: string;
}

export interface ToolProgress {
  executionId: string;
  files?: FileLink[];
  firstArg: string;
  isRunning: boolean;
  result?: "success" | "error" | "denied" | "unknown";
  toolName: string;
  toolResultData?: string;
}

export interface ToolSummary {
  args: string;
  name: string;
}

export interface TurnError {
  message: string;
}

export interface TurnSummary {
  contextState: ContextState;
  history: Message[];
  response: string;
  toolSummaries: ToolSummary[];
  usage: Usage;
}

/** A stored file. */
export interface Upload {
  bytes: number;
  id: string;
  /** What its bytes show it to be. */
  mediaType: string;
  name: string;
}

/** The breakdown of a token total. */
export interface Usage {
  /** Of the input: written to that cache. */ cacheWriteTokens?: number;
  /** Of the input: read from the provider's cache. */
  cachedTokens?: number;
  completionTokens: number;
  /** Some of the counts are estimates. */
  estimated?: boolean;
  promptTokens: number;
  /** Of the output. */
  reasoningTokens?: number;
  totalTokens: number;
}

export interface Waiting {
  actionId: string;
  expiresAt: number;
  role?: string;
  taskId: string;
  toolName: string;
}
