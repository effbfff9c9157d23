// The Durable Objects of one host: which are in memory, and how they are found and woken.

import { AsyncLocalStorage } from "node:async_hooks";
import type { Agent } from "../agent/agent.ts";
import { report } from "../shared/report.ts";
import { LoadedObject } from "./loaded-object.ts";
import { Sockets } from "./sockets.ts";
import type { StorageLocation } from "./storage.ts";

export const KINDS = ["Session", "Directory"] as const;
export type Kind = (typeof KINDS)[number];
export type Classes = Pick<Agent, Kind>;

export interface Disk extends Pick<StorageLocation, "files" | "alarms"> {
  pathOf(kind: Kind, name: string): string;
}

/** An idle object is closed after this long, or sooner while there are more than `MOST_KEPT`. */
const IDLE_MS = 10_000;
const MOST_KEPT = 256;

/**
 * Runs an object's work in no request's `AsyncLocalStorage` context, as on Workers. That work
 * outlives the request that woke it, and goes on to serve others.
 */
const detached = AsyncLocalStorage.snapshot();

export interface Namespace {
  getByName(name: string): { fetch(url: string, init?: RequestInit): Promise<Response> };
}

export class Objects {
  /** By key, least recently called first. */
  readonly #loaded = new Map<string, LoadedObject>();
  readonly #disk: Disk;
  readonly #classes: Classes;
  readonly #env: object;
  readonly #sockets = new Sockets();
  #closed = false;

  constructor(disk: Disk, classes: Classes, env: object) {
    this.#disk = disk;
    this.#classes = classes;
    this.#env = env;
  }

  get working(): boolean {
    return [...this.#loaded.values()].some(({ working }) => working > 0);
  }

  namespace(kind: Kind): Namespace {
    return {
      getByName: (name) => ({
        fetch: async (url, init) => {
          const request = new Request(url, init);
          // The caller is inside wasm, perhaps in the middle of its own commit.
          await undefined;
          return detached(() => this.#wake(kind, name).fetch(request));
        },
      }),
    };
  }

  /** Runs an object's alarm, and gives the time of its next one. */
  ring(key: string): number | undefined {
    return detached(() => this.#wake(...(JSON.parse(key) as [Kind, string])).alarm());
  }

  /** Closes the objects that are not wanted in memory. */
  sweep(): void {
    const stale = performance.now() - IDLE_MS;
    for (const object of this.#loaded.values()) {
      const unwanted = object.usedAt < stale || this.#loaded.size > MOST_KEPT;
      if (unwanted && object.idle) object.close();
    }
  }

  /** Forgets all that is in memory, as a crash would. */
  reset(): void {
    for (const object of this.#loaded.values()) object.close();
    this.#sockets.closeAll();
  }

  close(): void {
    this.#closed = true;
    this.reset();
  }

  #wake(kind: Kind, name: string): LoadedObject {
    if (this.#closed) throw new Error("The host is closed");
    const key = JSON.stringify([kind, name]);
    const object = this.#loaded.get(key) ?? this.#create(kind, name, key);
    this.#loaded.delete(key);
    this.#loaded.set(key, object);
    return object;
  }

  #create(kind: Kind, name: string, key: string): LoadedObject {
    const { files, alarms } = this.#disk;
    const sockets = this.#sockets.of(key, (socket, code) => {
      detached(async () => this.#wake(kind, name).webSocketClose(socket, code)).catch((error) =>
        report("job.failed", error),
      );
    });
    return new LoadedObject(
      name,
      { files, path: this.#disk.pathOf(kind, name), alarms, key },
      {
        open: (state) => new this.#classes[kind]({ ...state, ...sockets }, this.#env),
        forget: () => this.#loaded.delete(key),
      },
    );
  }
}
