// The hooks of `src/hooks`, over the options of `createAgent`.

import type { Verifier } from "../agent/jwt.ts";
import type { AgentOptions, ContextSource, ModelCallContext } from "../agent/options.ts";
import type { Output } from "../agent/output.ts";
import { budgetsOf } from "../models/budgets.ts";
import { providerOf } from "../models/model.ts";
import type { AgentEvent } from "../protocols/records.ts";
import { assert, refuseUnknownIn } from "../shared/assert.ts";
import type { AnyEnv, Awaitable, Caller, Dynamic, TaskContext } from "../shared/context.ts";
import { storable, stringify } from "../shared/json.ts";
import type { CallOptions } from "../tools/ai-tool.ts";
import { type ConversationFile, filesOf } from "../tools/files.ts";
import { type Redact, redactor } from "../tools/redact.ts";
import type { ActionContext, ToolContext } from "../tools/tool.ts";
import type { CompiledTool } from "../tools/toolbox.ts";
import { asWrite } from "../tools/writes.ts";
import { post } from "../tracing/export.ts";
import { spansOf } from "../tracing/spans.ts";
import { type Trace, traceparentOf } from "../tracing/trace.ts";
import type { Context, Hooks, Identified, RunCall } from "./contract.ts";
import { encode, logger, type ToolRuntime, then } from "./dispatcher.ts";

/** The tool has returned, so a `redact` that throws must not make it look failed. */
const WITHHELD = JSON.stringify(["This was withheld, since it could not be redacted."]);

export function hooks(
  options: AgentOptions,
  tools: Map<string, CompiledTool>,
  output?: Output,
): Hooks {
  const { name, tracing } = options;
  const log = logger(options.onStreamFailure);
  /** What every callback of a task is told. */
  const within = ({ runsTools: _, ...context }: Context, env: AnyEnv, signal?: AbortSignal) =>
    ({
      ...context,
      env,
      signal,
      ...(tracing && { traceparent: traceparentOf(context) }),
    }) as TaskContext;
  const redactFor = ({ caller, session }: Pick<Context, "caller" | "session">, env: AnyEnv) =>
    redactor((text) => options.redact?.(text, { caller, session, env }) as string);
  const withholding = ({ tool: toolName, context }: RunCall, env: AnyEnv): Redact => {
    const { caller, session, taskId } = context;
    const where = { tenantId: caller.tenantId, actorId: caller.actorId, session, taskId, toolName };
    const redact = redactFor(context, env);
    return (text) =>
      redact(text).catch((error) => {
        const record = { event: "callback.threw", detail: "in redact", ...where };
        log(JSON.stringify(record), env, error ?? null);
        return WITHHELD;
      });
  };
  return {
    admission: (_, env) => resolve(options.admission, { env }),
    authenticate: (_, env, request) => identify(options.authenticate?.(request, { env })),
    limit: ({ caller }, env, request) => then(options.limit?.(caller, { env, request }), passes),
    context(context, env, request) {
      const pick = (sent: object) =>
        options.context?.(request, { ...context, ...sent, env } as ContextSource);
      const { body, metadata } = context;
      // What `context` picks is stored, so it gets the page's words only once they are redacted.
      const sent =
        options.redact && options.context && body
          ? redactFor(context, env)(JSON.stringify([body, metadata])).then(sentIn)
          : {};
      return then(then(sent, pick), (it) => storable("context", it));
    },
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
      then(resolve(options.model, within(context, env, signal)), providerOf),
    system: (context, env, signal) => resolve(options.system ?? "", within(context, env, signal)),
    async hidden(context, env, signal) {
      const hidden = async ([name, tool]: [string, CompiledTool]) =>
        (await tool.isAvailable(within(context, env, signal), context.runsTools)) ? [] : [name];
      return (await Promise.all([...tools].filter(([, it]) => it.mayBeHidden).map(hidden))).flat();
    },
    beforeModel({ context, data: modelCalls }, env, runtime) {
      const given = withMessages({ ...within(context, env, runtime.signal), modelCalls }, runtime);
      return then(options.beforeModel?.(given as ModelCallContext), stopIn);
    },
    output: (answer) => (output as Output).read(answer),
    redact: ({ context, data }, env) =>
      Promise.all((data as string[]).map(redactFor(context, env))),
    async trace({ context, data }, env) {
      const url = await resolve(tracing?.url, { env });
      if (!url) return;
      const spans = spansOf(name, context, data as unknown as Trace);
      if (spans[0]) await post(url, await resolve(tracing?.headers, { env }), name, spans);
    },
    budgets: (context, env, signal) =>
      then(resolve(options.budgets, within(context, env, signal)), budgetsOf),
    async bucket(_, env) {
      const bucket = await resolve(options.files?.bucket, { env });
      assert(
        typeof bucket?.put === "function",
        "files.bucket must give an R2 bucket, such as env.FILES",
      );
      return bucket;
    },
    async event(event, env, signal) {
      await options.onEvent?.(event as AgentEvent, { env, signal });
    },
    ...toolHooks(tools, { isTraced: !!tracing, redact: options.redact && withholding }),
  };
}

export function toolHooks(
  tools: Map<string, CompiledTool>,
  {
    isTraced,
    redact,
  }: { isTraced?: boolean; redact?: (call: RunCall, env: AnyEnv) => Redact } = {},
): Pick<Hooks, "check" | "run" | "reconcile"> {
  const find = ({ tool: name, context }: Pick<RunCall, "tool" | "context">) => {
    const tool = tools.get(name);
    assert(tool, `There is no tool named ${name}`);
    if (isTraced) context.traceparent = traceparentOf(context);
    return tool;
  };
  return {
    check: (call, env, runtime) =>
      find(call).check(call, actionContext(call.context, env, runtime)),
    run(call, env, runtime) {
      const [tool, context] = [find(call), toolContext(call, env, runtime)];
      const run = () => tool.run(call, context, runtime, redact?.(call, env));
      return tool.offer.effect === "write" ? asWrite(run) : run();
    },
    reconcile: (call, env, runtime) =>
      find(call).reconcile(
        call.input,
        toolContext(call, env, runtime),
        call.maxLength,
        redact?.(call, env),
      ),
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
  return runtime.messages ? withMessages(call, runtime) : call;
}

/** They are read from the log only if they are wanted. */
function withMessages<T>(context: T, runtime: ToolRuntime): T {
  let messages: CallOptions["messages"] | undefined;
  const get = () => (messages ??= JSON.parse(runtime.messages?.() ?? "[]"));
  return Object.defineProperty(context, "messages", { get });
}

function sentIn(pair: string): Pick<ContextSource, "body" | "metadata"> {
  const [body, metadata] = JSON.parse(pair);
  return { body, metadata: metadata ?? undefined };
}

function stopIn(verdict: unknown): string | undefined {
  if (verdict == null) return undefined;
  assert(typeof verdict === "object", "beforeModel must give { stop }, or nothing");
  refuseUnknownIn("What beforeModel gives", verdict, ["stop"]);
  const { stop } = verdict as { stop?: unknown };
  assert(
    stop === undefined || (typeof stop === "string" && stop.trim()),
    "stop must be the words to say",
  );
  return stop as string | undefined;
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
