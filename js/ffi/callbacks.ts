// The hooks of `src/hooks`, over the options of `createAgent`.

import type { Verifier } from "../agent/jwt.ts";
import type { AgentOptions } from "../agent/options.ts";
import { budgetsOf } from "../models/budgets.ts";
import { providerOf } from "../models/model.ts";
import { assert } from "../shared/assert.ts";
import type { AnyEnv, Awaitable, Caller, Dynamic, TaskContext } from "../shared/context.ts";
import { storable, stringify } from "../shared/json.ts";
import type { CallOptions } from "../tools/ai-tool.ts";
import { type ConversationFile, filesOf } from "../tools/files.ts";
import type { ActionContext, ToolContext } from "../tools/tool.ts";
import type { CompiledTool } from "../tools/toolbox.ts";
import { asWrite } from "../tools/writes.ts";
import type { Context, Hooks, Identified, RunCall } from "./contract.ts";
import { encode, type ToolRuntime, then } from "./dispatcher.ts";

export function hooks(options: AgentOptions, tools: Map<string, CompiledTool>): Hooks {
  return {
    admission: (_, env) => resolve(options.admission, { env }),
    authenticate: (_, env, request) => identify(options.authenticate?.(request, { env })),
    limit: ({ caller }, env, request) => then(options.limit?.(caller, { env, request }), passes),
    context: (context, env, request) =>
      then(options.context?.(request, { ...context, env }), (it) => storable("context", it)),
    async resource(_, env) {
      const { issuer, scopes } = (options.authenticate ?? {}) as Partial<Verifier>;
      const issuers =
        (await resolve(options.mcp?.authorizationServers, { env })) ??
        (issuer && [(await resolve(issuer, { env })).trim()]);
      return issuers ? { issuers, scopes } : null;
    },
    secret: (_, env) => resolve(options.mcp?.secret, { env }),
    extendedCard: (context, env) => options.a2a?.extendedCard?.({ ...context, env }),
    authorize: ({ caller, task, operation, session }, env) =>
      then(
        options.authorize?.(caller, task, operation, { env, session }),
        (allowed) => allowed === true,
      ),
    async command({ name, args, context }, env) {
      const result = await options.commands?.[name]?.run(args, { ...context, env });
      return typeof result === "string"
        ? { message: result, success: true }
        : JSON.parse(stringify({ success: true, ...result }) ?? "");
    },
    model: (context, env, signal) =>
      then(resolve(options.model, { ...context, env, signal }), providerOf),
    system: (context, env, signal) =>
      resolve(options.system ?? "", { ...context, env, signal } as TaskContext),
    budgets: (context, env, signal) =>
      then(resolve(options.budgets, { ...context, env, signal } as TaskContext), budgetsOf),
    async bucket(_, env) {
      const bucket = await resolve(options.files?.bucket, { env });
      assert(
        typeof bucket?.put === "function",
        "files.bucket must give an R2 bucket, such as env.FILES",
      );
      return bucket;
    },
    async event(event, env, signal) {
      await options.onEvent?.(event, { env, signal });
    },
    ...toolHooks(tools),
  };
}

export function toolHooks(
  tools: Map<string, CompiledTool>,
): Pick<Hooks, "check" | "run" | "reconcile"> {
  const find = (name: string) => {
    const tool = tools.get(name);
    assert(tool, `There is no tool named ${name}`);
    return tool;
  };
  return {
    check: (call, env, runtime) =>
      find(call.tool).check(call, actionContext(call.context, env, runtime)),
    run(call, env, runtime) {
      const [tool, context] = [find(call.tool), toolContext(call, env, runtime)];
      const run = () => tool.run(call, context, runtime);
      return tool.offer.effect === "write" ? asWrite(run) : run();
    },
    reconcile: (call, env, runtime) =>
      find(call.tool).reconcile(call.input, toolContext(call, env, runtime), call.maxLength),
  };
}

function toolContext(call: RunCall, env: AnyEnv, runtime: ToolRuntime): ToolContext {
  const context = actionContext(call.context, env, runtime) as ToolContext;
  if (call.idempotencyKey !== undefined) context.idempotencyKey = call.idempotencyKey;
  if (call.state !== undefined) context.state = call.state;
  context.answers = Object.fromEntries(call.answers);
  context.responses = Object.fromEntries(call.responses) as ToolContext["responses"];
  context.progress = (progress, { total, message } = {}) => {
    if (Number.isFinite(progress)) runtime.progress?.(encode({ progress, total, message }) ?? "");
  };
  return context;
}

function actionContext(context: Context, env: AnyEnv, runtime: ToolRuntime): ActionContext {
  const options: CallOptions = {
    abortSignal: runtime.signal,
    toolCallId: context.actionId ?? crypto.randomUUID(),
    experimental_context: context.context,
    messages: [],
  };
  const call = Object.assign(
    context,
    { env, signal: runtime.signal, files: [] },
    options,
  ) as ActionContext;
  if (runtime.files) {
    let files: ConversationFile[] | undefined;
    Object.defineProperty(call, "files", { get: () => (files ??= filesOf(runtime)) });
  }
  if (!runtime.messages) return call;
  let messages: CallOptions["messages"] | undefined;
  const get = () => (messages ??= JSON.parse(runtime.messages?.() ?? "[]"));
  return Object.defineProperty(call, "messages", { get });
}

export function resolve<T, Given>(option: Dynamic<T, Given>, given: Given): Awaitable<T> {
  return typeof option === "function" ? (option as (given: Given) => Awaitable<T>)(given) : option;
}

/** Reads what an `authenticate` gave. */
export function identify(given: unknown): Awaitable<Identified> {
  return then(given, (it): Identified => {
    if (it === "insufficient_scope") return "insufficientScope";
    const caller = identity(it);
    return caller ? { caller } : "nobody";
  });
}

export function identity(caller: unknown): Required<Caller> | null {
  if (!caller) return null;
  const { tenantId, actorId, roles } = Object(caller);
  // Mending such a name could turn it into another's.
  const sound = (name: unknown) => typeof name === "string" && name.isWellFormed();
  assert(sound(tenantId) && sound(actorId), "A caller needs strings as its tenantId and actorId");
  assert(
    roles == null || (Array.isArray(roles) && roles.every(sound)),
    "A caller's roles must be a list of strings",
  );
  return { tenantId, actorId, roles: roles ?? [] };
}

function passes(verdict: boolean | { success: boolean } | undefined): boolean {
  const success = typeof verdict === "object" ? verdict?.success : verdict;
  assert(typeof success === "boolean", "limit must give a boolean, or { success }");
  return success;
}
