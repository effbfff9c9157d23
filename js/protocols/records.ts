// What the routes, the hooks and `agent.as` give. Times are epoch milliseconds.

import type { Json } from "../shared/context.ts";
import type { AuditRow, FileLink, Grant, SessionItem } from "./wire.ts";

export type { TaskRecord } from "../ffi/contract.ts";
export type { AgentEvent, AuditRow, Decision, InboxItem, TaskState, TaskStatus } from "./wire.ts";

export interface CallerExport {
  /** `log` holds every stored fact of the session, in its stored form. `files` links to each file's bytes. */
  sessions: (SessionItem & { messages: Json[]; files: FileLink[]; log: Json[] })[];
  /** The stored facts of tasks that were begun over MCP. */
  mcpLogs: Json[][];
  grants: Grant[];
  audit: AuditRow[];
}

export interface CallerExportPage extends CallerExport {
  /** The cursor of the next page, unless this is the last. */
  next?: string;
}
