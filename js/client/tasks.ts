import { isFinal } from "../protocols/states.ts";
import type { TaskEvent, TaskEventFrame, TaskStatus } from "../protocols/wire.ts";
import type { CallOptions } from "./options.ts";
import { type Source, stream } from "./stream.ts";
import type { Transport } from "./transport.ts";

export interface PollOptions extends CallOptions {
  /** How often to ask a server that cannot keep a task's stream open. 2 s. */
  pollMs?: number;
}

export class Tasks {
  readonly #transport: Transport;

  constructor(transport: Transport) {
    this.#transport = transport;
  }

  get(id: string, options?: CallOptions): Promise<TaskStatus> {
    return this.#transport.get(["tasks", id], options);
  }

  cancel(id: string, options?: CallOptions): Promise<TaskStatus> {
    return this.#transport.post(["tasks", id, "cancel"], options);
  }

  /** The task's timeline, until its state is final. An outcome settled since then comes too. */
  events(id: string, options: PollOptions = {}): AsyncGenerator<TaskEvent, void> {
    return timeline(this.#transport, ["tasks", id, "events"], true, options);
  }
}

/** A timeline's events: to its task's end if it `follows`, or else as far as there are any. */
export function timeline(
  transport: Transport,
  path: string[],
  follows: boolean,
  options: PollOptions,
): AsyncGenerator<TaskEvent, void> {
  let [after, waits] = [0, follows];
  const source: Source<TaskEventFrame, TaskEvent> = {
    route: () => ({ path, query: { after, follow: follows ? "true" : undefined } }),
    take({ data: event }) {
      after = event.sequence;
      waits &&= !isFinal(event.data.state);
      return event;
    },
    isOver: () => !waits,
    waits: follows,
    restMs: options.pollMs ?? 2000,
  };
  return stream(transport, source, options);
}
