// Keeps a `useChat` page current between its own turns, by following its session's events.

import { delayAfter, sleep } from "../client/backoff.ts";
import { ENDINGS, Feed } from "../client/feed.ts";
import type { Transport } from "../client/transport.ts";

/** As much of a `UIMessage` as we read. */
export interface ChatMessage {
  id: string;
  role: string;
  parts: ChatPart[];
  metadata?: unknown;
}

export interface ChatPart {
  type: string;
  state?: string;
  approval?: unknown;
  input?: unknown;
  data?: unknown;
  url?: string;
  providerMetadata?: unknown;
  providerExecuted?: boolean;
  callProviderMetadata?: unknown;
  output?: unknown;
  errorText?: string;
}

/** What `useChat` returns, or a `Chat` of any framework. */
export type ChatPage = { resumeStream(): Promise<void> } & (
  | { setMessages(messages: never[]): void }
  | { messages: unknown[] }
);

export interface FollowOptions {
  /** Called on a failure to load the history or its events. It is tried again after `retry.maxMs`. */
  onError?(error: unknown): void;
}

/** How a stream ended: `stale` needs a reload, `broken` a resume, and `dropped` was abandoned. */
export type Ending = "done" | "stale" | "broken" | "dropped";

type Following = FollowOptions & { signal: AbortSignal };

/** A file's link lasts at least 45 minutes. */
const RELINK_MS = 30 * 60_000;

export class Follower {
  readonly #transport: Transport;
  readonly #load: (signal: AbortSignal) => Promise<ChatMessage[]>;
  readonly #name: string;
  /** The tasks whose running turns the page has streamed, and whether those then asked it something. */
  readonly #own = new Map<string | undefined, { hasAsked: boolean }>();
  #turn = { hasAsked: false };
  /** The tasks that have had events since the page last had no stream, and whether a turn ended. */
  readonly #news = new Map<string | undefined, { hasEnded: boolean }>();
  readonly #streams = new Set<symbol>();
  #begun = 0;
  #lastEnding: Ending = "done";
  #isStale = false;
  /** The last stream gave the page a tool to run. */
  #holdsCall = false;
  /** When to reload, for the links that the page shows. */
  #relinkAt = Infinity;
  #following: AbortController | undefined;
  #rest = new AbortController();

  constructor(
    transport: Transport,
    name: string,
    load: (signal: AbortSignal) => Promise<ChatMessage[]>,
  ) {
    this.#name = name;
    this.#transport = transport;
    this.#load = load;
  }

  get isFollowing(): boolean {
    return this.#following?.signal.aborted === false;
  }

