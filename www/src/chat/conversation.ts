// Keeps a page in sync with a session. Stored messages are the truth: events add only the text that
// is not stored yet, and say when to read again. So a reload and a live page run the same code.

import type {
  CallOptions,
  ContextState,
  Message,
  OpenPrompt,
  Session,
  SessionEvent,
  Upload,
} from "stayline/client";
import { call, hasCode, type Options } from "../agent.ts";
import { pause } from "../pause.ts";
import { Store } from "../store.ts";
import { entriesOf, isUnsettled } from "./entries.ts";

/** How many messages are read at once, however long the session is. */
const PAGE = 50;
/** Enough, most times, to reach back to a message that the page has. */
const TAIL = 8;
const POLL_MS = 2000;

const idsOf = (prompts: OpenPrompt[]): string => prompts.map(({ event }) => event.id).join();

export interface View {
  /** Absent until the first page comes. */
  messages?: Message[];
  hasOlder: boolean;
  prompts: OpenPrompt[];
  running: boolean;
  /** No turn runs, and every stored message is here. */
  resting: boolean;
  thinking: boolean;
  /** The reply that is being written. */
  draft: string;
  queued: string | null;
  context?: ContextState;
  /** Why the last turn failed, if this page saw it do so. */
  failure?: string;
}

export class Conversation extends Store<View> {
  readonly session: Session;
  /** A task that this page began. Its stream is read even if it has ended, for its failure. */
  #begun: string | undefined;
  /** The signal of `follow`. Reads are shared with it, so only this may abort one. */
  #following = AbortSignal.abort();
  #wake = new AbortController();
  #reading: Promise<void> = Promise.resolve();
  #nextRead: Promise<void> | undefined;

  constructor(session: Session) {
    super({
      hasOlder: false,
      prompts: [],
      running: false,
      resting: false,
      thinking: false,
      draft: "",
      queued: null,
    });
    this.session = session;
  }

