// The part of a conversation that a page has read: its newest messages, and earlier ones on request.

import type { CallOptions, HistoryOptions, Message } from "stayline/client";
import { serial } from "../serial.ts";
import { Store } from "../store.ts";

/** How many messages are read at once, however long the conversation is. */
const PAGE = 50;
/** Enough, most times, to reach back to a message that the page has. */
const TAIL = 8;

export type Reader = (options: HistoryOptions) => Promise<Message[]>;

interface Pages {
  /** Absent until the first page comes. */
  messages?: Message[];
  hasOlder: boolean;
}

export class History extends Store<Pages> {
  readonly #read: Reader;

  constructor(read: Reader) {
    super({ hasOlder: false });
    this.#read = read;
  }

  /** Reads what is new. */
  readonly catchUp = serial(async (options: CallOptions) => {
    for (const limit of this.value.messages?.length ? [TAIL, PAGE] : [PAGE]) {
      const newest = await this.#read({ ...options, limit });
      const { messages = [], hasOlder } = this.value;
      const [first] = newest;
      const at = messages.findLastIndex((it) => it.id === first?.id && it.taskId === first.taskId);
      if (at >= 0) return this.set({ messages: [...messages.slice(0, at), ...newest], hasOlder });
      if (limit === PAGE) this.set({ messages: newest, hasOlder: newest.length === PAGE });
    }
  });

  async showOlder(options: CallOptions): Promise<void> {
    const before = this.value.messages?.[0]?.id;
    const older = await this.#read({ ...options, limit: PAGE, before });
    const { messages = [] } = this.value;
    if (messages[0]?.id !== before) return;
    this.set({ messages: [...older, ...messages], hasOlder: older.length === PAGE });
  }

  /** Reads the newest message that has this file again, with a few around it. */
  readonly readAround = (fileId: string, options: CallOptions): Promise<Message[]> => {
    const { messages = [] } = this.value;
    const at = messages.findLastIndex(({ files }) => files?.some(({ id }) => id === fileId));
    return this.#read({ ...options, limit: TAIL, before: messages[at + 1]?.id });
  };
}
