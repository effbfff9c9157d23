// Keeps a page in sync with a session. Stored messages are the truth: events add only the text that
// is not stored yet, and say when to read again. So a reload and a live page run the same code.

import type {
  CallOptions,
  Changed,
  ContextState,
  Handoff,
  OpenPrompt,
  Session,
  SessionEvent,
  SessionItem,
  Upload,
} from "stayline/client";
import { call, type Options, orAbsent } from "../agent.ts";
import { serial } from "../serial.ts";
import { Store } from "../store.ts";
import { History } from "./history.ts";

export interface View {
  /** Absent until the session has a message. */
  item?: SessionItem;
  prompts: OpenPrompt[];
  handoff?: Handoff;
  running: boolean;
  thinking: boolean;
  /** The reply that is being written. */
  draft: string;
  /** The last message of the last turn that the events have ended. */
  heard?: string;
  /** The next queued message, and the later ones that this page sent. */
  queued: string[];
  context?: ContextState;
  /** Why the last turn failed, if this page saw it do so. */
  failure?: string;
}

export class Conversation extends Store<View> {
  readonly session: Session;
  readonly history: History;
  /** What this page has sent, by task, while it may be queued. The agent tells only the next. */
  readonly #sent = new Map<string, string>();
  /** The signal of `follow`, with which every reading ends. */
  #following = AbortSignal.abort();

  constructor(session: Session) {
    super({ prompts: [], running: false, thinking: false, draft: "", queued: [] });
    this.session = session;
    this.history = new History((options) => session.messages(options));
  }

  /** Runs until its signal fires or the agent refuses. Calls `onSynced` as it keeps up. */
  async follow(options: Options, onSynced: () => void): Promise<void> {
    this.#following = options.signal;
    await this.history.catchUp(options);
    this.#update({ draft: "", heard: undefined, thinking: false });
    let isInTurn = false;
    for await (const event of this.session.events({ ...options, follow: true })) {
      if (event.event === "changed") {
        await this.#change(event.data, options);
        onSynced();
        continue;
      }
      // A turn may be another tab's, and no event holds its message.
      if (!isInTurn) await this.#begin(event, options);
      isInTurn = !(await this.#hear(event, options));
    }
  }

  async send(text: string, files: Upload[], options: Options): Promise<void> {
    const sent = new AbortController();
    const signal = AbortSignal.any([sent.signal, options.signal]);
    try {
      // Another tab may have begun a turn that this one has yet to hear of.
      const submitted = await this.session.submit(text, { ...options, files, queue: true, signal });
      this.#sent.set(submitted.taskId, text);
      this.#update({ failure: undefined });
    } finally {
      // `follow` reads every turn, so the submission's own stream is not needed.
      sent.abort();
    }
  }

  /** Reads again, after a change that may send no event. */
  refresh(): Promise<void> {
    return call((options) => this.#read(options), this.#following);
  }

  async #begin({ event }: SessionEvent, options: CallOptions): Promise<void> {
    this.#update({ failure: undefined });
    if (event !== "message" && event !== "complete") await this.#read(options);
  }

  /** Gives whether the event ends its turn. */
  async #hear({ event, data }: SessionEvent, options: CallOptions): Promise<boolean> {
    switch (event) {
      case "text_delta":
        this.#update({ draft: this.value.draft + data.delta });
        return false;
      case "thinking":
        this.#update({ thinking: data.isThinking });
        return false;
      case "superseded":
        this.#update({ draft: "" });
        return false;
      case "complete":
      case "interrupted":
        await this.#read(options);
        this.#update({ draft: "", heard: data.history.at(-1)?.id, failure: undefined });
        return true;
      case "error":
        await this.#read(options);
        this.#update({ draft: "", heard: undefined, failure: data.message });
        return true;
      default: {
        const reading = this.history.catchUp(options);
        // A replayed turn would be slow if each of its tool calls waited for a reading.
        if (event.startsWith("tool_") && !this.value.draft) return false;
        // The draft stays until its stored message is here to take its place.
        await reading;
        this.#update({ draft: "" });
        return false;
      }
    }
  }

  async #change({ prompts: ids, handoff }: Changed, options: CallOptions): Promise<void> {
    const open = this.value.prompts.filter(({ event }) => ids.includes(event.id));
    this.#update({ prompts: open, handoff });
    const [prompts] = await Promise.all([
      open.length === ids.length ? open : this.session.prompts(options),
      this.#read(options),
    ]);
    this.#update({ prompts });
  }

  async #read(options: CallOptions): Promise<void> {
    await Promise.all([this.history.catchUp(options), this.#readStatus(options)]);
  }

  readonly #readStatus = serial(async (options: CallOptions) => {
    const sentBefore = [...this.#sent.keys()];
    const [running, item, context] = await Promise.all([
      this.session.executing(options),
      orAbsent(this.session.get(options)),
      // It fails while the model is misconfigured, and the history is still worth showing.
      this.session.context(options).catch(() => undefined),
    ]);
    const next = running ? await this.session.pending(options) : null;
    const begun = (this.history.value.messages ?? []).map(({ taskId }) => taskId);
    for (const taskId of next === null ? sentBefore : begun) this.#sent.delete(taskId);
    const own = [...this.#sent.values()];
    const queued = next === null ? [] : [next, ...own.slice(own.indexOf(next) + 1)];
    this.#update({ running, item, context, queued });
  });

  #update(changes: Partial<View>): void {
    this.set({ ...this.value, ...changes });
  }
}
