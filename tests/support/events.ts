import { EventSourceParserStream } from "eventsource-parser/stream";

// biome-ignore lint/suspicious/noExplicitAny: tests assert the shapes that a type would assume
export type Json = any;

export interface SessionEvent {
  id?: string | undefined;
  event: string;
  data: Json;
}

/** The answer that these events add up to, for a turn with one model call and its retries. */
export function answerOf(events: SessionEvent[]): string {
  return events
    .slice(events.findLastIndex(({ event }) => event === "superseded") + 1)
    .filter(({ event }) => event === "text_delta")
    .map(({ data }) => data.delta)
    .join("");
}

/** Reads a response's server-sent events one at a time. A 204 is a stream with none. */
export class EventStream {
  readonly response: Response;
  /** Every event handed out so far. */
  readonly seen: SessionEvent[] = [];
  /** Comments, such as heartbeats, that the reader has passed. */
  readonly comments: string[] = [];
  readonly #reader;

  constructor(response: Response) {
    this.response = response;
    this.#reader = response.body
      ?.pipeThrough(new TextDecoderStream())
      .pipeThrough(new EventSourceParserStream({ onComment: (text) => this.comments.push(text) }))
      .getReader();
  }

  /** Empty on a stream that is not from `/submit`. */
  get taskId(): string {
    return this.response.headers.get("x-task-id") ?? "";
  }

  /** The cursor to resume from. */
  get lastId(): string | undefined {
    return this.seen.findLast(({ id }) => id !== undefined)?.id;
  }

  /** The next event, or `undefined` at the end. Throws if the connection breaks. */
  async next(): Promise<SessionEvent | undefined> {
    const message = (await this.#reader?.read())?.value;
    if (!message) return undefined;
    const { id, event = "message", data } = message;
    this.seen.push({ id, event, data: JSON.parse(data) });
    return this.seen.at(-1);
  }

  /** Reads up to the next event with this name. Throws if the stream ends first. */
  async until(name: string): Promise<SessionEvent> {
    for (let event = await this.next(); event; event = await this.next()) {
      if (event.event === name) return event;
    }
    throw new Error(`The stream ended before ${name}, with ${JSON.stringify(this.seen.slice(-5))}`);
  }

  /** Reads to the end, and gives every event from the start. */
  async all(): Promise<SessionEvent[]> {
    while (await this.next());
    return this.seen;
  }

  /** Closes the connection, as a client that vanishes does. */
  async drop(): Promise<void> {
    // Cancelling rejects when the connection is already broken, which is just as good.
    await this.#reader?.cancel().catch(() => {});
  }
}
