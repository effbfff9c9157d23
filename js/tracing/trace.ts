// A task's trace, as `src/engine/read/trace.rs` gives it, and the ids of its spans.

import type { TaskEventData } from "../protocols/wire.ts";

/** An event of the task's timeline. */
export interface Step extends TaskEventData {
  kind: string;
  at: number;
  /** No earlier export had it. */
  isNew: boolean;
  attempt?: number;
  /** The provider's id for the action's call. */
  callId?: string;
  finish?: "stop" | "length" | "interrupted" | "supplied";
  hasCalls?: boolean;
  isApproval?: boolean;
  role?: string;
  /** With `content`: a reply, a call's arguments or its result. */
  text?: string;
}

export interface Trace {
  startedAt: number;
  at: number;
  /** Present once, when the task has just ended. */
  ending?: "completed" | "canceled" | { failed: string } | { stopped: string };
  /** With `content`: the message that began the task. */
  input?: string;
  steps: Step[];
}

const TRACEPARENT = /^(?!ff)[\da-f]{2}-(?!0{32})([\da-f]{32})-(?!0{16})([\da-f]{16})-[\da-f]{2}$/;

const KINDS = { task: 1, attempt: 2, action: 3, prompt: 4, settlement: 5, correction: 6 };

/** Ids come from the task's own, which is random, so every process works out the same. */
export class Ids {
  readonly trace: string;
  /** The span of the request that began the task. */
  readonly parent: string | undefined;
  readonly #nonce: string;

  constructor(taskId: string, traceparent = "") {
    const [, key = "", seq] = taskId.split("_");
    const [, trace, parent] = TRACEPARENT.exec(traceparent) ?? [];
    this.#nonce = key.slice(-24);
    this.trace = trace ?? hex(Number(seq), 8) + this.#nonce;
    this.parent = parent;
  }

  /** `of` is the attempt's number, or the id of the action or prompt. */
  span(kind: keyof typeof KINDS, of: number | string = 0): string {
    return this.#nonce.slice(0, 10) + KINDS[kind] + hex(Number(`${of}`.split("_").at(-1)), 5);
  }
}

/** The header for the requests of a task's callback, or of one of its actions. */
export function traceparentOf(context: {
  taskId?: string;
  actionId?: string;
  traceparent?: string;
}): string | undefined {
  const { taskId, actionId, traceparent = "" } = context;
  // A plain MCP read has no facts, and so no span.
  if (!taskId) return TRACEPARENT.test(traceparent) ? traceparent : undefined;
  const ids = new Ids(taskId, traceparent);
  return `00-${ids.trace}-${actionId ? ids.span("action", actionId) : ids.span("task")}-01`;
}

function hex(number: number, digits: number): string {
  return number.toString(16).padStart(digits, "0").slice(-digits);
}
