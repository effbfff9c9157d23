export type { A2aOptions, Skill } from "./a2a.ts";
export { type Agent, createAgent } from "./agent.ts";
export {
  type Ask,
  type AskResponse,
  type InputRequest,
  type NeedsInput,
  needsInput,
} from "./ask.ts";
export type { Caller, CallerContext, EnvContext, Json, TaskContext } from "./context.ts";
export type { AgentAs } from "./direct.ts";
export { resolveAdmission } from "./embed/admission.ts";
export type {
  DurableProtocolAdmission,
  DurableProtocolApprovalResponse,
  DurableProtocolHost,
  DurableProtocolOutput,
  DurableProtocolPart,
  DurableTask,
} from "./embed/host.ts";
export {
  createAgentRoutes,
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
export { StaylineError } from "./error.ts";
export { type JwtOptions, jwt } from "./jwt.ts";
export type { Limits } from "./limits.ts";
export type { McpOptions } from "./mcp.ts";
export type { AiSdkOptions, HttpModelOptions, Model, WorkersAIOptions } from "./model.ts";
export { aiSdk, anthropic, openai, openaiResponses, workersAI } from "./model.ts";
export type { Admission, AgentOptions, Command, CommandResult } from "./options.ts";
export type * from "./records.ts";
export type { Content, ContentBlock, NeedsTask, Pending } from "./results.ts";
export { content, needsTask, ProtocolError, pending, ToolError } from "./results.ts";
export type { JsonSchema } from "./schema.ts";
export type { ActionContext, AiSdkTool, Approval, Reconciled, Tool, ToolContext } from "./tool.ts";
export { tool } from "./tool.ts";
