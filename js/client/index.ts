export type * from "../protocols/wire.ts";
export type { Json } from "../shared/context.ts";
export { StaylineError } from "../shared/error.ts";
export { type Attachment, Attachments, type AttachmentsView } from "./attachments.ts";
export type { Audit, AuditFilter } from "./audit.ts";
export type { Callers } from "./callers.ts";
export { type Client, createClient, type UsageFilter } from "./client.ts";
export { isImage, type MessageOptions, type UploadOptions } from "./files.ts";
export type { Grants } from "./grants.ts";
export type { Inbox } from "./inbox.ts";
export type { List, Page, PageOptions } from "./list.ts";
export type {
  CallOptions,
  ClientOptions,
  Connection,
  HistoryOptions,
  RetryOptions,
} from "./options.ts";
export { fetchWithProgress, type ProgressInit } from "./progress.ts";
export type { EventsOptions, Session, SubmitOptions, Submitted } from "./session.ts";
export { shrinkImage } from "./shrink.ts";
export type { PollOptions, Tasks } from "./tasks.ts";
