// Keeps a `useChat` page current while no stream is open, since `useChat` itself never polls.

import { delayAfter, sleep } from "../client/backoff.ts";
import { type PollOptions, Tasks } from "../client/tasks.ts";
import type { Transport } from "../client/transport.ts";
import { StaylineError } from "../shared/error.ts";

/** As much of a `UIMessage` as we read. */
export interface ChatMessage {
  id: string;
  role: string;
  parts: ChatPart[];
}

export interface ChatPart {
  type: string;
  state?: string;
  approval?: unknown;
  input?: unknown;
  data?: unknown;
  url?: string;
  providerMetadata?: unknown;
}

/** What `useChat` returns, or a `Chat` of any framework. */
export type ChatPage = { resumeStream(): Promise<void> } & (
  | { setMessages(messages: never[]): void }
  | { messages: unknown[] }
);

export interface FollowOptions extends Pick<PollOptions, "pollMs"> {
  /** Called on a failure to load the history or a task. It is tried again after `retry.maxMs`. */
  onError?(error: unknown): void;
}

/** How a stream ended: `stale` needs a reload, `broken` a resume, and `dropped` was abandoned. */
export type Ending = "done" | "stale" | "broken" | "dropped";

/** A file's link lasts at least 45 minutes. */
const RELINK_MS = 30 * 60_000;

export class Follower {
  readonly #transport: Transport;
  readonly #load: (signal: AbortSignal) => Promise<ChatMessage[]>;
  /** The tasks that wait or have an unknown write, each with the revision that the page has seen. */
  #waiting = new Map<string, number>();
  readonly #streams = new Set<symbol>();
  #begun = 0;
  #lastEnding: Ending = "done";
  #isStale = false;
  /** When to reload, for the links that the page shows. */
  #relinkAt = Infinity;
  #following: AbortController | undefined;
  #rest = new AbortController();

  constructor(transport: Transport, load: (signal: AbortSignal) => Promise<ChatMessage[]>) {
    this.#transport = transport;
    this.#load = load;
  }

  get isFollowing(): boolean {
    return this.#following?.signal.aborted === false;
  }

  follow(page: ChatPage, options: FollowOptions = {}): () => void {
    this.#following?.abort();
    const following = new AbortController();
    this.#following = following;
    this.#isStale = true;
    void this.#run(page, { ...options, signal: following.signal });
    return () => following.abort();
  }

  /** Notes that a stream opens. Gives a function to report its end; later calls do nothing. */
  begin(): (ending: Ending) => void {
    const stream = Symbol();
    this.#streams.add(stream);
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

  see(part: ChatPart): void {
    if (isFile(part)) this.#relinkAt = Math.min(this.#relinkAt, Date.now() + RELINK_MS);
    const taskId = awaitedBy(part);
    if (taskId && !this.#waiting.has(taskId)) this.#waiting.set(taskId, 0);
  }

  /** Whether the page left this answer unfinished, so that the server's copy will differ. */
  hasLeft(answer: ChatMessage | undefined): boolean {
    const isOpen = ({ state, data }: ChatPart): boolean =>
      state?.startsWith("approval-") || Object(data).state === "open";
    return this.#lastEnding === "dropped" || answer?.parts.some(isOpen) === true;
  }

  async #run(page: ChatPage, options: FollowOptions & { signal: AbortSignal }): Promise<void> {
    const { signal, pollMs = 2000, onError } = options;
    const { retry } = this.#transport;
    // Consecutive resumes and reloads, for the backoff.
    let rounds = 0;
    while (!signal.aborted) {
      try {
        const isBroken = this.#lastEnding === "broken";
        if (this.#streams.size === 0 && (isBroken || this.#isStale)) {
          const begun = this.#begun;
          rounds++;
          // Wait after a broken stream too, so that the page finishes with it before resuming.
          if (rounds > 1 || isBroken) await sleep(delayAfter(rounds, retry), signal);
          if (begun !== this.#begun) this.#isStale = true;
          else await (isBroken ? page.resumeStream() : this.#reload(page, signal));
        } else if (await this.#wait(pollMs, signal)) {
          rounds = 0;
          if (this.#streams.size === 0) await this.#poll(signal);
        }
      } catch (error) {
        if (signal.aborted) return;
        onError?.(error);
        await this.#wait(retry.maxMs, signal);
      }
    }
  }

  /** Waits `ms`. Gives false if a stream's end or a reload cut the wait short. */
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
    if ("setMessages" in page) page.setMessages(messages as never[]);
    else page.messages = messages;
    const shown = messages.flatMap(({ parts }) => parts);
    this.#relinkAt = shown.some(isFile) ? Date.now() + RELINK_MS : Infinity;
    const awaited = shown.flatMap((it) => awaitedBy(it) ?? []);
    this.#waiting = new Map(awaited.map((id) => [id, this.#waiting.get(id) ?? 0]));
    if (messages.some(({ parts }) => parts.length === 0)) await page.resumeStream();
  }

  async #poll(signal: AbortSignal): Promise<void> {
    this.#isStale ||= Date.now() >= this.#relinkAt;
    const tasks = new Tasks(this.#transport);
    for (const [id, seen] of this.#waiting) {
      const task = await tasks.get(id, { signal }).catch((error) => {
        if (!(error instanceof StaylineError && error.status === 404)) throw error;
      });
      if (task) this.#waiting.set(id, task.revision);
      else this.#waiting.delete(id);
      this.#isStale ||= task?.revision !== seen;
    }
  }
}

const isFile = ({ type }: ChatPart): boolean => type === "file";

/** The task whose progress this part waits for. */
function awaitedBy({ type, data }: ChatPart): string | undefined {
  const { state, taskId } = Object(data);
  return ["waiting", "unknown"].includes(state) && type === `data-${state}` ? taskId : undefined;
}