  follow(page: ChatPage, options: FollowOptions = {}): () => void {
    this.#following?.abort();
    const controller = new AbortController();
    this.#following = controller;
    [this.#isStale, this.#holdsCall] = [true, false];
    const following = { ...options, signal: controller.signal };
    void this.#run(page, following);
    void this.#listen(following);
    return () => controller.abort();
  }

  /** Notes that a stream opens. Gives a function to report its end; later calls do nothing. */
  begin(): (ending: Ending) => void {
    const stream = Symbol();
    this.#streams.add(stream);
    this.#holdsCall = false;
    this.#begun++;
    return (ending) => {
      if (!this.#streams.delete(stream)) return;
      this.#lastEnding = ending;
      this.#isStale ||= ending === "stale";
      this.#rest.abort();
    };
  }

  reload(): void {
    // A history that is already on its way may be from before the change.
    this.#begun++;
    this.#isStale = true;
    this.#rest.abort();
  }

  /** Notes that the page streams a turn of this task, so that its events are no news. */
  own(taskId: string | null): void {
    this.#turn = { hasAsked: false };
    if (taskId && this.isFollowing) this.#own.set(taskId, this.#turn);
  }

  see(part: ChatPart): void {
    if (isFile(part)) this.#relinkAt = Math.min(this.#relinkAt, Date.now() + RELINK_MS);
    this.#holdsCall ||= isOnPage(part);
    this.#turn.hasAsked ||= part.type === "tool-approval-request" || isOpen(part);
  }

  /** Whether the page left this answer unfinished, so that the server's copy will differ. */
  hasLeft(answer: ChatMessage | undefined): boolean {
    return this.#lastEnding === "dropped" || answer?.parts.some(isOpen) === true;
  }

  async #listen({ signal, onError }: Following): Promise<void> {
    const feed = new Feed(this.#transport, this.#name, { signal });
    let seen: string | undefined;
    // A running turn holds the cursor still, so a change beside it shows only in these.
    let [prompts, handoff] = [new Set<string>(), ""];
    while (!signal.aborted) {
      try {
        for await (const { event, data, id = seen } of feed.endless(false)) {
          const hasEnded = ENDINGS.includes(event);
          if (event === "permission_request" || event === "ask_request") prompts.add(data.id);
          if (event === "prompt_resolved") prompts.delete(data.id);
          if (event === "changed") {
            const isKnown =
              data.prompts.length === prompts.size &&
              data.prompts.every((prompt) => prompts.has(prompt)) &&
              JSON.stringify(data.handoff ?? null) === handoff;
            [prompts, handoff] = [new Set(data.prompts), JSON.stringify(data.handoff ?? null)];
            if (id !== seen || !isKnown) this.#news.set(undefined, { hasEnded });
          } else if (this.#news.get(feed.task)?.hasEnded) {
            // A later turn of the same task, which the page has not streamed.
            this.#news.set(undefined, { hasEnded });
          } else this.#news.set(feed.task, { hasEnded });
          seen = id;
          this.#rest.abort();
        }
      } catch (error) {
        if (!signal.aborted) onError?.(error);
        await sleep(this.#transport.retry.maxMs, signal).catch(() => {});
      }
    }
  }

  /** An event can come before the response that names its task, so none is judged while one is open. */
  #weighNews(): void {
    for (const [task, { hasEnded }] of this.#news) {
      const own = this.#own.get(task);
      this.#isStale ||= !own || (hasEnded && own.hasAsked);
      if (hasEnded) this.#own.delete(task);
    }
    this.#news.clear();
    this.#isStale ||= Date.now() >= this.#relinkAt;
  }

  async #run(page: ChatPage, { signal, onError }: Following): Promise<void> {
    const { retry } = this.#transport;
    // Consecutive resumes and reloads with no news between, for the backoff.
    let rounds = 0;
    while (!signal.aborted) {
      try {
        if (this.#streams.size === 0 && this.#news.size > 0) rounds = 0;
        if (this.#streams.size === 0) this.#weighNews();
        const isBroken = this.#lastEnding === "broken";
        if (this.#streams.size === 0 && (isBroken || this.#isStale)) {
          const begun = this.#begun;
          rounds++;
          // Wait after a broken stream too, so that the page finishes with it before resuming.
          if (rounds > 1 || isBroken) await sleep(delayAfter(rounds, retry), signal);
          if (begun !== this.#begun) this.#isStale = true;
          else await (isBroken ? page.resumeStream() : this.#reload(page, signal));
        } else {
          const leftMs = this.#streams.size > 0 ? Infinity : this.#relinkAt - Date.now();
          if (await this.#wait(Math.min(leftMs, RELINK_MS), signal)) rounds = 0;
        }
      } catch (error) {
        if (signal.aborted) return;
        onError?.(error);
        await this.#wait(retry.maxMs, signal);
      }
    }
  }

  /** Waits `ms`. Gives false if news, a stream's end or a reload cut the wait short. */
  #wait(ms: number, signal: AbortSignal): Promise<boolean> {
    this.#rest = new AbortController();
    return sleep(ms, AbortSignal.any([signal, this.#rest.signal])).then(
      () => true,
      () => false,
    );
  }

  async #reload(page: ChatPage, signal: AbortSignal): Promise<void> {
    const begun = this.#begun;
    const messages = await this.#load(signal);
    // The page has opened a stream since, so this history may be out of date.
    if (begun !== this.#begun || signal.aborted) return;
    this.#isStale = false;
    const isUnderWay = messages.some(({ parts }) => parts.length === 0);
    // Resuming would run the page's tools again, and drop the results that it has yet to send.
    if (isUnderWay && this.#holdsCall) return;
    if ("setMessages" in page) page.setMessages(messages as never[]);
    else page.messages = messages;
    const shown = messages.flatMap(({ parts }) => parts);
    this.#relinkAt = shown.some(isFile) ? Date.now() + RELINK_MS : Infinity;
    if (isUnderWay) await page.resumeStream();
  }
}

const isFile = ({ type }: ChatPart): boolean => type === "file";

export const isOnPage = (part: ChatPart): boolean => part.providerExecuted === false;

const isOpen = (part: ChatPart): boolean =>
  part.state?.startsWith("approval-") || Object(part.data).state === "open" || isOnPage(part);
