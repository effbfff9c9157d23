// Messages, as a person reads them: each tool call joined to what came of it.

import type { Message, Outcome } from "stayline/client";

export interface Entry {
  key: string;
  message: Message;
  /** Present if this entry is a tool call. Its arguments may be on a page that is not loaded. */
  call?: { name: string; arguments?: string; outcome?: Outcome; result?: string };
}

export function entriesOf(messages: Message[]): Entry[] {
  const entries: Entry[] = [];
  // Providers reuse ids from one reply to the next, so an id may have several calls open.
  const calls = new Map<string, Entry[]>();
  const idOf = ({ taskId }: Message, callId?: string): string => `${taskId} ${callId}`;

  function add(message: Message, id: string, call: Entry["call"]): void {
    const entry = { key: `${message.id} ${id}`, message, call };
    entries.push(entry);
    calls.set(id, [...(calls.get(id) ?? []), entry]);
  }

  for (const message of messages) {
    const { role, content, outcome, name = "" } = message;
    const id = idOf(message, message.toolCallId);
    if (role === "tool") {
      const call = calls.get(id)?.findLast((it) => !it.call?.outcome)?.call;
      if (call) Object.assign(call, { outcome, result: content });
      else add(message, id, { name, outcome, result: content });
      continue;
    }
    if (role === "system") {
      const call = calls.get(id)?.find((it) => isUnsettled(it) && it.call?.name === name)?.call;
      const settled = call ?? calls.get(id)?.findLast((it) => it.call?.outcome === "absent")?.call;
      if (settled) Object.assign(settled, { outcome, result: content });
    }
    if (content || !message.toolCalls) entries.push({ key: message.id, message });
    for (const it of message.toolCalls ?? []) {
      add(message, idOf(message, it.id), { ...it.function });
    }
  }
  return entries;
}

export function isUnsettled({ call }: Entry): boolean {
  return call?.outcome === "waiting" || call?.outcome === "unknown";
}

/** Whether a reading has overtaken the stream, so that the draft would be shown twice. */
export function isStored(draft: string, messages: Message[]): boolean {
  const turn = messages.slice(messages.findLastIndex(({ role }) => role === "user") + 1);
  return turn.some(({ role, content }) => role === "assistant" && content.startsWith(draft));
}
