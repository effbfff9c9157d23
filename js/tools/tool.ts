import type {
  AnyEnv,
  Awaitable,
  Json,
  RequestContext,
  Stored,
  TaskContext,
} from "../shared/context.ts";
import type { Exact } from "../shared/exact.ts";
import type { CallOptions, ModelOutput } from "./ai-tool.ts";
import type { AskResponse } from "./ask.ts";
import type { ConversationFile } from "./files.ts";
import type { AiSdkSchema, FlexibleSchema, JsonSchema, StandardSchema } from "./schema.ts";

/** One step of an approval: the caller, or holders of a role. `false` is skipped. */
export type ApprovalStep = Exact<
  | false
  | "caller"
  | { caller: true; expiresMs?: number }
  | {
      role: string;
      summary?: string;
      /** How many different people must approve. One unless you say. */
      count?: number;
      /** How long they have, in place of `limits.promptMs`. */
      expiresMs?: number;
      /** Opens the step to a second role after a time. */
      escalate?: { afterMs: number; role: string };
    }
  | { deny: string }
>;

/** Who must agree before a call runs. The steps of a list are asked in order. */
export type Approval = ApprovalStep | readonly ApprovalStep[];

/** What a call would do, by the system of record. */
export type Preview = Exact<{
  title: string;
  /** Values by label. If any differs just before the call runs, its approvals are void. */
  facts?: Record<string, string | number | bigint | boolean>;
}>;

/** A bound on what a tenant's writes may add up to. Writes share it by `key` and `windowMs`. */
export type Quota = Exact<{
  key: string;
  /** What this write adds, as a whole number. */
  amount: number;
  max: number;
  /** How long each amount counts. */
  windowMs: number;
  /** Who may approve a write past `max`. Without it, the write is rejected. */
  over?: { role: string };
}>;

/** A plain read that an MCP client calls has no task, and so none of these ids. */
export interface ActionContext<Env = AnyEnv, Context = Json>
  extends TaskContext<Env, Context>,
    CallOptions {
  actionId: string;
  /** The files of the conversation's messages and results, oldest first. Read it before the call ends. */
  readonly files: ConversationFile[];
  /** What the MCP client declared, if the call came from one. */
  clientCapabilities?: Record<string, Json>;
}

export interface ToolContext<Env = AnyEnv, Context = Json> extends ActionContext<Env, Context> {
  /** Pass this to the service that you call, so that it can tell a repeat. */
  idempotencyKey: string;
  /** The answers to this call's `needsInput`, by key. */
  answers: Partial<Record<string, AskResponse>>;
  /** The MCP client's raw responses, if `needsInput` was given MCP requests. */
  responses: Partial<Record<string, Record<string, Json>>>;
  /** Tells an MCP client that waits on a plain read how far it has got. */
  progress(progress: number, more?: { total?: number; message?: string }): void;
  /** The state that this call last gave to `needsInput`. */
  state?: Json;
}

export type Reconciled = Exact<
  { outcome: "confirmed"; result?: unknown } | { outcome: "absent" | "unknown" }
>;

/** The fields that Stayline adds to the AI SDK's tools. */
interface Safeguards<Input, Env, Context> {
  /** A `read` that is cut off runs again. A `write` never does. */
  effect: "read" | "write";
  /** Unless this gives `true`, the tool is hidden and refused. It is asked again before each dispatch. */
  available?(context: RequestContext<Env, Context>): Awaitable<boolean>;
  /** What a write acts on, such as an order. In a tenant, each has at most one unsettled write. */
  subject?(input: Input, context: ActionContext<Env, Context>): Awaitable<string | number>;
  /** Runs when the call is prepared, and again just before it is dispatched. */
  approval?:
    | Approval
    | ((input: Input, context: ActionContext<Env, Context>) => Awaitable<Approval>);
  /** What everyone who is asked sees first. Runs whenever `approval` does, if anyone may be asked. */
  preview?(input: Input, context: ActionContext<Env, Context>): Awaitable<Preview>;
  /** The arguments that an approver may change. */
  editable?: readonly string[];
  /** What a write counts against. All are reserved, or none, just before it is dispatched. */
  quotas?(
    input: Input,
    context: ActionContext<Env, Context>,
  ): Awaitable<readonly (Quota | false)[]>;
  /** Change this when the tool's meaning changes, to void the approvals given so far. */
  version?: string;
  timeoutMs?: number;
  /** Over MCP, run as a stored task. Writes always do. `required` refuses clients without Tasks. */
  task?: boolean | "required";
  /** Finds out what became of a write whose outcome is unknown. */
  reconcile?(input: Input, context: ToolContext<Env, Context>): Awaitable<Reconciled>;
}

