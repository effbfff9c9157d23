// Generated from the Rust types by scripts/generate. Times are epoch milliseconds.

import type { Json } from "../shared/context.ts";

export interface AgentEvent {
  /** The task's owner. */ actorId: string;
  /** The same on every delivery. */
  id: string;
  item?: InboxItem;
  /** The outcome of the approval, action, turn or task. */
  outcome?: string;
  prompt?: OpenedPrompt;
  /** Absent for an MCP task, and once the session is deleted. */
  session?: string;
  taskId: string;
  tenantId: string;
  turn?: EndedTurn;
  type:
    | "approval.opened"
    | "approval.escalated"
    | "approval.closed"
    | "outcome.unknown"
    | "outcome.settled"
    | "handoff.opened"
    | "handoff.claimed"
    | "handoff.message"
    | "handoff.returned"
    | "handoff.closed"
    | "task.ended"
    | "turn.ended"
    | "prompt.opened";
}

/** An answer with `input` is told what became of it. */
export type Answered = Decided | Done;

export interface Ask {
  allowEmpty?: boolean;
  allowFreeText?: boolean;
  description?: string;
  masked?: boolean;
  maxSelect?: number;
  minSelect?: number;
  options?: Choice[];
  placeholder?: string;
  title: string;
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
  preview?: Preview;
  reason: string | null;
  /** Why it never ran. */
  rejection?: Rejection;
  requestedAt: number;
  requestedBy: string;
  result: string | null;
  role: string | null;
  /** Each outcome that the action has had, oldest first. */
  settlements: Settlement[];
  /** What happened on the way to its approval, oldest first. */
  steps?: AuditStep[];
  subject?: string;
  taskId: string;
  toolArgs: Json | null;
  toolName: string;
}

export interface AuditRowPage {
  items: AuditRow[];
  /** The cursor of the next page, if there is one. */
  next?: string;
}

export interface AuditStep {
  at: number;
  by: string | null;
  /** For `edited` and `void`: how the terms changed. */
  changes?: Change[];
  /** The terms that it was about. For `edited` and `void`, the new ones. */
  preparedHash: string;
  /** For `over_quota`, the quotas' keys. */
  reason: string | null;
  /** The role that was asked, or was escalated to. Null for the caller. */
  role: string | null;
  /** `http`, `chat`, `a2a`, `mcp`, `host`, or what `agent.as` was given. */
  surface: string | null;
  type:
    | "approved"
    | "edited"
    | "denied"
    | "expired"
    | "withdrawn"
    | "escalated"
    | "void"
    | "over_quota";
}

export interface Author {
  /** For one of the staff: their `actorId`. */ id?: string;
  name?: string;
  type: AuthorKind;
}

export type AuthorKind = "user" | "agent" | "staff" | "host";

export interface CallerItem {
  actorId: string;
}

