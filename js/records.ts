// What the routes, the hooks and `agent.as` give. Times are epoch milliseconds.

import type { Json } from "./context.ts";

export type TaskState =
  | "queued"
  | "running"
  | "awaiting_approval"
  | "cancel_requested"
  | "completed"
  | "failed"
  | "canceled"
  | "stopped";

export interface TaskStatus {
  taskId: string;
  state: TaskState;
  revision: number;
  updatedAt: number;
}

/** A task as `authorize` sees it. Only the audit asks about one that is `deleted`. */
export interface TaskRecord {
  id: string;
  identity: { tenantId: string; actorId: string };
  state: TaskState | "deleted";
  revision: number;
  createdAt: number;
  updatedAt: number;
}

export interface InboxItem {
  id: string;
  kind: "approval" | "unknown";
  taskId: string;
  actionId: string;
  requestedBy: string;
  toolName: string;
  /** Null once its caller is erased. */
  toolArgs: Json;
  summary?: string;
  /** Who may decide it, if not its requester. */
  role?: string;
  preparedHash: string;
  /** For an unknown outcome: what to look for at the service that was called. */
  idempotencyKey?: string;
  createdAt: number;
  expiresAt?: number;
}

export type Decision =
  | { preparedHash: string; approved: boolean; reason?: string }
  | { outcome: "confirmed" | "absent"; result?: unknown; reason?: string };

export interface AuditRow {
  id: string;
  taskId: string;
  toolName: string;
  toolArgs: Json;
  preparedHash: string;
  idempotencyKey: string | null;
  requestedBy: string;
  requestedAt: number;
  role: string | null;
  approved: boolean | null;
  decidedBy: string | null;
  decidedAt: number | null;
  reason: string | null;
  dispatchedAt: number | null;
  outcome: string;
  result: string | null;
  /** Each outcome that it has had, oldest first. */
  settlements: {
    outcome: string;
    at: number;
    source: "tool" | "reconcile" | "host" | "operator";
    by: string | null;
    reason: string | null;
  }[];
}

export interface AgentEvent {
  /** The same on every delivery. */
  id: string;
  type:
    | "approval.opened"
    | "approval.closed"
    | "outcome.unknown"
    | "outcome.settled"
    | "task.ended";
  tenantId: string;
  taskId: string;
  item?: InboxItem;
  /** How the approval, action or task came out. */
  outcome?: string;
}

export interface CallerExport {
  /** `log` holds every stored fact of the session, in its stored form. */
  sessions: { name: string; createdAt: number; messages: Json[]; log: Json[] }[];
  /** The stored facts of tasks that were begun over MCP. */
  mcpLogs: Json[][];
  grants: { toolName: string; createdAt: number }[];
  audit: AuditRow[];
}
