// One Durable Object, while it is in memory.

import type { AgentObject } from "../agent/agent.ts";
import { type Stream, streamOf } from "../ffi/streams.ts";
import { report } from "../shared/report.ts";
import { Storage, type StorageLocation } from "./storage.ts";

export interface Owner {
  open(state: object): AgentObject;
  /** It has closed, and the next call needs a new one. */
  forget(): void;
}

export class LoadedObject {
  /** Calls that have not been answered, and jobs that have not ended. */
  working = 0;
  usedAt = performance.now();
  readonly #streams = new Set<Stream>();
  readonly #storage: Storage;
  readonly #owner: Owner;
  readonly #state: object;
  #object?: AgentObject;
  #closed = false;

  constructor(name: string, location: StorageLocation, owner: Owner) {
    this.#owner = owner;
    this.#storage = new Storage(location, (error) => {
      report("storage.broken", error);
      this.close();
    });
    this.#state = {
      id: { name },
      storage: this.#storage,
      waitUntil: (job: Promise<unknown>) =>
        this.#work(() => job).catch((error) => report("job.failed", error)),
    };
  }

  get idle(): boolean {
    return this.working === 0 && this.#streams.size === 0;
  }

  /** Holds the response back until all that the object has written is on disk. */
  fetch(request: Request): Promise<Response> {
    return this.#work(async () => {
      const response = await this.#inside().fetch(request);
      this.#follow(streamOf(response));
      this.#storage.commit();
      return response;
    });
  }

  /** Gives the time of the next alarm. */
  alarm(): number | undefined {
    this.#inside().alarm();
    return this.#storage.commit();
  }

  webSocketClose(socket: object, code: number): void {
    this.#inside().webSocketClose(socket, code);
  }

  close(): void {
    if (this.#closed) return;
    this.#closed = true;
    this.#owner.forget();
    this.#storage.close();
    // Later, since a write that fails closes the object from inside one of its own calls.
    queueMicrotask(() => {
      for (const stream of this.#streams) stream.cut();
      this.#object?.free();
    });
  }

  /** Apart from `fetch`, where this closure would keep the request's body until the stream ends. */
  #follow(stream: Stream | undefined): void {
    if (!stream) return;
    this.#streams.add(stream);
    void stream.ended.then(() => {
      this.#streams.delete(stream);
      this.usedAt = performance.now();
    });
  }

  #inside(): AgentObject {
    this.#object ??= this.#owner.open(this.#state);
    return this.#object;
  }

  async #work<T>(work: () => Promise<T>): Promise<T> {
    this.working++;
    try {
      return await work();
    } finally {
      this.working--;
      this.usedAt = performance.now();
    }
  }
}
