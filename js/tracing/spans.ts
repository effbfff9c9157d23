// Spans by OpenTelemetry's GenAI conventions, as they stood in January 2027.

import type { Context } from "../ffi/contract.ts";
import { Ids, type Step, type Trace } from "./trace.ts";

export type Attributes = Record<string, string | number | boolean | string[] | undefined>;

export interface Span {
  traceId: string;
  spanId: string;
  parentSpanId: string | undefined;
  name: string;
  isClient: boolean;
  from: number;
  to: number;
  attributes: Attributes;
}

const PROVIDERS: Record<string, string> = {
  openaiResponses: "openai",
  workersAI: "cloudflare.workers_ai",
};

/** The spans that have ended since the last export. */
export function spansOf(agent: string, context: Context, trace: Trace): Span[] {
  const { caller, session, taskId = "", traceparent } = context;
  const [ids, spans] = [new Ids(taskId, traceparent), [] as Span[]];
  const add = (
    spanId: string,
    operation: string,
    of: string | undefined,
    from: number,
    to: number,
    more: Attributes,
  ) =>
    spans.push({
      traceId: ids.trace,
      spanId,
      parentSpanId: spanId === ids.span("task") ? ids.parent : ids.span("task"),
      name: of ? `${operation} ${of}` : operation,
      isClient: operation === "chat",
      from,
      to,
      attributes: {
        "gen_ai.operation.name": operation,
        "gen_ai.agent.name": agent,
        "gen_ai.conversation.id": session,
        "stayline.task.id": taskId,
        ...more,
      },
    });
  /** The first step of each kind for each attempt, action and prompt. */
  const first = new Map<string, Step>();
  const since = (kind: string, of: unknown) => first.get(`${kind} ${of}`);
  const settlements = new Map<unknown, Step[]>();
  let answer: string | undefined;
  for (const step of trace.steps) {
    const { kind, at, attempt, actionId, promptId, toolName } = step;
    const key = `${kind} ${attempt ?? promptId ?? actionId}`;
    // A call runs with the arguments that were prepared last.
    if (!first.has(key) || kind === "action.prepared") first.set(key, step);
    const earlier = settlements.get(actionId) ?? [];
    if (kind === "action.settled") settlements.set(actionId, [...earlier, step]);
    if (kind === "attempt.ended") answer = step.text;
    if (!step.isNew) continue;
    if (attempt && kind !== "attempt.began" && step.finish !== "supplied") {
      const from = since("attempt.began", attempt)?.at ?? at;
      add(ids.span("attempt", attempt), "chat", step.model, from, at, chat(step));
    } else if (kind === "prompt.resolved") {
      const opened = since("prompt.opened", promptId) ?? step;
      const attributes = { ...about(step), "stayline.role": opened.role };
      add(
        ids.span("prompt", promptId),
        opened.isApproval ? "tool_approval" : "tool_input",
        toolName,
        opened.at,
        at,
        attributes,
      );
    } else if (kind === "action.settled" && !earlier[0]) {
      const from = since("action.dispatched", actionId)?.at ?? at;
      const attributes = {
        ...result(step),
        "gen_ai.tool.call.arguments": since("action.prepared", actionId)?.text,
      };
      add(ids.span("action", actionId), "execute_tool", toolName, from, at, attributes);
    } else if (kind === "action.settled") {
      const spanId = ids.span(earlier[1] ? "correction" : "settlement", actionId);
      add(spanId, "settle_tool", toolName, earlier.at(-1)?.at ?? at, at, result(step));
    }
  }
  if (trace.ending) {
    const [state, cause] =
      typeof trace.ending === "string" ? [trace.ending] : Object.entries(trace.ending).flat();
    add(ids.span("task"), "invoke_agent", agent, trace.startedAt, trace.at, {
      "stayline.task.state": state,
      "stayline.tenant.id": caller.tenantId,
      "stayline.actor.id": caller.actorId,
      "error.type": cause,
      "gen_ai.input.messages": messages("user", trace.input),
      "gen_ai.output.messages": messages("assistant", answer, cause ? "error" : "stop"),
    });
  }
  return spans;
}

function chat(step: Step): Attributes {
  const { provider = "", finish, cacheWriteTokens } = step;
  const reason = finish === "stop" && step.hasCalls ? "tool_call" : finish;
  return {
    "gen_ai.provider.name": PROVIDERS[provider] ?? (provider || undefined),
    "gen_ai.request.model": step.model,
    "gen_ai.request.stream": true,
    "gen_ai.response.finish_reasons": reason && [reason],
    "gen_ai.usage.input_tokens": step.inputTokens,
    "gen_ai.usage.output_tokens": step.outputTokens,
    "gen_ai.usage.cache_read.input_tokens": step.cachedTokens,
    // Both spellings are in use.
    "gen_ai.usage.cache_creation.input_tokens": cacheWriteTokens,
    "gen_ai.usage.cache_write.input_tokens": cacheWriteTokens,
    "gen_ai.usage.reasoning.output_tokens": step.reasoningTokens,
    "gen_ai.output.messages": messages("assistant", step.text, reason),
    "error.type": step.cause,
  };
}

function about({ toolName, callId, actionId }: Step): Attributes {
  return {
    "gen_ai.tool.name": toolName,
    "gen_ai.tool.type": "function",
    "gen_ai.tool.call.id": callId,
    "stayline.action.id": actionId,
  };
}

function result(step: Step): Attributes {
  const { outcome, text } = step;
  return {
    ...about(step),
    "stayline.outcome": outcome,
    "gen_ai.tool.call.result": text,
    "error.type": outcome === "confirmed" ? undefined : outcome,
  };
}

function messages(role: string, content: string | undefined, reason?: string): string | undefined {
  return content
    ? JSON.stringify([{ role, parts: [{ type: "text", content }], finish_reason: reason }])
    : undefined;
}
