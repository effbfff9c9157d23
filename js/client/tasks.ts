import type { TaskEvent, TaskEventFrame, TaskState, TaskStatus } from "../protocols/wire.ts";
import type { Backoff } from "./backoff.ts";
import type { CallOptions } from "./options.ts";
import { readEvents } from "./sse.ts";
import { stream } from "./stream.ts";
import type { Transport } from "./transport.ts";

export const FINAL: (TaskState | undefined)[] = ["completed", "failed", "canceled", "stopped"];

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
  async function* read(response: Response, backoff: Backoff): AsyncGenerator<TaskEvent, boolean> {
    const before = after;
    const frames = readEvents<TaskEventFrame>(response, transport.retry.silenceMs);
    for await (const { data: event } of frames) {
      after = event.sequence;
      waits &&= !FINAL.includes(event.data.state);
      backoff.progressed();
      yield event;
    }
    return !waits && after === before;
  }
  const route = () => ({ path, query: { after, follow: follows ? "true" : undefined } });
  const restMs = options.pollMs ?? 2000;
  return stream(transport, { route, read, waits: follows, restMs }, options);
}
