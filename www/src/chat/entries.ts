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
    /** Why it was rejected. Absent for a late outcome, whose words are a note to the model. */
    why?: string;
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
      if (outcome === "rejected") call.why = content;
    }
    const call = actionId && byAction.get(actionId);
    if (call) Object.assign(call, { outcome, result: content, edited: message.edited });
    if (role === "tool") continue;
    if (content || !message.toolCalls) entries.push({ key: message.id, message });
    for (const it of message.toolCalls ?? []) {
      unanswered.set(`${taskId} ${it.id}`, add(message, it.id, { ...it.function }));
    }
  }
  return entries;
}

export function isUnsettled({ call }: Entry): boolean {
  return call?.outcome === "waiting" || call?.outcome === "unknown";
}

/** Whether the stored messages already hold the draft, which would then be shown twice. */
export function isStored(draft: string, messages: Message[]): boolean {
  const turn = messages.slice(messages.findLastIndex(({ role }) => role === "user") + 1);
  return turn.some(({ role, content }) => role === "assistant" && content.startsWith(draft));
}
