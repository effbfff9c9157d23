// What the routes, the hooks and `agent.as` give. Times are epoch milliseconds.

import type { Json } from "../shared/context.ts";
import type {
  AuditRow,
  EndedTurn,
  FileLink,
  Grant,
  InboxItem,
  OpenedPrompt,
  Outcome,
  SessionItem,
  AgentEvent as WireEvent,
} from "./wire.ts";

export type { TaskRecord } from "../ffi/contract.ts";
export type { AuditRow, Decision, InboxItem, TaskState, TaskStatus } from "./wire.ts";

type Details = "item" | "outcome" | "turn" | "prompt";
type Ending = "completed" | "failed" | "canceled" | "stopped";

type Event<Type extends WireEvent["type"], Has> = Omit<WireEvent, "type" | Details> & {
  type: Type;
} & Has & { [Key in Exclude<Details, keyof Has>]?: undefined };

/** What `onEvent` is told. Its `type` says which fields it has. */
export type AgentEvent =
  | Event<"approval.opened", { item: InboxItem }>
  | Event<"approval.escalated", { item: InboxItem }>
  | Event<"approval.closed", { item: InboxItem; outcome: "approved" | "denied" | "lapsed" }>
  | Event<"outcome.unknown", { item: InboxItem }>
  | Event<"outcome.settled", { item?: InboxItem; outcome: Outcome }>
  | Event<"handoff.opened", { item: InboxItem }>
  | Event<"handoff.claimed", { item: InboxItem }>
  | Event<"handoff.message", { item: InboxItem }>
  | Event<"handoff.returned", { item: InboxItem }>
  | Event<"handoff.closed", { item: InboxItem; outcome: "released" | "withdrawn" | "expired" }>
  | Event<"task.ended", { outcome: Ending }>
  | Event<"turn.ended", { turn: EndedTurn; outcome: Ending }>
  | Event<"prompt.opened", { prompt?: OpenedPrompt }>;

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
