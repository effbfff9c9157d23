import type { AskResponse } from "./ask.ts";
import type { AnyEnv, Awaitable, Json, TaskContext } from "./context.ts";
import { demand } from "./demand.ts";
import type { JsonSchema, StandardSchema } from "./schema.ts";

/** Who must agree before a call runs: no one, its caller, or a holder of a role. */
export type Approval = false | "caller" | { role: string; summary?: string } | { deny: string };

export interface ActionContext<Env = AnyEnv> extends TaskContext<Env> {
  actionId: string;
}

export interface ToolContext<Env = AnyEnv> extends ActionContext<Env> {
  /** Pass this to the service that you call, so that it can tell a repeat. */
  idempotencyKey: string;
  /** The answers to this call's `needsInput`, by key. */
  answers: Partial<Record<string, AskResponse>>;
  /** The state that this call last gave to `needsInput`. */
  state?: Json;
}

export type Reconciled =
  { outcome: "confirmed"; result?: unknown } | { outcome: "absent" | "unknown" };

interface ToolRules<Input, Env> {
  description: string;
  /** A `read` that is cut off runs again. A `write` never does. */
  effect: "read" | "write";
  /** What a write is about, such as an order. Within a tenant, each has one unsettled at most. */
  subject?(input: Input, context: ActionContext<Env>): Awaitable<string | number>;
  /** Runs when the call is prepared, and again just before it is dispatched. */
  approval?: Approval | ((input: Input, context: ActionContext<Env>) => Awaitable<Approval>);
  /** Change this when the tool's meaning changes, to void the approvals given so far. */
  version?: string;
  timeoutMs?: number;
  /** A string reaches the model as it is, and anything else as JSON. */
  execute(input: Input, context: ToolContext<Env>): unknown;
  /** Finds out what became of a write whose outcome is unknown. */
  reconcile?(input: Input, context: ToolContext<Env>): Awaitable<Reconciled>;
}

export interface Tool<Input = never, Env = AnyEnv> extends ToolRules<Input, Env> {
  inputSchema: StandardSchema | JsonSchema;
}

/** A validator's output once it has been stored as JSON, where a `Date` is a string. */
type Stored<T> = T extends { toJSON(): infer Text }
  ? Text
  : T extends object
    ? { [Key in keyof T]: Stored<T[Key]> }
    : T;

/** Defines a tool, with its input's type taken from its schema. */
export function tool<Output, Env = AnyEnv>(
  definition: ToolRules<Stored<Output>, Env> & { inputSchema: StandardSchema<Output> },
): Tool<Stored<Output>, Env>;
export function tool<Input = Record<string, Json>, Env = AnyEnv>(
  definition: ToolRules<Input, Env> & { inputSchema: JsonSchema },
): Tool<Input, Env>;
export function tool(definition: Tool): Tool {
  return definition;
}

/**
 * Throw this from a tool to say that nothing happened. Its message is shown to the model and the
 * caller. Any other error is kept from both, and makes a write's outcome `unknown`.
 */
export class ToolError extends Error {
  override name = "ToolError";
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
export function pending({ timeoutMs }: { timeoutMs: number }): Pending {
  demand(Number.isFinite(timeoutMs) && timeoutMs > 0, "pending() needs a positive timeoutMs");
  return new Pending(Math.min(Math.ceil(timeoutMs), Number.MAX_SAFE_INTEGER));
}