export interface CallerItemPage {
  items: CallerItem[];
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
  | "output"
  | "setup"
  | "restarts"
  | "memory"
  | "meters"
  | "tool";

/** One difference from the terms that people were asked about before. */
export interface Change {
  after: string | null;
  /** The start of each value, or null where there is none. An argument's is JSON. */
  before: string | null;
  /** The fact's label or the argument's name. */
  name: string;
  of: "title" | "fact" | "argument";
}

export interface Changed {
  handoff?: Handoff;
  /** The ids of the prompts that wait on the owner. */
  prompts: string[];
}

export interface Choice {
  description?: string;
  label: string;
  value: string;
}

export interface Claim {
  /** What the owner is to call you. */ name?: string;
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

/** What became of a decision. */
export interface Decided {
  /** Who decided first, if the status is `preempted` and that was a person. */ decidedBy?: string;
  ok: true;
  status: Verdict;
}

export type Decision =
  | {
      approved: boolean;
      /** New values for arguments that are editable. Only an approval takes it. */
      input?: { [k: string]: Json };
      preparedHash: string;
      reason?: string;
      outcome?: never;
      result?: never;
    }
  | {
      outcome: "confirmed";
      reason?: string;
      result?: unknown;
      approved?: never;
      input?: never;
      preparedHash?: never;
    }
  | { outcome: "absent"; reason?: string; approved?: never; input?: never; preparedHash?: never };

export interface Done {
  ok: true;
}

/** A turn's answer and what it cost, with its summaries and failed attempts. */
export interface EndedTurn {
  /** Absent once its caller is erased. */ answer?: string;
  /** Who wrote the answer, if it is a post. */
  author?: Author;
  /** Why it failed or was stopped, in words for the caller. */
  error?: string;
  /** Absent if the model has no price. */
  microdollars?: number;
  /** The answer as an object, if the agent has an `output`. */
  output?: Json;
  /** With the last model that it called. */
  usage: ShownSpend;
}

/** A quota that a write would pass. */
export interface Excess {
  quota: Quota;
  /** By other writes. */
  used: number;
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

/** A conversation that is with staff. */
export interface Handoff {
  /** Absent until someone claims it. */ holder?: Author;
  role: string;
  /** Cancel this task to take the conversation back. */
  taskId: string;
}

/** An item, with the newest messages of its conversation, so that staff see what was asked. */
export interface InboxDetail {
  actionId: string;
  /** What differs from the terms that people were last asked about. */
  changes?: Change[];
  /** For a handoff: who has it. It is then in no one else's inbox. */
  claimedBy?: string;
  createdAt: number;
  /** The arguments that a decision may change. */
  editable?: string[];
  /** A second role that may decide the item. */
  escalatedTo?: string;
  expiresAt?: number;
  /** The files that the arguments name. */
  files?: FileLink[];
  id: string;
  /** For an unknown outcome: what to look for at the service that was called. */
  idempotencyKey?: string;
  kind: ItemKind;
  messages: Message[];
  /** The quotas that the call would pass. */
  overQuota?: Excess[];
  preparedHash: string;
  preview?: Preview;
  /** Absent if one person's approval is all that the call needs. */
  progress?: Progress;
  requestedBy: string;
  /** The role that may decide the item. Without one, its requester does. */
  role?: string;
  summary?: string;
  taskId: string;
  toolArgs: Json | null;
  toolName: string;
  /** For a handoff: how many messages the owner has sent since staff last wrote, up to 100. */
  unanswered?: number;
}

export interface InboxEvent {
  data: { [k: string]: Json };
  event: "changed";
}

export interface InboxItem {
  actionId: string;
  /** What differs from the terms that people were last asked about. */
  changes?: Change[];
  /** For a handoff: who has it. It is then in no one else's inbox. */
  claimedBy?: string;
  createdAt: number;
  /** The arguments that a decision may change. */
  editable?: string[];
  /** A second role that may decide the item. */
  escalatedTo?: string;
  expiresAt?: number;
  id: string;
  /** For an unknown outcome: what to look for at the service that was called. */
  idempotencyKey?: string;
  kind: ItemKind;
  /** The quotas that the call would pass. */
  overQuota?: Excess[];
  preparedHash: string;
  preview?: Preview;
  /** Absent if one person's approval is all that the call needs. */
  progress?: Progress;
  requestedBy: string;
  /** The role that may decide the item. Without one, its requester does. */
  role?: string;
  summary?: string;
  taskId: string;
  toolArgs: Json | null;
  toolName: string;
  /** For a handoff: how many messages the owner has sent since staff last wrote, up to 100. */
  unanswered?: number;
}

export interface InboxItemPage {
  items: InboxItem[];
  /** The cursor of the next page, if there is one. */
  next?: string;
}

export type ItemKind = "approval" | "unknown" | "handoff";

export interface Me {
  actorId: string;
  /** Whether `/usage` has totals. */
  hasUsage: boolean;
  /** Whether the caller may settle unknown outcomes and read the audit. A single user may. */
  isOperator: boolean;
  /** Whether the caller has one of the agent's `supportRoles`. */
  isSupport: boolean;
  roles: string[];
  servesA2a: boolean;
  servesMcp: boolean;
  tenantId: string;
}

export interface Message {
  /** Joins a late outcome to its `tool` message. A model may use a call's id again. */
  actionId?: string;
  /** Absent for what the owner sent and what the model wrote. */
  author?: Author;
  content: string;
  /** The call's arguments that approvers changed, with their new values. */
  edited?: { [k: string]: Json };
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

/** A quota or a budget that is in use. */
export interface Meter {
  key: string;
  max: number;
  unit: Unit;
  /** For a budget, with what sessions hold and have yet to spend. */
  used: number;
  windowMs: number;
}

export interface MeterPage {
  items: Meter[];
  /** The cursor of the next page, if there is one. */
  next?: string;
}

export type OpenPrompt =
  | { event: PermissionPrompt; type: "permission_request" }
  | { event: AskPrompt; type: "ask_request" };

/** A prompt for the task's owner: an `ask`, or else an approval of the call. */
export interface OpenedPrompt {
  ask?: Ask;
  changes?: Change[];
  expiresAt: number;
  id: string;
  preview?: Preview;
  toolArgs: Json;
  toolName: string;
}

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

/** What an approver is shown besides the arguments. */
export interface PermissionPrompt {
  /** What differs from the terms that people were last asked about. */ changes?: Change[];
  /** The arguments that an answer may change. */
  editable?: string[];
  expiresAt: number;
  id: string;
  preparedHash: string;
  preview?: Preview;
  requesterDriverId: string;
  toolArgs: Json;
  toolName: string;
}

export interface Posted {
  message: Message;
}

/** What a call would do, by the system of record. */
export interface Preview {
  /** Labels and their values, in order. */ facts: [string, string][];
  /** One line, such as "Refund $12.00 of order A1". */
  title: string;
}

/** How far an approval has come. */
export interface Progress {
  /** Those whose approvals count so far, in any step. */ approvedBy: string[];
  /** How many more people this step needs. */
  needed: number;
  /** Counts from 1. */
  step: number;
  steps: number;
}

export type PromptAnswer =
  | { result: Permission }
  | {
      /** New values for arguments that are editable. */ input: { [k: string]: Json };
      result: true;
      response?: never;
    }
  | { response: AskResponse };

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

/** A bound on what a tenant's writes may add up to under one key. */
export interface Quota {
  /** What this write adds. */ amount: number;
  /** Writes of any tool share a quota if they give the same key and window. */
  key: string;
  /** The most that the amounts may add up to. */
  max: number;
  /** The role that may approve a write past `max`. Without one, the write is rejected. */
  over?: string;
  /** How long each amount counts. */
  windowMs: number;
}

/** One request that a support role made. */
export interface Reading {
  /** Whose data it was. For `callers`, the start of an id that was looked for. */ actorId: string;
  at: number;
  /** Who read. */
  by: string;
  id: string;
  /** Absent once its owner is erased. */
  session?: string;
  taskId?: string;
  what: "callers" | "sessions" | "messages" | "task";
}

export interface ReadingPage {
  items: Reading[];
  /** The cursor of the next page, if there is one. */
  next?: string;
}

/** A request that we will not serve, and why. */
export interface Refusal {
  code: string;
  error: string;
}

/** Why a call never ran. */
export type Rejection =
  | "over_quota"
  /** A person said no. */
  | "denied"
  /** No one decided in time. */
  | "expired"
  /** Its task was canceled, or its caller was not there to ask. */
  | "withdrawn"
  /** Its terms would not stay the same. */
  | "void"
  /** Another write had its subject. */
  | "held"
  /** Its approval rule or `authorize` said no. */
  | "refused";

export interface Rename {
  /** A blank one makes the first message the title again. */ title: string;
}

/** What followed a decision. */
export interface Sequel {
  /** Absent until the call has ended. */ outcome?: Outcome;
  /** The start of what the model was told. */
  result?: string;
  status: Verdict;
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
  | { data: Posted; event: "message"; id?: string }
  | { data: Changed; event: "changed"; id?: string }
  | { data: Superseded; event: "superseded"; id?: string }
  | { data: TurnSummary; event: "complete"; id?: string }
  | { data: TurnSummary; event: "interrupted"; id?: string }
  | { data: TurnError; event: "error"; id?: string };

/** A tool that is allowed for one session. */
export interface SessionGrant {
  toolName: string;
  version?: string;
}

export interface SessionGrantPage {
  items: SessionGrant[];
  /** The cursor of the next page, if there is one. */
  next?: string;
}

export interface SessionItem {
  /** A prompt waits for the owner's answer. */ awaitsOwner: boolean;
  createdAt: number;
  handoff?: Handoff;
  name: string;
  /** The start of its first message, until it is renamed. */
  title: string;
  updatedAt: number;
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

/** A cost as the timeline and the log show it. A part that is zero is left out. */
export interface ShownSpend {
  /** Of the input: written to that cache. */ cacheWriteTokens?: number;
  /** Of the input: read from the provider's cache. */
  cachedTokens?: number;
  /** Some of the counts are estimates. */
  estimated?: boolean;
  inputTokens?: number;
  model?: string;
  outputTokens?: number;
  provider?: string;
  /** Of the output. */
  reasoningTokens?: number;
}

export interface StaffMessage {
  files?: string[];
  /** It may be empty if there are files. */
  text: string;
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
  createdAt: number;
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
  /** The answer as an object, if the agent has an `output`. */
  output?: Json;
  response: string;
  toolSummaries: ToolSummary[];
  usage: Usage;
}

export type Unit =
  | "tokens"
  | "microdollars"
  /** A quota's own. */
  | "amount";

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

/** What one model or one caller used in one day. */
export interface UsageTotal {
  actorId?: string;
  /** Of the input: written to that cache. */
  cacheWriteTokens: number;
  /** Of the input: read from the provider's cache. */
  cachedTokens: number;
  /** In UTC, such as 2027-01-31. */
  day: string;
  inputTokens: number;
  /** Of the calls whose model had a price. */
  microdollars?: number;
  model?: string;
  outputTokens: number;
  /** Absent by caller, and for attempts that a restart cut off. */
  provider?: string;
  turns: number;
}

export interface UsageTotalPage {
  items: UsageTotal[];
  /** The cursor of the next page, if there is one. */
  next?: string;
}

/** What became of a decision. */
export type Verdict =
  | "dispatched"
  | "denied"
  /** The terms are still being read again. */
  | "checking"
  /** It counts, and the call waits for others. */
  | "waiting"
  /** The terms have changed, so it does not count. */
  | "void"
  /** It counted, but the call did not run, for some other reason. */
  | "rejected"
  /** It settled an unknown outcome. */
  | "settled"
  /** Someone else decided the same first. */
  | "preempted";

export interface Waiting {
  actionId: string;
  expiresAt: number;
  /** The action handed the conversation to `role`. */
  handoff?: boolean;
  role?: string;
  taskId: string;
  toolName: string;
}
