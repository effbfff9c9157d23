// What a tool can return or throw, besides a plain value.

import { assert, refuseUnknownIn } from "../shared/assert.ts";
import type { Json } from "../shared/context.ts";
import type { Exact } from "../shared/exact.ts";
import { storable, stringify } from "../shared/json.ts";
import type { ConversationFile } from "./files.ts";

/**
 * Throw this from a tool to say that nothing happened. Its message is shown to the model and the
 * caller. Any other error is kept from both, and makes a write's outcome `unknown`.
 */
export class ToolError extends Error {
  override name = "ToolError";
}

/** A `ToolError` that an MCP client gets as a JSON-RPC error, and not as a result. */
export class ProtocolError extends ToolError {
  override name = "ProtocolError";
  readonly code: number;
  readonly data: Json | undefined;

  constructor(code: number, message: string, data?: Json) {
    super(message);
    this.code = code;
    this.data = data;
  }
}

export class Pending {
  readonly timeoutMs: number;

  constructor(timeoutMs: number) {
    this.timeoutMs = timeoutMs;
  }
}

/**
 * Return this from a tool that has started an outside job, and later give its result to
 * `agent.as(env, caller).settle(actionId, …)`. Past the time-out, a write is unknown.
 */
export function pending(job: Exact<{ timeoutMs: number }>): Pending {
  const { timeoutMs } = job;
  refuseUnknownIn("pending()", job, ["timeoutMs"]);
  assert(Number.isFinite(timeoutMs) && timeoutMs > 0, "pending() needs a positive timeoutMs");
  return new Pending(Math.min(Math.ceil(timeoutMs), Number.MAX_SAFE_INTEGER));
}

export class HandOff {
  readonly request: { role: string; summary?: string };

  constructor(request: HandOff["request"]) {
    this.request = request;
  }
}

/**
 * Return this from a tool to give the conversation to people with `role`. No model is called until
 * one of them releases it, or no one claims it in time.
 */
export function handOff(request: Exact<{ role: string; summary?: string }>): HandOff {
  const { role, summary } = Object(request);
  refuseUnknownIn("handOff()", Object(request), ["role", "summary"]);
  assert(typeof role === "string" && role, "handOff() needs a role");
  assert(summary == null || typeof summary === "string", "handOff()'s summary must be a string");
  return new HandOff({ role, summary: summary || undefined });
}

/** How an outside job ended. An `error` says that nothing happened. */
export type JobOutcome = Exact<{ result: unknown } | { error: string | Error }>;

/** A job's outcome, as `src/host/direct.rs` reads it. */
export function settlement(outcome: JobOutcome): object {
  const { result, error } = Object(outcome);
  refuseUnknownIn("settle's outcome", Object(outcome), ["result", "error"]);
  assert(
    error == null ? "result" in Object(outcome) : result == null,
    "settle takes either { result } or { error }",
  );
  if (error == null) return { Ok: render(result) };
  return { Err: error instanceof Error ? error.message : render(error) };
}

/** The tool has returned, so a result that cannot be written must not make it look failed. */
export function render(result: unknown): string {
  if (typeof result === "string") return result;
  try {
    return stringify(result) ?? "";
  } catch {
    return "The tool succeeded, but its result cannot be written as JSON.";
  }
}

/** An MCP content block. Binary `data` and `blob` are in Base64. */
export type ContentBlock =
  | { type: "text"; text: string }
  | { type: "image" | "audio"; data: string; mimeType: string }
  | { type: "resource"; resource: { uri: string; mimeType?: string; text?: string; blob?: string } }
  | { type: "resource_link"; uri: string; name: string; mimeType?: string };

/** Text, a new file, one of the conversation's files, or an MCP block. */
export type ContentPart = string | Blob | ConversationFile | ContentBlock;

export class Content {
  readonly blocks: ContentPart[];

  constructor(blocks: ContentPart[]) {
    this.blocks = blocks;
  }
}

/** A result in several parts. Its files reach the model and the client. */
export function content(...blocks: ContentPart[]): Content {
  return new Content(blocks);
}

export class NeedsTask {
  readonly state: Json | undefined;

  constructor(state?: Json) {
    this.state = state;
  }
}

/**
 * Return this from a read that an MCP client called outside any task, to be called again within
 * one, with its answers so far and with `state`.
 */
export function needsTask(state?: Json): NeedsTask {
  return new NeedsTask(storable("The state of needsTask()", state));
}
