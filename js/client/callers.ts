// What `supportRoles` may read of a tenant's callers. Each call is in the audit.

import type { CallerItem, Message, SessionItem, TaskEvent, TaskStatus } from "../protocols/wire.ts";
import { List } from "./list.ts";
import type { CallOptions, HistoryOptions } from "./options.ts";
import { timeline } from "./tasks.ts";
import type { Transport } from "./transport.ts";

export class Callers {
  readonly #transport: Transport;

  constructor(transport: Transport) {
    this.#transport = transport;
  }

  /** Those whose `actorId` begins with `search`. */
  find(search?: string): List<CallerItem> {
    return new List(this.#transport, ["callers"], { search });
  }

  sessions(actorId: string): List<SessionItem> {
    return new List(this.#transport, ["callers", actorId, "sessions"]);
  }

  messages(actorId: string, session: string, options?: HistoryOptions): Promise<Message[]> {
    return this.#transport.history(["callers", actorId, "sessions", session, "messages"], options);
  }

  task(actorId: string, id: string, options?: CallOptions): Promise<TaskStatus> {
    return this.#transport.get(["callers", actorId, "tasks", id], options);
  }

  /** A task's events so far. */
  events(actorId: string, id: string, options: CallOptions = {}): AsyncGenerator<TaskEvent, void> {
    return timeline(this.#transport, ["callers", actorId, "tasks", id, "events"], false, options);
  }
}
