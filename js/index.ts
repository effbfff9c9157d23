export { type Agent, type AgentObject, type AgentObjectClass, createAgent } from "./agent/agent.ts";
export type {
  AgentAs,
  AppendedMessage,
  AsOptions,
  FileOptions,
  Message,
  ResultOptions,
  StaffMessage,
  TaskResult,
} from "./agent/direct.ts";
export { type JwtOptions, jwt, type Verifier } from "./agent/jwt.ts";
export type {
  Admission,
  AgentOptions,
  Bucket,
  Budget,
  Command,
  CommandResult,
  ContextSource,
  FailureContext,
  ModelCallContext,
} from "./agent/options.ts";
export {
  type AdmissionConfig,
  type ResolvedAdmission,
  resolveAdmission,
} from "./embed/admission.ts";
export type {
  DurableProtocolAdmission,
  DurableProtocolApprovalResponse,
  DurableProtocolHost,
  DurableProtocolOutput,
  DurableProtocolPart,
  DurableTask,
  TaskKey,
} from "./embed/host.ts";
export {
  createAgentRoutes,
  type Fetcher,
  type IAgentRoutesOptions,
  type IHttpTransportSession,
  type TSessionFactory,
  type TStreamFailureListener,
  type TTurnAttribution,
} from "./embed/routes.ts";
export {
  createDurableA2AHandler,
  createDurableMCPTaskHandler,
  createDurableTaskRouter,
  type DurableA2AHandlerOptions,
  type DurableMCPTaskHandler,
  type DurableMCPTaskHandlerOptions,
  type DurableMCPTaskTool,
  type DurableTaskRouterOptions,
} from "./embed/tasks.ts";
export {
  createHttpTransport,
  type IHttpTransport,
  type IHttpTransportOptions,
} from "./embed/transport.ts";
export type { Limits } from "./ffi/contract.ts";
export type { CallSettings, LanguageModel } from "./models/bridge.ts";
export type {
  AiSdkOptions,
  HttpModelOptions,
  Model,
  Price,
  ProviderModel,
  WorkersAIOptions,
} from "./models/model.ts";
export { aiSdk, anthropic, openai, openaiResponses, workersAI } from "./models/model.ts";
export type { A2aOptions, About, Skill } from "./protocols/a2a.ts";
export type { McpOptions } from "./protocols/mcp.ts";
export type * from "./protocols/records.ts";
export type {
  AuditStep,
  Author,
  Change,
  Decided,
  EndedTurn,
  FileLink,
  Grant,
  ItemKind,
  OpenedPrompt,
  Outcome,
  Rejection,
  Settlement,
  Upload,
  Verdict,
} from "./protocols/wire.ts";
export type {
  AnyEnv,
  Awaitable,
  Caller,
  CallerContext,
  Dynamic,
  EnvContext,
  Json,
  RequestContext,
  TaskContext,
} from "./shared/context.ts";
export { StaylineError } from "./shared/error.ts";
export type { Exact } from "./shared/exact.ts";
export type { CallOptions, ModelMessage, ModelOutput } from "./tools/ai-tool.ts";
export {
  type Ask,
  type AskResponse,
  type InputRequest,
  type NeedsInput,
  needsInput,
} from "./tools/ask.ts";
export type { ConversationFile } from "./tools/files.ts";
export type {
  Content,
  ContentBlock,
  ContentPart,
  HandOff,
  JobOutcome,
  NeedsTask,
  Pending,
} from "./tools/results.ts";
export { content, handOff, needsTask, ProtocolError, pending, ToolError } from "./tools/results.ts";
export type { AiSdkSchema, FlexibleSchema, JsonSchema, StandardSchema } from "./tools/schema.ts";
export type {
  ActionContext,
  AiSdkTool,
  Approval,
  ApprovalStep,
  ClientTool,
  Preview,
  Quota,
  Reconciled,
  Tool,
  ToolContext,
  ToolFactory,
} from "./tools/tool.ts";
export { tool } from "./tools/tool.ts";
export type { TracingOptions } from "./tracing/export.ts";
