// Messages, as a person reads them: each tool call joined to what came of it.

import type { FileLink, Message, Outcome } from "stayline/client";

export interface Entry {
  key: string;
  message: Message;
  /** Present if this entry is a tool call. Its arguments may be on a page that is not loaded. */
  call?: {
    name: string;
    arguments?: string;
    /** Those of the arguments that approvers changed. */
    edited?: Message["edited"];
    outcome?: Outcome;
    result?: string;
    files?: FileLink[];
  };
}

export function entriesOf(messages: Message[]): Entry[] {
  const entries: Entry[] = [];
  // A call's id is unique only within its reply, so late outcomes are matched by action id.
  const unanswered = new Map<string, Entry["call"]>();
  const byAction = new Map<string | undefined, Entry["call"]>();

  function add(message: Message, id: string | undefined, call: NonNullable<Entry["call"]>) {
    entries.push({ key: `${message.id} ${id}`, message, call });
    return call;
  }

  for (const message of messages) {
    const { role, content, outcome, taskId, toolCallId, actionId, name = "", files } = message;
    if (role === "tool") {
      const call = unanswered.get(`${taskId} ${toolCallId}`) ?? add(message, toolCallId, { name });
      unanswered.delete(`${taskId} ${toolCallId}`);
      byAction.set(actionId, call);
      call.files = files;
    }
    const call = actionId && byAction.get(actionId);
    if (call) Object.assign(call, { outcome, result: resultOf(message), edited: message.edited });
    if (role === "tool") continue;
    if (content || !message.toolCalls) entries.push({ key: message.id, message });
    for (const it of message.toolCalls ?? []) {
      unanswered.set(`${taskId} ${it.id}`, add(message, it.id, { ...it.function }));
    }
  }
  return entries;
}

/** What a tool gave. A late outcome is a note to the model, which ends by quoting that as JSON. */
export function resultOf({ role, content }: Message): string {
  if (role !== "system") return content;
  try {
    return JSON.parse(content.slice(content.lastIndexOf(': "', content.length - 4) + 2));
  } catch {
    return content;
  }
}

/** An outcome in the words of a `Badge`. Only its result tells that it still awaited approval. */
export function stateOf(outcome: Outcome, result = ""): string {
  const isWithdrawn = result.startsWith("The task was stopped before this was approved");
  return outcome === "canceled" && isWithdrawn ? "withdrawn" : outcome;
}

/**
 * Whether the stored messages already hold the draft, which would then be shown twice. They may be
 * several turns ahead of the events, which have got as far as the message `heard`.
 */
export function isStored(draft: string, messages: Message[], heard?: string): boolean {
  const passed = messages.findLastIndex(({ id }) => id === heard);
  const start = passed >= 0 ? passed : messages.findLastIndex(({ role }) => role === "user");
  const turn = messages.slice(start + 1);
  return turn.some(({ role, content }) => role === "assistant" && content.startsWith(draft));
}