interface ToolRules<Input, Env, Context> extends Safeguards<Input, Env, Context> {
  description?: string;
  /** The AI SDK's way to say `approval: "caller"`. */
  needsApproval?:
    | boolean
    | ((input: Input, context: ActionContext<Env, Context>) => Awaitable<boolean>);
  /** Runs once the arguments are found valid, before anyone is asked. */
  onInputAvailable?(call: ActionContext<Env, Context> & { input: Input }): unknown;
  /** Turns what `execute` returned into the result. */
  toModelOutput?(call: {
    toolCallId: string;
    input: Input;
    output: AnyEnv;
  }): Awaitable<ModelOutput>;
  /** Validates the task's `context` for this tool. */
  contextSchema?: FlexibleSchema;
  /** Asks the provider to hold the model to the schema. */
  strict?: boolean;
  inputExamples?: { input: unknown }[];
  /** For an AI SDK model. */
  providerOptions?: Record<string, object>;
}

interface ServerRules<Input, Env, Context> extends ToolRules<Input, Env, Context> {
  /** A string reaches the model as it is, and anything else as JSON. */
  execute(input: Input, context: ToolContext<Env, Context>): unknown;
}

export interface Tool<Input = never, Env = AnyEnv, Context = Json>
  extends ServerRules<Input, Env, Context> {
  inputSchema: FlexibleSchema | JsonSchema;
}

interface ClientRules<Input, Env, Context> extends ToolRules<Input, Env, Context> {
  effect: "read";
  runsOn: "client";
  /** What the page's result must fit. */
  outputSchema: FlexibleSchema | JsonSchema;
}

/** A read that the page runs, in `useChat`'s `onToolCall`. */
export interface ClientTool<Input = never, Env = AnyEnv, Context = Json>
  extends ClientRules<Input, Env, Context> {
  inputSchema: FlexibleSchema | JsonSchema;
}

/**
 * What the AI SDK's `tool()` returns, with `effect` added. The SDK has typed its functions already,
 * and a signature here would keep TypeScript from inferring those of a `Tool` beside it.
 */
export interface AiSdkTool<Input = never, Env = AnyEnv, Context = Json>
  extends Safeguards<Input, Env, Context> {
  inputSchema: FlexibleSchema;
  execute?: CallableFunction | undefined;
  needsApproval?: boolean | CallableFunction | undefined;
  /** Not supported: `createAgent` refuses this and `onInputDelta` unless they are `undefined`. */
  onInputStart?: CallableFunction | undefined;
  onInputDelta?: CallableFunction | undefined;
}

export type AnyTool<Env = AnyEnv, Context = Json> =
  Tool<never, Env, Context> | ClientTool<never, Env, Context> | AiSdkTool<never, Env, Context>;

/** A schema that has a type. */
export type TypedSchema<Output> =
  StandardSchema<Output> | AiSdkSchema<Output> | (() => AiSdkSchema<Output>);

/** `tool`, for one agent's `env` and `context`. */
export type ToolFactory<Env, Context> = {
  <Output>(
    definition: ServerRules<Stored<Output>, Env, Context> & { inputSchema: TypedSchema<Output> },
  ): Tool<Stored<Output>, Env, Context>;
  <Output>(
    definition: ClientRules<Stored<Output>, Env, Context> & {
      inputSchema: TypedSchema<Output> | JsonSchema;
    },
  ): ClientTool<Stored<Output>, Env, Context>;
  <Input = Record<string, Json>>(
    definition: ServerRules<Input, Env, Context> & { inputSchema: JsonSchema },
  ): Tool<Input, Env, Context>;
};

// Since this returns a function, TypeScript types every `tool()` in `createAgent` after `context`.
/** Gives a `tool` whose callbacks have these types, for tools that are defined on their own. */
export function tool<Env, Context = Json>(): ToolFactory<Env, Context>;
/** Defines a tool, with its input's type taken from its schema. */
export function tool<Output, Env = AnyEnv, Context = Json>(
  definition: ServerRules<Stored<Output>, Env, Context> & { inputSchema: TypedSchema<Output> },
): Tool<Stored<Output>, Env, Context>;
export function tool<Input = Record<string, Json>, Env = AnyEnv, Context = Json>(
  definition: ServerRules<Input, Env, Context> & { inputSchema: JsonSchema },
): Tool<Input, Env, Context>;
export function tool<Output, Env = AnyEnv, Context = Json>(
  definition: ClientRules<Stored<Output>, Env, Context> & {
    inputSchema: TypedSchema<Output> | JsonSchema;
  },
): ClientTool<Stored<Output>, Env, Context>;
export function tool<Output, Env = AnyEnv, Context = Json>(
  definition: AiSdkTool<Stored<Output>, Env, Context> & {
    inputSchema: FlexibleSchema<Output>;
    execute?: ((input: NoInfer<Output>, options: never) => unknown) | undefined;
  },
): AiSdkTool<Stored<Output>, Env, Context>;
export function tool(...definition: [] | [AnyTool]): unknown {
  return definition.length === 0 ? tool : definition[0];
}