  /** Runs until its signal fires or the agent refuses. Calls `onSynced` after each full read. */
  async follow(options: Options, onSynced: () => void): Promise<never> {
    this.#following = options.signal;
    await this.#read(options);
    for (;;) {
      this.#wake = new AbortController();
      const [after, last] = [this.#begun, this.#last];
      this.#begun = undefined;
      const running = await this.session.executing(options);
      this.#update({ running, resting: false });
      await Promise.all([this.#read(options), this.#readStatus(options)]);
      onSynced();
      if (running || after) await this.#stream(after, options);
      // A turn may have begun since we asked, but not without storing a message.
      else if (this.#last === last) await this.#rest(options);
    }
  }

  async send(text: string, files: Upload[], options: Options): Promise<void> {
    const queue = this.value.running;
    const sent = new AbortController();
    try {
      const { taskId } = await this.session.submit(text, {
        ...options,
        files,
        queue,
        signal: AbortSignal.any([sent.signal, options.signal]),
      });
      if (!queue) this.#begun = taskId;
      this.#update({ failure: undefined, resting: false });
    } finally {
      // `follow` reads every turn, so the submission's own stream is not needed.
      sent.abort();
      this.#wake.abort();
    }
  }

  /** Reads again, after a change that sends no event. */
  async refresh(): Promise<void> {
    this.#wake.abort();
    await call((it) => Promise.all([this.#read(it), this.#readStatus(it)]), this.#following);
  }

  async showOlder(options: CallOptions): Promise<void> {
    const before = this.value.messages?.[0]?.id;
    const older = await this.session.messages({ ...options, limit: PAGE, before });
    const { messages = [] } = this.value;
    if (messages[0]?.id !== before) return;
    this.#update({ messages: [...older, ...messages], hasOlder: older.length === PAGE });
  }

  /** Reads the newest message that has this file again, with a few around it. */
  readAround(fileId: string, options: CallOptions): Promise<Message[]> {
    const { messages = [] } = this.value;
    const at = messages.findLastIndex(({ files }) => files?.some(({ id }) => id === fileId));
    return this.session.messages({ ...options, limit: TAIL, before: messages[at + 1]?.id });
  }

  get #last(): string | undefined {
    return this.value.messages?.at(-1)?.id;
  }

  async #stream(after: string | undefined, options: CallOptions): Promise<void> {
    let heard = false;
    this.#update({ draft: "", thinking: false });
    try {
      for await (const event of this.session.events({ ...options, after })) {
        heard = true;
        await this.#hear(event, options);
      }
    } catch (error) {
      // A deleted session knows no cursor, and the next reading will find it empty.
      if (!hasCode(error, "unknown_cursor")) throw error;
    }
    // Not every turn has events, and one without must not make `follow` spin.
    if (!heard) await pause(POLL_MS / 4, options.signal);
  }

  async #hear({ event, data }: SessionEvent, options: CallOptions): Promise<void> {
    if (event === "text_delta") return this.#update({ draft: this.value.draft + data.delta });
    if (event === "thinking") return this.#update({ thinking: data.isThinking });
    if (event === "superseded") return this.#update({ draft: "" });

    const reading = this.#read(options);
    // A replayed turn would be slow if each of its tool calls waited for a reading.
    if (event.startsWith("tool_") && !this.value.draft) return;
    // The draft stays until its stored message is here to take its place.
    await reading;
    this.#update({ draft: "" });
    if (event !== "complete" && event !== "interrupted" && event !== "error") return;
    this.#update({ failure: event === "error" ? data.message : undefined });
    if (this.value.queued !== null) await this.#readStatus(options);
  }

  /** Waits for a change. It polls only while a tool call is unsettled. */
  async #rest(options: CallOptions): Promise<void> {
    this.#update({ resting: !this.#wake.signal.aborted });
    const signal = AbortSignal.any([this.#wake.signal, options.signal ?? []].flat());
    if (!entriesOf(this.value.messages ?? []).some(isUnsettled)) return pause(Infinity, signal);
    for (const last = this.#last; ; ) {
      await pause(POLL_MS, signal);
      if (signal.aborted) return;
      // New terms ask the caller again, and that stores no message.
      const [[newest], prompts] = await Promise.all([
        this.session.messages({ ...options, limit: 1 }),
        this.session.prompts(options),
      ]);
      if (newest?.id !== last || idsOf(prompts) !== idsOf(this.value.prompts)) return;
    }
  }

  /** Reads run one at a time, and all that are requested during one share the next. */
  #read(options: CallOptions): Promise<void> {
    this.#nextRead ??= this.#reading.then(async () => {
      this.#nextRead = undefined;
      const [, prompts] = await Promise.all([
        this.#catchUp(options),
        this.session.prompts(options),
      ]);
      this.#update({ prompts });
    });
    this.#reading = this.#nextRead.catch(() => {});
    return this.#nextRead;
  }

  async #catchUp(options: CallOptions): Promise<void> {
    for (const limit of this.value.messages?.length ? [TAIL, PAGE] : [PAGE]) {
      const newest = await this.session.messages({ ...options, limit });
      const { messages = [] } = this.value;
      const [first] = newest;
      const at = messages.findLastIndex((it) => it.id === first?.id && it.taskId === first.taskId);
      if (at >= 0) return this.#update({ messages: [...messages.slice(0, at), ...newest] });
      if (limit === PAGE) this.#update({ messages: newest, hasOlder: newest.length === PAGE });
    }
  }

  async #readStatus(options: CallOptions): Promise<void> {
    const [queued, context] = await Promise.all([
      this.session.pending(options),
      // It fails while the model is misconfigured, and the history is still worth showing.
      this.session.context(options).catch(() => undefined),
    ]);
    this.#update({ queued, context });
  }

  #update(changes: Partial<View>): void {
    this.set({ ...this.value, ...changes });
  }
}
