import type { SessionEvent } from "../protocols/wire.ts";
import { StaylineError } from "../shared/error.ts";
import type { CallOptions } from "./options.ts";
import { type Source, stream } from "./stream.ts";
import type { Route, Transport } from "./transport.ts";

export const ENDINGS: SessionEvent["event"][] = ["complete", "interrupted", "error"];

/** One reader's place in a session's events. */
export class Feed {
  /** The task whose turn is being read, from a comment before each turn. */
  task: string | undefined;
  readonly #transport: Transport;
  readonly #path: string[];
  readonly #options: CallOptions;
  #cursor: string | undefined;

  constructor(transport: Transport, session: string, options: CallOptions, cursor?: string) {
    this.#transport = transport;
    this.#path = ["sessions", session, "events"];
    this.#options = options;
    this.#cursor = cursor;
  }

  /** The events of this task's next turn. `opened` is a stream from the cursor. */
  async *turnOf(taskId: string, opened?: Response): AsyncGenerator<SessionEvent, void> {
    for await (const event of this.events(opened)) {
      if (this.task !== taskId) continue;
      yield event;
      if (ENDINGS.includes(event.event)) return;
    }
  }

  /** Every event, until no turn is running. */
  events(opened?: Response): AsyncGenerator<SessionEvent, void> {
    return this.#stream({}, opened);
  }

  /** Every event, for good. If the session is deleted, it goes on with the next of that name. */
  async *endless(withDeltas: boolean): AsyncGenerator<SessionEvent, void> {
    for (const given = this.#cursor; ; this.#cursor = undefined) {
      try {
        return yield* this.#stream({ follow: "true", deltas: withDeltas ? undefined : "false" });
      } catch (error) {
        const isLost = error instanceof StaylineError && error.code === "unknown_cursor";
        if (!isLost || this.#cursor === given) throw error;
      }
    }
  }

  #stream(query: Route["query"] & object, opened?: Response): AsyncGenerator<SessionEvent, void> {
    const source: Source<SessionEvent, SessionEvent> = {
      route: () => ({ path: this.#path, query: { ...query, after: this.#cursor } }),
      take: (event) => this.#take(event),
      takeComment: (text) => {
        const namesTask = text.startsWith("task ");
        if (namesTask) this.task = text.slice("task ".length);
        return namesTask;
      },
      waits: "follow" in query,
    };
    return stream(this.#transport, source, this.#options, opened);
  }

  #take(event: SessionEvent): SessionEvent {
    // An error with no new id is the stream's own failure, and the turn may still be running.
    if (event.event === "error" && (event.id === undefined || event.id === this.#cursor)) {
      throw new StaylineError({ status: 503, code: "unavailable", error: event.data.message });
    }
    this.#cursor = event.id ?? this.#cursor;
    return event;
  }
}
